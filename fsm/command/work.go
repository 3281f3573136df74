package command

import (
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
)

// BatchWork is the work after which a batch ends, in the steps that scripts are charged. It
// takes a few milliseconds. See level.BoundedBatches.
const BatchWork = 3_000_000

// fenceWork stands for the commit that a script waits for, if it ends a grant.
const fenceWork = BatchWork / 8

// Work returns about how much a logged command has done, with its parts. It is the same on
// every replica, so it leaves out whatever only the replica that answers does.
func (c *Call) Work() int { return c.work }

// AddWork counts for the call, and for whatever that is part of.
func (c *Call) AddWork(steps int) {
	for ; c != nil; c = c.Parent {
		c.work += steps
	}
}

// isWeighed leaves out the commands whose work is counted by their parts, or by their script.
// Reads and PUBLISH are left out as well, since they do less on a replica that answers nobody.
func (c *Call) isWeighed() bool {
	return c.Spec.ChangesKeys() && !c.Spec.Has(RunsScript|RunsTransaction) && c.Spec.GuardedAt == 0 && !c.IsInScript()
}

// runHandler counts a command's work as a script would be charged for it.
func runHandler(c *Call) {
	if !c.isWeighed() || !c.State.Level.Has(level.BoundedBatches) {
		c.Spec.Run(c)
		return
	}
	if c.Spec.Cost != nil {
		c.AddWork(c.Spec.Cost(c))
	}
	c.Spec.Run(c)
	c.AddWork(c.steps - c.answeringSteps)
}

// Settle does what follows from the changes so far, as state.State.Settle describes. That happens
// after every command. One that changes a lock before it runs its parts must also call it in
// between, or else to undo a part would take back what follows from that change.
func (c *Call) Settle() {
	if c.State.IsSettled() {
		return
	}
	entries, bytes := c.State.Settle(c.At, c.Origin())
	steps := entries*InsertSteps + bytes/BytesAStep
	c.Spend(steps)
	c.AddWork(steps)
}

// IfAnswering does what only the reply needs, on the replica that gives one. A write
// must put there whatever it would Spend on nothing else.
func (c *Call) IfAnswering(answer func()) {
	if before := c.steps; c.Reply != nil {
		answer()
		c.answeringSteps += c.steps - before
	}
}

// NoteEnded is told of a grant that the command has ended or shortened. If a script has
// done that, nobody could have foreseen it.
func (c *Call) NoteEnded(grant lock.GrantID) {
	for outer := c.Parent; outer != nil; outer = outer.Parent {
		if outer.Spec.Has(RunsScript) {
			outer.ended = append(outer.ended, grant)
		}
	}
}

// AwaitFence returns once a script may show what it has done. See fsm.Fence.
func (c *Call) AwaitFence() {
	if len(c.ended) > 0 {
		c.AddWork(fenceWork)
		c.State.Observer.AwaitFence(c.ended)
	}
}
