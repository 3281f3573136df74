package command

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// A script pays for the size of each request and reply, for what it adds to the keys, and for
// the events that are held for it. These are the other costs of its commands, in steps of a few
// nanoseconds. Removing an element is free, since adding it was paid for.
const (
	writeSteps   = 200 // for any write
	VisitSteps   = 20  // for finding an element, and looking at it
	InsertSteps  = 350 // for putting one in a new set or in order
	FloatSteps   = 80  // for printing a score
	PlaceSteps   = 800 // for the distance between two places
	patternSteps = 50  // for compiling a byte of a glob pattern
	BitsAStep    = 32  // for counting or searching them
	BytesAStep   = 16  // for copying, hashing or comparing in bulk
)

// Spend notes work that shows in neither the request nor the reply. It counts
// for whatever the call is part of, too.
func (c *Call) Spend(steps int) {
	for ; c != nil; c = c.Parent {
		c.steps += steps
	}
}

// RunMetered runs a command for a script, and then charges for it: a command has
// limits of its own, and must not be stopped halfway.
func (c *Call) RunMetered(meter script.Meter) {
	before, held, steps := c.State.Keys.Bytes(), c.State.HeldBytes(), c.expectedSteps()
	c.replyLimit = c.State.Memory.Reply()
	c.Run()
	if c.Exceeded != "" && c.replyLimit > 0 && c.Spec.Has(Write) && c.Exceeded == ReplyTooLarge(c.replyLimit) {
		// What the command has popped is lost unless the script is undone, so the script must not catch this error.
		meter.Keep(limits.ScriptBytes + 1)
	}
	if kept := max(int(c.State.Keys.Bytes()-before), 0) + c.State.HeldBytes() - held + c.claimBytes(); kept > 0 {
		meter.Keep(kept)
	}
	if c.Exceeded != "" {
		meter.Exceeded(string(c.Exceeded))
	}
	meter.Step(steps + c.steps)
}

// claimBytes is what a command may add to the lock table, and to its journal.
func (c *Call) claimBytes() (bytes int) {
	const argumentBytes = 64
	if !c.Spec.Keys.NamesLocks() || !c.Spec.Has(NoData) || !c.State.Level.Has(level.LargerScripts) {
		return 0
	}
	for _, arg := range c.Args {
		bytes += argumentBytes + len(arg)
	}
	return bytes
}

// expectedSteps is the cost that is known before a command starts.
func (c *Call) expectedSteps() (steps int) {
	if c.Spec.Has(Write) {
		steps = writeSteps
	}
	if c.Spec.Cost != nil {
		steps += c.Spec.Cost(c)
	}
	if spec, args := c.Table.Guarded(c.Spec, c.Args); spec != nil {
		guarded := Call{Spec: spec, Args: args, Keys: c.Keys, State: c.State, Table: c.Table}
		steps += guarded.expectedSteps()
	}
	return steps
}

// UnionCost is the Cost of a command that goes through all of each key that it reads.
func UnionCost(c *Call) (steps int) {
	for _, size := range inputSizes(c) {
		steps += size
	}
	return steps
}

// IntersectionCost is the Cost of a command that looks for its smallest key's members in each key.
func IntersectionCost(c *Call) int {
	if sizes := inputSizes(c); len(sizes) > 0 {
		return slices.Min(sizes) * len(sizes)
	}
	return 0
}

// DifferenceCost is the Cost of a command that goes through the smaller of its first key and each key.
func DifferenceCost(c *Call) (steps int) {
	sizes := inputSizes(c)
	for _, size := range sizes {
		steps += min(size, sizes[0])
	}
	return steps
}

// inputSizes returns what it costs to build anew each key that the command reads.
func inputSizes(c *Call) (steps []int) {
	positions := c.Spec.Keys.Positions(c.Args)
	if first, _ := c.Spec.KeyUses(c.Args); first.rights() == acl.Write { // the first key is a destination
		positions = positions[1:]
	}
	for _, position := range positions {
		steps = append(steps, BuildSteps(c.Keys.Get(c.Args[position])))
	}
	return steps
}

// BuildSteps returns what it costs to build a container anew, or 0 for a string.
func BuildSteps(value keyspace.Value) int {
	if value.Object == nil || value.Kind == keyspace.String.Kind {
		return 0
	}
	return value.Object.Len()*InsertSteps + int(value.Object.Bytes())/BytesAStep
}
