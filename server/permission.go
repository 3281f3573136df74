package server

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
)

// authorize says why the client may not send a command, if it may not.
func (c *conn) authorize(spec *command.Spec, own *row, args []string) command.Error {
	if own.has(beforeAuth) {
		return ""
	}
	if (isOperation(own) || (!c.login.confirmed && c.needsConfirmedLogin(spec, args))) && c.user() != nil {
		if err := c.catchUpReplica(); err != nil {
			return errorOf(err)
		}
	}
	// The replica may lack a right that has been given, so it gets a second look.
	for looked := false; ; looked = true {
		user := c.user()
		if user == nil {
			return command.ErrNoAuth
		}
		denial := c.server.table.Judge(user, spec, args)
		if denial == nil {
			return ""
		}
		if looked {
			c.logDenial(denial, "toplevel")
			return command.Errorf("NOPERM %v", denial)
		}
		if err := c.catchUpReplica(); err != nil {
			return errorOf(err)
		}
	}
}

// isOperation reports whether a row acts on the whole cluster. No state machine
// judges it, so this node must, by the latest users.
func isOperation(own *row) bool {
	return own != nil && own.Group == "raft" && own.Has(command.Admin) && own.Name != "raft.digest" && own.Name != "raft.snapshot"
}

// leaderless are the commands about the node that an unconfirmed login may use.
var leaderless = []string{"info", "role", "raft.members", "raft.digest", "acl|whoami"}

func (c *conn) needsConfirmedLogin(spec *command.Spec, args []string) bool {
	const aboutTheConnection = command.CategoryConnection | command.CategoryTransaction
	switch {
	case slices.Contains(leaderless, spec.Name), spec.Group == "sentinel":
		return false
	case spec.Name == "subscribe", spec.Name == "unsubscribe":
		return !areSentinelChannels(args[1:])
	case spec.Has(command.Admin), spec.Name == "client|tracking": // that can broadcast the names of keys
		return true
	case !spec.Has(command.Stateless), spec.Name == "exec", spec.Name == "watch":
		return c.login.password != "" // which the state machine knows nothing of
	}
	return spec.Categories()&aboutTheConnection == 0
}

// catchUpReplica answers the commands so far, and waits for a read point.
func (c *conn) catchUpReplica() error {
	c.execute()
	err := c.run.failure
	if err == nil {
		_, err = c.readPoint()
	}
	if err != nil {
		c.failWhatFollows()
		return err
	}
	c.settleLogin()
	return nil
}

// takeUsers keeps the server's users the same as the replica's.
func (s *Server) takeUsers(users *acl.Users) {
	if users != s.users.Load() {
		s.users.Store(users)
		select {
		case s.usersChanged <- struct{}{}:
		default:
		}
	}
}

// announceUsers has the connections look at each change. One that logs in
// meanwhile shows its profile before it looks, so it cannot be passed over.
func (s *Server) announceUsers() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.usersChanged:
		}
		for _, c := range s.clients() {
			if c.profile.get().confirmed {
				c.Interrupt()
			}
		}
	}
}

// keepsRights closes the connection, and reports false, if its user is gone or
// has lost a channel that it listens to.
func (c *conn) keepsRights() bool {
	users := c.server.users.Load()
	if users == c.reviewed || (!c.login.confirmed && !c.mailbox.IsSubscribed()) {
		return true
	}
	switch user := c.user(); {
	case user != nil && c.mayListen(user):
		c.reviewed = users
		return true
	case c.run.last == "acl|deluser" || c.run.last == "acl|setuser":
		c.closing = true // it may be this client's own doing, and is owed a reply
	default:
		c.Kill()
	}
	return false
}

func (c *conn) mayListen(user *acl.User) bool {
	for kind := range pubsub.Kinds {
		for name := range c.subscriptions[kind] {
			if !user.MayListen(name, kind == pubsub.Pattern) {
				return false
			}
		}
	}
	return true
}
