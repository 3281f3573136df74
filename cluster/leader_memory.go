package cluster

import (
	"cmp"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// logMemoryLimits brings the record of the members' memory limits up to date.
func (l *leadership) logMemoryLimits() (err error) {
	var logged fsm.MemoryLimits
	var reached level.Level
	l.node.Inspect(func(m *fsm.Machine, _ logical.Time) { logged, reached = m.MemoryLimits(), m.Level() })
	if !reached.Has(level.MemoryLimits) {
		return nil
	}
	if current := l.memoryLimits(logged); !slices.Equal(current, logged) {
		_, err = l.commit(current)
	}
	return err
}

// memoryLimits returns the limits as the members state them in their handshakes. A
// member that has no link keeps the limit that is logged, or that it had as a founder.
func (l *leadership) memoryLimits(logged fsm.MemoryLimits) fsm.MemoryLimits {
	current := fsm.MemoryLimits{{Node: l.node.config.ID, Bytes: l.node.config.Memory}}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.followers {
		bytes := cmp.Or(logged.Of(f.id), l.node.foundersMemory[f.nonce])
		if channel := f.link.Channel(); channel != nil {
			bytes = channel.Memory
		}
		if bytes > 0 {
			current = append(current, fsm.MemoryLimit{Node: f.id, Bytes: bytes})
		}
	}
	slices.SortFunc(current, func(a, b fsm.MemoryLimit) int { return cmp.Compare(a.Node, b.Node) })
	return current
}
