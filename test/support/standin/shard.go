package standin

import (
	"strconv"
	"testing/synctest"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command/shards"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// Move is one of a slot from a Server to a shard that never answers.
type Move struct {
	node  *Node
	slot  string
	count int
}

// PlanMove makes the server a shard, and returns a Move of a name's slot.
func (s *Server) PlanMove(name string) *Move {
	m := &Move{node: s.Node, slot: strconv.Itoa(int(slot.Of(name)))}
	m.log("RAFT.SHARD", "INIT", "a", "d")
	m.log(shards.Inform, shard.Joining("b", shard.First("a", "d").Map).Map.Marshal())
	return m
}

// Freeze begins the move, or begins it again.
func (m *Move) Freeze() {
	m.count++
	m.log("RAFT.SHARD", "MOVE", "b", m.slot, m.slot)
	m.log(shards.Freeze)
}

// Thaw settles the move as aborted.
func (m *Move) Thaw() {
	m.log(shards.Settle, strconv.Itoa(m.count), strconv.Itoa(int(shard.Aborted)), "a test says so")
}

func (m *Move) log(args ...string) {
	m.node.SubmitUntilApplied(fsm.Command{Args: args})
	synctest.Wait()
}
