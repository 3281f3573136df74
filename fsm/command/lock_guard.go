package command

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

// guardedAt is where the command starts among the arguments of LOCK.GUARD.
const guardedAt = 3

// scriptRunners may be guarded, though a script cannot call them.
var scriptRunners = []string{"eval", "evalsha", "eval_ro", "evalsha_ro", "fcall", "fcall_ro"}

func lockGuard(c *Call) {
	name, token, args := c.lockName(), c.lockToken(c.Args[2]), c.Args[guardedAt:]
	spec, err := c.State.Table.Lookup(args)
	switch {
	case spec == nil || !c.canGuard(spec):
		c.Failf("ERR LOCK.GUARD cannot run '%s' here: expected a data command that does not block, or a script", clip(args[0], quotedBytes))
	case err != "":
		c.Fail(err)
	case !c.State.Locks.Use(name, token, c.At):
		c.Failf("FENCED token %d does not hold lock '%s'", token, clip(name, quotedBytes))
	case spec.Has(Grows) && c.State.IsOutOfMemory():
		c.exceed(ErrOOM)
	}
	if child := c.child(spec, args, c.Reply); spec.Has(Write) || c.Reply != nil {
		child.Run()
	}
}

func (c *Call) canGuard(spec *Spec) bool {
	if !slices.Contains(scriptRunners, spec.Name) {
		return spec != c.Spec && spec.Group != "transactions" && !spec.Has(Blocking|Admin|Stateless|NoScript)
	}
	// A guard must not be a way for one script to start another.
	for outer := c.parent; outer != nil; outer = outer.parent {
		if slices.Contains(scriptRunners, outer.Spec.Name) {
			return false
		}
	}
	return true
}

// guardedKeys finds the keys of the command that LOCK.GUARD runs.
func guardedKeys(args []string) []int {
	spec, err := TableAt(level.Latest).Lookup(args[guardedAt:])
	if err != "" || spec.Name == "lock.guard" {
		return nil
	}
	positions := spec.Keys.Positions(args[guardedAt:])
	for i := range positions {
		positions[i] += guardedAt
	}
	return positions
}
