package auth

import (
	"cmp"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/stats"
)

// Conn is what a Login needs of its connection.
type Conn interface {
	// CatchUp waits for a read index, and then calls Settle.
	CatchUp() error
	// CatchUpUsers is CatchUp for the changes to users alone.
	CatchUpUsers() error
	// CatchUpToLogIn is CatchUpUsers for a password that is about to be checked.
	CatchUpToLogIn() error
	LogDenial(*acl.Denial)
}

// Login is who one client is. It is used by that client's goroutine, or while that waits.
type Login struct {
	users   *Users
	table   *local.Table
	denials *stats.DenialLog
	reply   local.Reply
	conn    Conn

	who identity
	// reviewed is the users by which KeepsRights last judged the client, and isRevoked its verdict.
	reviewed  *acl.Users
	isRevoked bool
}

// NewLogin returns the Login of a new connection.
func NewLogin(users *Users, table *local.Table, denials *stats.DenialLog, reply local.Reply, conn Conn) *Login {
	return &Login{users: users, table: table, denials: denials, reply: reply, conn: conn}
}

// User returns nil if the client has not logged in.
func (l *Login) User() *acl.User { return l.users.find(l.who, l.users.Current()) }

// UserName is that of the default user until the client logs in, as in Redis.
func (l *Login) UserName() string {
	if user := l.User(); user != nil {
		return user.Name
	}
	return acl.DefaultName
}

// IsConfirmed reports whether the login has been judged by a replica that was up to date.
func (l *Login) IsConfirmed() bool { return l.who.confirmed }

// Caller is what the state machine is told. It judges an anonymous caller itself,
// which saves each new connection a round trip to the leader.
func (l *Login) Caller() acl.ID {
	if !l.who.confirmed {
		return acl.Anonymous
	}
	return l.who.id
}

// Settle confirms or ends an unconfirmed login, by users that include every change that was
// acknowledged before the login. With nil it goes by the replica's present users.
func (l *Login) Settle(users *acl.Users) {
	if !l.who.confirmed {
		l.who = identity{confirmed: l.users.find(l.who, cmp.Or(users, l.users.Current())) != nil}
	}
}

// LogIn changes the client's user, if the password is right.
func (l *Login) LogIn(name, password string) command.Error {
	who, user, err := l.users.authenticate(name, password, l.conn.CatchUpToLogIn)
	if err != nil {
		return local.ErrorOf(err)
	}
	if user == nil {
		l.conn.LogDenial(&acl.Denial{Reason: acl.ForLogin, User: name, Object: "AUTH"})
		return errWrongPassword
	}
	l.who, l.reviewed = who, nil
	return ""
}

// LogOut makes the client anonymous again.
func (l *Login) LogOut() { l.who = identity{} }

// Authorize says why the client may not send a command, if it may not.
func (l *Login) Authorize(cmd local.Command, args []string) command.Error {
	if cmd.Is(local.BeforeAuth) {
		return ""
	}
	needsLatest := cmd.Is(local.Operation) || (!l.who.confirmed && l.needsConfirming(cmd, args))
	if needsLatest && l.User() != nil {
		catchUp := l.conn.CatchUpUsers
		if cmd.Is(local.Operation) {
			catchUp = l.conn.CatchUp
		}
		if err := catchUp(); err != nil {
			return local.ErrorOf(err)
		}
	}
	denial, err := l.Judge(cmd.Spec, args)
	if denial != nil { // the replica may lack a right that has been given
		if err := l.conn.CatchUpUsers(); err != nil {
			return local.ErrorOf(err)
		}
		denial, err = l.Judge(cmd.Spec, args)
	}
	if denial != nil {
		l.conn.LogDenial(denial)
	}
	return err
}

func (l *Login) needsConfirming(cmd local.Command, args []string) bool {
	const aboutTheConnection = command.CategoryConnection | command.CategoryTransaction
	switch {
	case cmd.IsLeaderless(args):
		return false
	case cmd.Has(command.Admin), cmd.Is(local.NeedsConfirmedLogin):
		return true
	case !cmd.Has(command.Stateless), cmd.Is(local.BecomesStep):
		return l.who.password != "" // the state machine can judge a login only if it has no password
	}
	return cmd.Categories()&aboutTheConnection == 0
}

// Judge is Authorize by the replica as it is. It neither waits nor logs the denial.
func (l *Login) Judge(spec *command.Spec, args []string) (*acl.Denial, command.Error) {
	user := l.User()
	if user == nil {
		return nil, command.ErrNoAuth
	}
	if denial := l.table.Judge(user, spec, args); denial != nil {
		return denial, command.Errorf("NOPERM %v", denial)
	}
	return nil, ""
}

// Listener is a client's subscriptions.
type Listener interface {
	IsSubscribed() bool
	// ArePermitted reports whether a user may listen to all of them.
	ArePermitted(*acl.User) bool
}

// KeepsRights reports false if the client's user is gone, or has lost a channel that the client
// listens to. It does so from then on, since a forbidden message may be in the client's mailbox.
func (l *Login) KeepsRights(subscriptions Listener) bool {
	users := l.users.Current()
	if !l.isRevoked && users != l.reviewed && (l.who.confirmed || subscriptions.IsSubscribed()) {
		user := l.users.find(l.who, users)
		l.reviewed, l.isRevoked = users, user == nil || !subscriptions.ArePermitted(user)
	}
	return !l.isRevoked
}
