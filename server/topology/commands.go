// Package topology has CLUSTER, by which Redis Cluster's clients learn of the shards. Every member of a
// shard serves its slots. The clients are shown one as the master, and the others as its replicas.
package topology

import (
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
)

// errNotSharded keeps clients that ask, such as rueidis, out of their cluster mode.
const errNotSharded command.Error = "ERR This instance has cluster support disabled, since every node serves every key: " +
	"connect as to a standalone Redis, or see 'latchkey shard init'"

// Session is what one connection's commands need.
type Session struct {
	// Shards is nil unless the cluster is a shard.
	Shards *shard.State
	Node   string
	Reply  local.Reply
	// CatchUp comes before Inspect, so that what that shows is not stale.
	CatchUp func() error
	Inspect func(look func(m *fsm.Machine, now logical.Time))
}

type row = local.Row[Session]

// Rows returns the commands.
func Rows() []row {
	rows := []row{
		{Spec: command.Spec{Name: "cluster|slots", Arity: 2, Tips: command.RandomReply,
			Summary: "Lists the ranges of slots, each with its shard's nodes."}, Handle: slots},
		{Spec: command.Spec{Name: "cluster|shards", Arity: 2, Tips: command.RandomReply,
			Summary: "Lists the shards, with their slots and nodes."}, Handle: shards},
		{Spec: command.Spec{Name: "cluster|nodes", Arity: 2, Tips: command.RandomReply,
			Summary: "Lists the nodes of all shards, a line each."}, Handle: nodes},
		{Spec: command.Spec{Name: "cluster|info", Arity: 2, Tips: command.RandomReply,
			Summary: "Counts the slots, the shards and the nodes."}, Handle: info},
		{Spec: command.Spec{Name: "cluster|myid", Arity: 2, Summary: "Gives this node's id in those lists."}, Handle: myID},
		{Spec: command.Spec{Name: "cluster|myshardid", Arity: 2, Tips: command.RandomReply,
			Summary: "Gives this shard's id."}, Handle: myShardID},
		{Spec: command.Spec{Name: "cluster|keyslot", Arity: 3, Syntax: "name", Summary: "Gives the slot of a key or a lock."}, Handle: keySlot},
		{Spec: command.Spec{Name: "cluster|countkeysinslot", Arity: 3, Syntax: "slot", Summary: "Counts this shard's keys in a slot."}, Handle: countKeys},
		{Spec: command.Spec{Name: "cluster|getkeysinslot", Arity: 4, Tips: command.RandomReply,
			Syntax: "slot count", Summary: "Lists some of this shard's keys in a slot."}, Handle: listKeys},
	}
	for _, name := range []string{"addslots", "addslotsrange", "delslots", "delslotsrange", "setslot", "meet", "forget", "replicate", "failover", "reset"} {
		rows = append(rows, row{Spec: command.Spec{Name: "cluster|" + name, Arity: -2, Flags: local.Admin, Summary: "Is refused: use latchkey shard."}, Handle: refuse})
	}
	for i := range rows {
		rows[i].Handle = onShard(rows[i].Handle)
	}
	return local.Family("cluster", 0, append(rows,
		row{Spec: command.Spec{Name: "cluster", Arity: -2, Summary: "Tells cluster clients of the shards. It is refused unless there are any."}},
		row{Spec: command.HelpRow("cluster")}))
}

func onShard(handle local.Handler[Session]) local.Handler[Session] {
	return func(s Session, args []string) command.Error {
		if s.Shards == nil {
			return errNotSharded
		}
		return handle(s, args)
	}
}

func refuse(Session, []string) command.Error {
	return "ERR this is not supported by Latchkey: use 'latchkey shard' for the shards and their slots, and 'latchkey member' for their nodes"
}

func myShardID(s Session, _ []string) command.Error {
	s.Reply.Bulk(string(s.Shards.Self))
	return ""
}

func myID(s Session, _ []string) command.Error {
	for _, m := range s.Shards.Own().Members {
		if m.Node == s.Node {
			s.Reply.Bulk(m.ID)
			return ""
		}
	}
	return "TRYAGAIN this node is not on the map yet"
}

func keySlot(s Session, args []string) command.Error {
	s.Reply.Count(int(slot.Of(args[2])))
	return ""
}

func countKeys(s Session, args []string) command.Error {
	count := 0
	err := s.eachKey(args[2], func(string) bool {
		count++
		return true
	})
	if err == "" {
		s.Reply.Count(count)
	}
	return err
}

func listKeys(s Session, args []string) command.Error {
	most, ok := resp.ParseInt(args[3])
	if !ok || most < 0 {
		return "ERR Invalid slot or number of keys"
	}
	var keys []string
	err := s.eachKey(args[2], func(key string) bool {
		if int64(len(keys)) < most {
			keys = append(keys, key)
		}
		return int64(len(keys)) < most
	})
	if err == "" {
		s.Reply.Bulks(keys)
	}
	return err
}

func (s Session) eachKey(arg string, visit func(key string) bool) command.Error {
	n, ok := resp.ParseInt(arg)
	if !ok || n < 0 || n >= slot.Count {
		return "ERR Invalid slot"
	}
	if err := s.CatchUp(); err != nil {
		return local.ErrorOf(err)
	}
	s.Inspect(func(m *fsm.Machine, _ logical.Time) {
		view := m.View(0)
		for key := range m.State().Keys.InSlots(slot.Range{First: slot.Slot(n), Last: slot.Slot(n)}) {
			if view.Get(key).Exists() && !visit(key) {
				return
			}
		}
	})
	return ""
}
