package fsm

import (
	"cmp"
	"iter"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// MemoryLimits records what each member may use, in place of the last such record. The
// smallest limit bounds the state, since every member holds all of it.
type MemoryLimits []MemoryLimit

// MemoryLimit is one member's --memory-limit.
type MemoryLimit struct {
	Node  string
	Bytes limits.Memory
}

// MemoryLimits returns the last record. It must not be changed.
func (m *Machine) MemoryLimits() MemoryLimits { return m.memoryLimits }

// Of returns a member's limit, or 0 if there is none on record.
func (all MemoryLimits) Of(node string) limits.Memory {
	if i := slices.IndexFunc(all, func(limit MemoryLimit) bool { return limit.Node == node }); i >= 0 {
		return all[i].Bytes
	}
	return 0
}

func (all MemoryLimits) apply(m *Machine, _ Index, _ Stamp, _ iter.Seq[*Request]) {
	if m.Level().Has(level.MemoryLimits) {
		m.setMemoryLimits(all)
	}
}

func (m *Machine) setMemoryLimits(all MemoryLimits) {
	m.memoryLimits, m.state.Memory = all, 0
	if len(all) > 0 {
		m.state.Memory = slices.MinFunc(all, func(a, b MemoryLimit) int { return cmp.Compare(a.Bytes, b.Bytes) }).Bytes
	}
}

func (all MemoryLimits) encode(e *wire.Encoder) {
	e.Count(len(all))
	for _, limit := range all {
		e.Text(limit.Node)
		e.Int(int64(limit.Bytes))
	}
}

func decodeMemoryLimits(d *wire.Decoder) (all MemoryLimits) {
	for range d.Items() {
		all = append(all, MemoryLimit{Node: string(d.Bytes()), Bytes: limits.Memory(d.Int())})
	}
	return all
}
