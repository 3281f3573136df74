package command

import (
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/lock"
)

// ErrNoAuth answers a client that has not logged in.
const ErrNoAuth Error = "NOAUTH Authentication required."

// Judge returns nil if a user may run a command that Lookup has accepted.
func (t *Table) Judge(user *acl.User, spec *Spec, args []string) *acl.Denial {
	if user.IsUnrestricted() {
		return nil
	}
	request := spec.Request(args)
	if denial := user.Judge(&request); denial != nil {
		return denial
	}
	if guarded, args := t.Guarded(spec, args); guarded != nil { // the guard itself refuses any other
		return t.Judge(user, guarded, args)
	}
	return nil
}

// runIfPermitted checks the user's rights, and then runs the handler. The node that received
// the command has checked them already, but its replica may have been behind, and it could
// not know what a script would call.
func runIfPermitted(c *Call) {
	switch user := c.Caller(); {
	case user.IsUnrestricted(), c.Spec.Has(RunsTransaction):
	case user == nil:
		c.Fail(ErrNoAuth)
	case !c.Spec.Has(Internal):
		if c.Denied = c.Table.Judge(user, c.Spec, c.Args); c.Denied != nil {
			c.Fail(c.denialError())
		}
	}
	if c.State.IsFollowing() && c.Spec.ChangesData() && !c.IsReplayed() {
		c.Fail(ErrFollowing)
	}
	if c.State.Shards != nil {
		c.route()
	}
	runHandler(c)
}

// ErrFollowing begins as the error of Redis's replicas does, since libraries look for that text.
const ErrFollowing Error = "READONLY You can't write against a read only replica. " +
	"Stop latchkey import --follow first, or send RAFT.FOLLOW END if it was killed"

// Caller returns the user who sent the command, or nil if that user has been deleted.
func (c *Call) Caller() *acl.User { return c.State.Users.Caller(c.User) }

// MayRead reports whether the name of a key or a lock matches one of the patterns with which
// the caller may run this command.
func (c *Call) MayRead(name string) bool {
	user := c.Caller()
	if user.IsUnrestricted() {
		return true
	}
	request := c.Spec.Request(c.Args)
	request.Keys = []acl.Key{{Name: name, Access: acl.Read}}
	return user.Judge(&request) == nil
}

// Origin returns who sent the command, and from where.
func (c *Call) Origin() lock.Origin {
	origin := lock.Origin{Address: c.Address}
	if user := c.Caller(); user != nil {
		origin.User = user.Name
	}
	return origin
}

func (c *Call) denialError() Error {
	switch {
	case c.IsQueued():
		return Errorf("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. "+
			"This command is no longer allowed for the following reason: %s", [...]string{
			acl.ForCommand: "no permission to execute the command or subcommand",
			acl.ForKey:     "no permission to touch the specified keys",
			acl.ForChannel: "no permission to access one of the channels used as arguments",
		}[c.Denied.Reason])
	case c.Parent != nil:
		return Errorf("ERR ACL failure in script: %v", c.Denied)
	}
	return Errorf("NOPERM %v", c.Denied)
}

// Channels says which of a command's arguments are channels. The zero value says that none are.
type Channels uint8

// The places for channels.
const (
	OneChannel  Channels = iota + 1 // the first argument
	AllChannels                     // every argument
	AllPatterns                     // every argument is a pattern of channels
)

// Request says what rights a command needs.
func (s *Spec) Request(args []string) acl.Request {
	r := acl.Request{Command: s.Name, Categories: s.categoryNames, Keys: s.accessedKeys(args)}
	if len(args) > 1 {
		r.FirstArg = args[1]
	}
	switch s.Channels {
	case OneChannel:
		r.Channels = args[1:2]
	case AllChannels:
		r.Channels = args[1:]
	case AllPatterns:
		r.ChannelPatterns = args[1:]
	}
	return r
}

func (s *Spec) accessedKeys(args []string) (keys []acl.Key) {
	lockAccess := acl.Read
	if s.Has(Write) {
		lockAccess = acl.Write
	}
	for _, name := range s.Keys.Locks(args) {
		keys = append(keys, acl.Key{Name: name, Access: lockAccess})
	}
	if s.GuardedAt > 0 { // the command that it guards is judged on its own
		return keys
	}
	use, others := s.KeyUses(args)
	for _, position := range s.Keys.Positions(args) {
		keys = append(keys, acl.Key{Name: args[position], Access: use.rights()})
		use = others
	}
	return keys
}
