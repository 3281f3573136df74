package locks

import (
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/lock"
)

func lockGuard(c *command.Call) {
	name, token, args := lockName(c), lockToken(c, c.Args[2]), c.Args[c.Spec.GuardedAt:]
	spec, err := c.Table.Lookup(args)
	switch {
	case spec == nil || !canGuard(c, spec):
		c.Failf("ERR LOCK.GUARD cannot run '%s' here: expected a data command that does not block, or a script", command.Clip(args[0]))
	case err != "":
		c.Fail(err)
	case !c.State.Locks.Use(name, token, c.At):
		failFenced(c, name, token)
	case spec.Has(command.Grows) && c.State.IsOutOfMemory():
		c.Exceed(command.ErrOOM)
	}
	c.Settle()
	if child := c.Child(spec, args, c.Reply); spec.Has(command.Write) || c.Reply != nil {
		child.Run()
	}
}

func canGuard(c *command.Call, spec *command.Spec) bool {
	if !spec.Has(command.RunsScript) {
		return spec.GuardedAt == 0 && !spec.Has(command.Blocking|command.Admin|command.Stateless|command.NoScript)
	}
	// A script may be guarded, but a guard must not be a way for one script to start another.
	for outer := c.Parent; outer != nil; outer = outer.Parent {
		if outer.Spec.Has(command.RunsScript) {
			return false
		}
	}
	return true
}

func lockAttach(c *command.Call) {
	name, token := lockName(c), lockToken(c, c.Args[2])
	if c.State.IsFollowing() { // the end of the grant would delete the source's keys
		c.Fail(command.ErrFollowing)
	}
	claim := c.State.Locks.UseForKeys(name, token, c.At)
	if claim == nil {
		failFenced(c, name, token)
	}
	grant := keyspace.Grant{Token: int64(token), Lock: claim.Name}
	c.Reply.Count(command.CountTrue(c.Args[3:], func(key string) bool { return c.Keys.Attach(key, grant) }))
}

// lockWatch only replies. The connection remembers the grant, and sends it with its next transaction.
func lockWatch(c *command.Call) {
	if name, token := lockName(c), lockToken(c, c.Args[2]); !c.State.Locks.Check(name, token, c.At) {
		failFenced(c, name, token)
	}
	c.Reply.OK()
}

func failFenced(c *command.Call, name string, token lock.Token) {
	c.Failf("FENCED token %d does not hold lock '%s'", token, command.Clip(name))
}
