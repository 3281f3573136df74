package fsm

import (
	"iter"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Eviction is the keys that the leader would evict, in that order. Reads leave no trace in the
// state, so only a node can know which keys are in use, and its choice must be logged.
type Eviction []keyspace.Name

func (victims Eviction) apply(m *Machine, _ Index, _ Stamp, _ iter.Seq[*Request]) {
	m.state.Evict(victims, m.instant(0))
}

func (victims Eviction) encode(e *wire.Encoder) {
	e.Count(len(victims))
	for _, victim := range victims {
		e.Uint(uint64(victim.DB))
		e.Text(victim.Key)
	}
}

func decodeEviction(d *wire.Decoder) Eviction {
	victims := make(Eviction, d.Count())
	for i := range victims {
		victims[i] = keyspace.Name{DB: d.Below(limits.Databases), Key: d.Text()}
	}
	return victims
}
