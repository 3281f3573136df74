package shards

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// One move takes no more than this, unless a single slot has more. More bytes move keys
// faster, but the shard's other commands wait while they are packed and opened.
const moveSlots, moveBytes = 256, 4 * limits.KiB

const reasonNoRoom = "the target has no room for the slots within its maxmemory"

func freeze(c *command.Call) {
	if s := c.State.Shards; s.Outgoing == nil && len(s.Order.Slots) > 0 {
		if len(c.State.Restores) > 0 {
			c.Fail("TRYAGAIN a restore or an import is under way")
		}
		slots := nextSlots(c.State.Keys, s.Order.Slots[0])
		c.State.Shards = s.Frozen(slots.Last, pack(c, slots))
	}
	c.Reply.OK()
}

// nextSlots returns the first few of some slots.
func nextSlots(keys *keyspace.Keyspace, slots slot.Range) slot.Range {
	slots.Last = min(slots.Last, slots.First+moveSlots-1)
	var bytes int64
	for key, value := range keys.InSlots(slots) {
		if bytes += value.Bytes(key); bytes > moveBytes {
			slots.Last = max(slots.First, slot.Of(key)-1)
			break
		}
	}
	return slots
}

type mover struct{ load Loader }

func (m mover) receive(c *command.Call) {
	s, args := c.State.Shards, c.Args
	arrival, move := s.ArrivalFrom(shard.ID(name(c, args[1]))), uint64(c.Integer(args[2]))
	run := shard.Run{Range: parseRange(c, args[3:]), Owner: s.Self, Epoch: uint64(c.Integer(args[5]))}
	count, position := c.Integer(args[6]), c.Integer(args[7])
	switch {
	case move < arrival.Move:
		c.Fail("ERR that move was settled long ago")
	case move > arrival.Move:
		arrival = shard.Arrival{From: arrival.From, Move: move}
	}
	if arrival.Decision == shard.Undecided && position == int64(len(arrival.Pieces)) {
		if s.Outgoing != nil {
			if _, isReturn := run.Within(s.Outgoing.Range); isReturn {
				c.Fail("TRYAGAIN this shard has yet to settle its own move of those slots")
			}
		}
		arrival.Pieces = append(slices.Clip(arrival.Pieces), strings.Clone(args[8]))
		m.decide(c, &arrival, run, position+1 == count)
		c.State.Shards = s.Received(arrival, run)
	}
	c.Reply.Array(3)
	c.Reply.Count(int(arrival.Decision))
	c.Reply.Count(len(arrival.Pieces))
	c.Reply.Bulk(arrival.Reason)
}

// decide follows each new piece.
func (m mover) decide(c *command.Call, arrival *shard.Arrival, run shard.Run, isComplete bool) {
	abort := func(reason string) { arrival.Decision, arrival.Reason = shard.Aborted, reason }
	s := c.State.Shards
	isOwn := func(own slot.Range) bool {
		_, overlaps := own.Within(run.Range)
		return overlaps
	}
	switch {
	case s.Own().HasLeft:
		abort("the target has left")
	case c.State.Restores.ReplaceKeys():
		abort("a restore or an import is under way on the target")
	case slices.ContainsFunc(s.Map.SlotsOf(s.Self), isOwn):
		abort("the target has some of those slots already, so one of the shards must have lost part of its log")
	case int64(len(arrival.Pieces)-1)*int64(len(arrival.Pieces[0])) > room(c):
		abort(reasonNoRoom)
	case isComplete:
		contents := m.open(c, strings.Join(arrival.Pieces, ""))
		if bytes := contents.keys.Bytes(); bytes > 0 && bytes > room(c) {
			abort(reasonNoRoom)
			return
		}
		contents.putInto(c)
		arrival.Decision = shard.Activated
	}
}

func room(c *command.Call) int64 {
	if limit := c.State.MaxMemory(); limit > 0 && c.State.Settings.Eviction.Policy.Scope != keyspace.AllKeys {
		return max(limit-c.State.Keys.Bytes(), 0)
	}
	return max(c.State.Room(), 0)
}

func (m mover) settle(c *command.Call) {
	s := c.State.Shards
	switch move, decision := uint64(c.Integer(c.Args[1])), shard.Decision(c.Integer(c.Args[2])); {
	case s.Outgoing == nil || move != s.Moves:
	case decision == shard.Activated:
		c.State.Shards = s.Dropped()
	case decision == shard.Aborted:
		m.open(c, s.Outgoing.Parcel).putInto(c)
		c.State.Shards = s.Thawed(strings.Clone(c.Args[3]))
	}
	c.Reply.OK()
}
