package command

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// What a shard answers to a command that is not for it.
const (
	ErrCrossSlot Error = "CROSSSLOT Keys in request don't hash to the same slot"
	ErrFrozen    Error = "TRYAGAIN the slot is being moved to another shard, and the command was not applied"

	errOtherDatabase Error = "ERR SELECT is not allowed in cluster mode: a shard has only database 0"
	errOtherSlot     Error = "ERR Script attempted to access keys that do not hash to the same slot"
	errOtherShard    Error = "ERR Script attempted to access a non local key in a cluster node"
	errNoTag         Error = "CROSSSLOT on a shard, a pattern or a prefix must begin with the {tag} of the command's key"
)

// route ends a call that a shard may not run. It is checked as a command runs, and not as it
// arrives, so no command reads or writes a slot once that is frozen.
func (c *Call) route() {
	shards := c.State.Shards
	switch {
	case c.Keys.DB != 0 && !c.Spec.Has(Stateless|Admin|Renews): // a forecast may have answered the renewal already
		c.refuse(errOtherDatabase)
	case c.Spec.Has(NotOnShard):
		c.Failf("ERR %s cannot be used on a shard", c.Spec.Title())
	case shards.Outgoing != nil && c.Table.ActsOnAllSlots(c.Spec, c.Args):
		c.hold()
	}
	first, isBound := c.boundSlot()
	wanted, hasNames, err := c.Table.SlotOf(c.Spec, c.Args)
	switch {
	case err != "":
		c.refuse(err)
	case !hasNames || (isBound && wanted == first):
	case isBound:
		c.Exceed(errOtherSlot)
	case shards.Serves(wanted):
		c.binder().slot = wanted + 1
	case shards.IsFrozen(wanted):
		c.hold()
	case c.Parent != nil:
		c.Exceed(errOtherShard)
	case c.Spec.Has(RunsTransaction) && c.Keys.WatchIsBroken(c.Ticket):
		// Its handler aborts it. After MOVED, ioredis would run it on the other shard, with no watch.
	default:
		c.refuse(Moved(shards, wanted))
	}
}

// Moved returns the error that sends a client to the owner of a slot.
func Moved(shards *shard.State, to slot.Slot) Error {
	owner := shards.Map.Shard(shards.Map.RunOf(to).Owner)
	if len(owner.Members) == 0 {
		return "CLUSTERDOWN Hash slot not served"
	}
	return Errorf("MOVED %d %s", to, owner.Members[0].Address)
}

// binder returns the outermost call that this one is part of, short of a transaction. A replica that answers
// nobody skips a transaction's reads, so the slot that one of them finds must not bind the next.
func (c *Call) binder() *Call {
	for c.Parent != nil && !c.IsQueued() {
		c = c.Parent
	}
	return c
}

// boundSlot returns the slot of the first name that the call, or what it is part of, has used.
func (c *Call) boundSlot() (_ slot.Slot, isBound bool) {
	bound := c.binder().slot
	return bound - 1, bound > 0
}

// refuse ends the watch of a transaction, as its handler would have.
func (c *Call) refuse(err Error) {
	if c.Spec.Has(RunsTransaction) && c.Spec.Has(Write) {
		c.State.Keys.Unwatch(c.Ticket)
	}
	c.Fail(err)
}

// hold has the client's node run the command again once the move is settled. A part of another
// command cannot wait, so its script is undone.
func (c *Call) hold() {
	c.IsHeld = c.Parent == nil
	c.Exceed(ErrFrozen)
}

// ActsOnAllSlots reports whether a request has the flag AllSlots, or is a transaction with a command that has.
func (t *Table) ActsOnAllSlots(spec *Spec, args []string) bool {
	if spec.Parts == nil {
		return spec.Has(AllSlots)
	}
	for part := range spec.Parts(args) {
		if queued, err := t.Lookup(part); err == "" && queued.Has(AllSlots) {
			return true
		}
	}
	return false
}

// SlotOf returns the one slot of all that a request names, if it names anything.
func (t *Table) SlotOf(spec *Spec, args []string) (_ slot.Slot, hasNames bool, _ Error) {
	if keys := spec.Keys; keys.First == keys.Last && keys.Step > 0 && !keys.Movable() && !keys.NamesLocks() && spec.Prefixes == nil {
		return slot.Of(args[keys.First]), true, "" // the usual case, with no allocation
	}
	names, err := t.namesIn(spec, args)
	if len(names) == 0 || err != "" {
		return 0, false, err
	}
	first := slot.Of(names[0])
	if slices.ContainsFunc(names[1:], func(name string) bool { return slot.Of(name) != first }) {
		return 0, false, ErrCrossSlot
	}
	return first, true, ""
}

func (t *Table) namesIn(spec *Spec, args []string) (names []string, _ Error) {
	if spec.Routed != nil {
		names = spec.Routed(t, args)
	}
	names = append(names, spec.Names(args)...)
	if spec.Prefixes != nil {
		prefixes := spec.Prefixes(args)
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return slot.Tag(prefix) == "" }) {
			return nil, errNoTag
		}
		names = append(names, prefixes...)
	}
	return names, ""
}

// Names returns the locks and the keys in a request of the right arity.
func (s *Spec) Names(args []string) []string {
	names := s.Keys.Locks(args)
	for _, position := range s.Keys.Positions(args) {
		names = append(names, args[position])
	}
	return names
}

// FirstArg and EveryArg are for Spec.Routed.
var (
	FirstArg = func(_ *Table, args []string) []string { return args[1:2:2] }
	EveryArg = func(_ *Table, args []string) []string { return slices.Clip(args[1:]) }
)
