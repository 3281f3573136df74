package sim

import (
	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/shard"
)

// shardObserver tells the round of each change of a node's shard.State. A process that has ended is
// not heard, since it may count an entry as committed that only its fork of the disk has.
type shardObserver struct {
	cluster.Observer
	process *process
	last    *shard.State
}

func (o *shardObserver) Applied(m *fsm.Machine) {
	if state, host := m.State().Shards, o.process.machine; state != o.last && !o.process.hasEnded() {
		o.last = state
		host.simulation.ShardChanged(host.node, m.Progress().Index, state)
	}
	o.Observer.Applied(m)
}
