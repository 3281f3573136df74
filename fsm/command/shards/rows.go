// Package shards has the commands by which a cluster becomes a shard, and by which slots move.
// Package fsm/shard describes a move. Operators use RAFT.SHARD, through latchkey shard. The
// others are internal: a shard's leader sends them to its own log, or to another shard's.
package shards

import (
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// The internal commands.
const (
	// Describe takes the shard's own members.
	Describe = "!shard.describe"
	// Inform takes another shard's map.
	Inform = "!shard.inform"
	// Freeze begins the next move of the order, if none is under way.
	Freeze = "!shard.freeze"
	// Receive takes: source, move, first slot, last slot, epoch, count of pieces, position, piece. It gives
	// the decision, how many pieces the shard has, and the reason for an abort.
	Receive = "!shard.receive"
	// Settle takes: move, decision, reason.
	Settle = "!shard.settle"
	// Publish takes channels and messages, in turn, that were published on another shard.
	Publish = "!shard.publish"
)

// Loader builds keys from chunks of a backup, as a call sees the time.
type Loader func(c *command.Call, chunks [][]byte) *keyspace.Keyspace

// Rows returns the rows of the family.
func Rows(load Loader) []command.Spec {
	const (
		looks    = command.Admin | command.Dangerous | command.NoScript
		changes  = looks | command.Write | command.NoData
		internal = command.Internal | command.Admin | command.NoScript | command.Write | command.NoData
	)
	m := mover{load}
	return command.Family("raft", []command.Spec{
		{Name: "raft.shard", Since: 2, Arity: -2, Summary: "Looks after a shard, as latchkey shard does."},
		command.HelpRow("raft.shard"),
		{Name: "raft.shard|init", Arity: 4, Flags: changes, Run: initShard, Syntax: "id deployment",
			Summary: "Makes the cluster the first shard, with every slot."},
		{Name: "raft.shard|join", Arity: 4, Flags: changes, Run: join, Syntax: "id map",
			Summary: "Makes an empty cluster a shard with no slots, beside those of a map."},
		{Name: "raft.shard|move", Arity: -3, Flags: changes, Run: onShard(order), Syntax: "target [first last [first last ...]]",
			Summary: "Has the shard give those of some slots that it has to another, in place of what it was told before."},
		{Name: "raft.shard|leave", Arity: 2, Flags: changes, Run: onShard(leave),
			Summary: "Takes a shard that has no slots off the map."},
		{Name: "raft.shard|forget", Arity: 3, Flags: changes, Run: onShard(forget), Syntax: "id",
			Summary: "Takes another shard off the map, which has no slots and cannot leave by itself."},
		{Name: "raft.shard|state", Arity: 2, Flags: looks, Run: onShard(describeState),
			Summary: "Gives the shard's map, its size, and how far its moves have got."},
		{Name: "raft.shard|size", Arity: 4, Flags: looks, Run: onShard(size), Syntax: "first last",
			Summary: "Counts the bytes that the keys of some slots take."},

		{Name: Describe, Since: 2, Arity: 2, Flags: internal, Run: onShard(describe)},
		{Name: Inform, Since: 2, Arity: 2, Flags: internal, Run: onShard(inform)},
		{Name: Publish, Since: 2, Arity: -3, Flags: internal, Run: publish},
		{Name: Freeze, Since: 2, Arity: 1, Flags: internal | command.TakesLocks, Run: onShard(freeze)},
		{Name: Receive, Since: 2, Arity: 9, Flags: internal, Run: onShard(m.receive)},
		{Name: Settle, Since: 2, Arity: 4, Flags: internal, Run: onShard(m.settle)},
	})
}

func onShard(run func(*command.Call)) func(*command.Call) {
	return func(c *command.Call) {
		if c.State.Shards == nil {
			c.Fail("NOSHARD this cluster is not a shard")
		}
		run(c)
	}
}
