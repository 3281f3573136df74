package command

import "github.com/latchkey-kv/latchkey/fsm/acl"

// ErrNoAuth answers a client that has not logged in.
const ErrNoAuth Error = "NOAUTH Authentication required."

// Judge returns nil if a user may run a command that Lookup has accepted.
func (t *Table) Judge(user *acl.User, spec *Spec, args []string) *acl.Denial {
	if user.IsUnrestricted() {
		return nil
	}
	request := spec.request(args)
	if denial := user.Judge(&request); denial != nil || spec.Name != "lock.guard" {
		return denial
	}
	// The guard refuses what is not found here, and another guard.
	if guarded, err := t.Lookup(args[guardedAt:]); err == "" && guarded != spec {
		return t.Judge(user, guarded, args[guardedAt:])
	}
	return nil
}

// runIfPermitted is every call's handler. The node that received the command has
// judged it already, but by a replica that may be behind, and with no sight of
// what a script will call.
func runIfPermitted(c *Call) {
	switch user := c.caller(); {
	case user.IsUnrestricted():
	case c.Spec.Name == execName || c.Spec.Name == execReadName: // it must end its watch, and its parts are judged
	case user == nil:
		c.Fail(ErrNoAuth)
	case !c.Spec.Has(Internal):
		if c.Denied = c.State.Table.Judge(user, c.Spec, c.Args); c.Denied != nil {
			c.Fail(c.denialError())
		}
	}
	c.Spec.Run(c)
}

// caller returns nil if the user has been deleted.
func (c *Call) caller() *acl.User { return c.State.Users.Caller(c.User) }

func (c *Call) denialError() Error {
	switch {
	case c.IsQueued():
		return Errorf("NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. "+
			"This command is no longer allowed for the following reason: %s", [...]string{
			acl.ForCommand: "no permission to execute the command or subcommand",
			acl.ForKey:     "no permission to touch the specified keys",
			acl.ForChannel: "no permission to access one of the channels used as arguments",
		}[c.Denied.Reason])
	case c.parent != nil:
		return Errorf("ERR ACL failure in script: %v", c.Denied)
	}
	return Errorf("NOPERM %v", c.Denied)
}

// needAnyKey fails unless the caller may read every key, for an option of SORT
// that makes up the names of keys from the data.
func (c *Call) needAnyKey(option string) {
	if user := c.caller(); !user.IsUnrestricted() {
		request := c.Spec.request(c.Args)
		if request.ReadsAnyKey = true; user.Judge(&request) != nil {
			c.Failf("ERR %s option of SORT denied due to insufficient ACL permissions.", option)
		}
	}
}

// maySeeLock reports whether any of the caller's patterns for this command has a
// lock's name.
func (c *Call) maySeeLock(name string) bool {
	user := c.caller()
	if user.IsUnrestricted() {
		return true
	}
	request := c.Spec.request(c.Args)
	request.Keys = []acl.Key{{Name: name, Access: acl.Read}}
	return user.Judge(&request) == nil
}
