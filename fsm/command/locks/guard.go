package locks

import "github.com/latchkey-kv/latchkey/fsm/command"

func lockGuard(c *command.Call) {
	name, token, args := lockName(c), lockToken(c, c.Args[2]), c.Args[c.Spec.GuardedAt:]
	spec, err := c.Table.Lookup(args)
	switch {
	case spec == nil || !canGuard(c, spec):
		c.Failf("ERR LOCK.GUARD cannot run '%s' here: expected a data command that does not block, or a script", command.Clip(args[0]))
	case err != "":
		c.Fail(err)
	case !c.State.Locks.Use(name, token, c.At):
		c.Failf("FENCED token %d does not hold lock '%s'", token, command.Clip(name))
	case spec.Has(command.Grows) && c.State.IsOutOfMemory():
		c.Exceed(command.ErrOOM)
	}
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
