// Package auth knows who each client is, and what it may do.
//
// Users are replicated, and this node's replica may be behind. So a login counts only once
// it is confirmed, which means judged by a replica that has every change made before it.
// The default user must get an answer from a node with no leader, so it starts out
// unconfirmed, and may then use only the commands that show nothing of the data.
package auth

import (
	"slices"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/server/local"
)

// Users is the replica's users, and the password that the default user has on this node
// alone. It is safe for concurrent use.
type Users struct {
	// Changed is raised whenever the users change.
	Changed sched.Signal
	current atomic.Pointer[acl.Users]
	// filePassword is the hash of the password in --password-file, if there is one.
	filePassword acl.Hash
}

// NewUsers returns the users of a replica that has applied nothing. The password may be empty.
func NewUsers(filePassword string) *Users {
	u := &Users{Changed: sched.NewSignal()}
	u.current.Store(acl.NewUsers())
	if filePassword != "" {
		u.filePassword = acl.HashOf(filePassword)
	}
	return u
}

// Current returns the users as the replica has them.
func (u *Users) Current() *acl.Users { return u.current.Load() }

// Follow must be told of the replica's users whenever they may have changed.
func (u *Users) Follow(users *acl.Users) {
	if users != u.Current() {
		u.current.Store(users)
		u.Changed.Raise()
	}
}

// PeerPasswords returns the hashes of the default user's passwords, by which nodes
// know each other. While the file's is being changed, the new one is among the others.
func (u *Users) PeerPasswords() peer.Passwords {
	return peer.Passwords{Own: string(u.filePassword), Others: func() (hashes []string) {
		for _, hash := range u.Current().Default().Passwords {
			hashes = append(hashes, string(hash))
		}
		return hashes
	}}
}

// LogIn returns the user with a name and a password, or nil. Unless the default user gets
// in as things stand, it first calls catchUp to bring the replica up to date.
func (u *Users) LogIn(name, password string, catchUp func() error) (*acl.User, error) {
	_, user, err := u.authenticate(name, password, catchUp)
	return user, err
}

// identity is who a client has logged in as. The zero identity is that of a new connection.
type identity struct {
	confirmed bool
	id        acl.ID
	// password is what an unconfirmed login has given for the default user, if anything.
	password acl.Hash
}

func (u *Users) authenticate(name, password string, catchUp func() error) (identity, *acl.User, error) {
	unconfirmed := identity{password: acl.HashOf(password)}
	if user := u.find(unconfirmed, u.Current()); user != nil && name == acl.DefaultName {
		return unconfirmed, user, nil
	}
	if err := catchUp(); err != nil {
		return identity{}, nil, err
	}
	if user := u.Current().Named(name); u.admits(user, unconfirmed.password) {
		return identity{confirmed: true, id: user.ID}, user, nil
	}
	return identity{}, nil, nil
}

// find returns the user of an identity, or nil.
func (u *Users) find(who identity, among *acl.Users) *acl.User {
	if who.confirmed {
		return among.Caller(who.id)
	}
	if user := among.Default(); u.admits(user, who.password) {
		return user
	}
	return nil
}

// admits reports whether a password logs a user in. The file's password is an extra
// password of the default user, and means that the default user always needs one.
func (u *Users) admits(user *acl.User, password acl.Hash) bool {
	switch {
	case user == nil || !user.Enabled:
		return false
	case user.ID == acl.Default && u.filePassword != "":
		return password.Equals(u.filePassword) || user.Has(password)
	}
	return user.NoPassword || user.Has(password)
}

func (u *Users) needNoPassword() bool {
	return u.filePassword == "" && u.Current().Default().NoPassword
}

// CheckRules refuses the prepared arguments of a command that sets a user's rules, if they
// would remove the file's password. That is not replicated, and would go on working.
func (u *Users) CheckRules(args []string) command.Error {
	removes := func(rule string) bool {
		return local.Is(rule, "nopass") || local.Is(rule, "resetpass") || local.Is(rule, "reset") || rule == "!"+string(u.filePassword)
	}
	if args[2] == acl.DefaultName && u.filePassword != "" && slices.ContainsFunc(args[3:], removes) {
		return "ERR the password in --password-file cannot be removed from the default user: change the file on each node, or turn the user off"
	}
	return ""
}
