package command

import (
	"cmp"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/hll"
)

// A script pays for the size of each request and reply, and for what it adds to the
// keys and the events that are held for it. This file is the rest of what its commands cost, in steps of a few
// nanoseconds. Removing is free: what goes was paid for when it came.
const (
	writeSteps   = 200 // for any write
	visitSteps   = 20  // for finding an element, and looking at it
	insertSteps  = 350 // for putting one in a new set or in order
	floatSteps   = 80  // for printing a score
	placeSteps   = 800 // for the distance between two places
	patternSteps = 50  // for compiling a byte of a glob pattern
	bitsAStep    = 32  // for counting or searching them
	bytesAStep   = 16  // for copying, hashing or comparing in bulk
)

// spend notes work that shows in neither the request nor the reply. It counts
// for whatever the call is part of, too.
func (c *Call) spend(steps int) {
	for ; c != nil; c = c.parent {
		c.steps += steps
	}
}

// runMetered runs a command for a script, and then charges for it: a command has
// limits of its own, and must not be stopped halfway.
func (c *Call) runMetered(meter script.Meter) {
	before, held, steps := c.State.Keys.Bytes(), c.State.held.bytes, c.expectedSteps()
	c.replyLimit = c.State.Memory.Reply()
	c.Run()
	if c.exceeded != "" && c.replyLimit > 0 && c.Spec.Has(Write) && c.exceeded == ReplyTooLarge(c.replyLimit) {
		// What it has popped is lost unless the script is undone, so this cannot be caught.
		meter.Keep(limits.ScriptBytes + 1)
	}
	if kept := max(int(c.State.Keys.Bytes()-before), 0) + c.State.held.bytes - held + c.claimBytes(); kept > 0 {
		meter.Keep(kept)
	}
	if c.exceeded != "" {
		meter.Exceeded(string(c.exceeded))
	}
	meter.Step(steps + c.steps)
}

// claimBytes is what a command may add to the lock table, and to its journal.
func (c *Call) claimBytes() (bytes int) {
	const argumentBytes = 64
	if c.Spec.Group != "lock" || !c.Spec.Has(NoData) || !c.State.Level.Has(level.LargerScripts) {
		return 0
	}
	for _, arg := range c.Args {
		bytes += argumentBytes + len(arg)
	}
	return bytes
}

// scriptBudget returns what one run of a script or a function may spend.
func (s *State) scriptBudget() script.Budget {
	if !s.Level.Has(level.LargerScripts) {
		return script.FixedBudget
	}
	bytes := cmp.Or(s.Memory.Script(), limits.ScriptBytes)
	return script.Budget{Steps: s.Settings.scriptBudget * limits.ScriptBudgetUnit, Bytes: bytes, Reclaims: true}
}

// expectedSteps is the cost that is known before a command starts.
func (c *Call) expectedSteps() (steps int) {
	if c.Spec.Has(Write) {
		steps = writeSteps
	}
	switch strings.TrimSuffix(c.Spec.Name, "store") {
	case "sunion", "zunion", "sort", "sort_ro":
		for _, size := range c.inputSizes() {
			steps += size
		}
	case "sinter", "zinter", "sintercard", "zintercard":
		if sizes := c.inputSizes(); len(sizes) > 0 {
			steps += slices.Min(sizes) * len(sizes)
		}
	case "sdiff", "zdiff":
		sizes := c.inputSizes()
		for _, size := range sizes {
			steps += min(size, sizes[0])
		}
	case "bitop":
		for _, key := range c.Args[3:] {
			steps += 8 * len(c.Keys.Get(key).Text()) / bitsAStep
		}
	case "lock.guard":
		if spec, err := c.State.Table.Lookup(c.Args[guardedAt:]); err == "" && spec != c.Spec {
			guarded := Call{Spec: spec, Args: c.Args[guardedAt:], Keys: c.Keys, State: c.State}
			steps += guarded.expectedSteps()
		}
	case "pfadd":
		steps += hll.RegisterCount / 4
	case "pfcount", "pfmerge":
		steps += hll.RegisterCount * len(c.Args)
	case "copy":
		steps += int(c.Keys.Get(c.Args[1]).Bytes("")) / 4 // the next write to either key may copy it all
	case "dump":
		steps += buildSteps(c.Keys.Get(c.Args[1])) / 4
	case "lock.acquire", "lock.acquireall", "lock.renew", "lock.release", "lock.break":
		steps += insertSteps * len(c.Args)
	}
	return steps
}

// inputSizes returns what it costs to build anew each key that the command reads.
func (c *Call) inputSizes() (steps []int) {
	positions := c.Spec.Keys.Positions(c.Args)
	if strings.HasSuffix(c.Spec.Name, "store") {
		positions = positions[1:]
	}
	for _, position := range positions {
		steps = append(steps, buildSteps(c.Keys.Get(c.Args[position])))
	}
	return steps
}

func buildSteps(value keyspace.Value) int {
	if value.Object == nil || value.Kind == keyspace.String.Kind {
		return 0
	}
	return value.Object.Len()*insertSteps + int(value.Object.Bytes())/bytesAStep
}
