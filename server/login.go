package server

import "github.com/latchkey-kv/latchkey/fsm/acl"

// login is who a client is. Users are replicated, and this node's replica may be
// behind, so a login counts only once it is confirmed: judged by a replica that
// has every change made before it.
//
// The default user must get an answer from a node with no leader, so it starts
// out unconfirmed, and may then use only what needsConfirmedLogin spares. The
// zero login is that of a new connection.
type login struct {
	confirmed bool
	id        acl.ID
	// password is what an unconfirmed login has given for the default user, if anything.
	password acl.Hash
}

// userOf returns the user of a login by this node's replica, or nil.
func (s *Server) userOf(l login) *acl.User {
	users := s.users.Load()
	if l.confirmed {
		return users.Caller(l.id)
	}
	if user := users.Default(); s.admits(user, l.password) {
		return user
	}
	return nil
}

// admits reports whether a password logs a user in. The password file's is one
// more of the default user's, which then always needs one.
func (s *Server) admits(user *acl.User, password acl.Hash) bool {
	switch {
	case user == nil || !user.Enabled:
		return false
	case user.ID == acl.Default && s.filePassword != "":
		return password.Equals(s.filePassword) || user.Has(password)
	}
	return user.NoPassword || user.Has(password)
}

// user returns nil if the client has not logged in.
func (c *conn) user() *acl.User { return c.server.userOf(c.login) }

// caller is what the state machine is told. It judges an anonymous login itself,
// which spares each new connection a round trip to the leader.
func (l login) caller() acl.ID {
	if !l.confirmed {
		return acl.Anonymous
	}
	return l.id
}

// settleLogin is for when the replica has all that was acknowledged before the login.
func (c *conn) settleLogin() {
	if !c.login.confirmed {
		c.login = login{confirmed: c.user() != nil}
	}
}

// authenticate judges a name and a password. Unless the default user gets in as
// things stand, it first calls catchUp to bring the replica up to date.
func (s *Server) authenticate(name, password string, catchUp func() error) (_ login, ok bool, _ error) {
	unconfirmed := login{password: acl.HashOf(password)}
	if name == acl.DefaultName && s.userOf(unconfirmed) != nil {
		return unconfirmed, true, nil
	}
	if err := catchUp(); err != nil {
		return login{}, false, err
	}
	if user := s.users.Load().Named(name); s.admits(user, unconfirmed.password) {
		return login{confirmed: true, id: user.ID}, true, nil
	}
	return login{}, false, nil
}
