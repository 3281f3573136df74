package replica

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
)

// A frozen state keeps alive all that is overwritten after it, so few are kept,
// and not for long.
const (
	keptMarks    = 8
	markLifetime = time.Minute
)

var errNoMark = errors.New("this node holds no state for that mark: it has skipped the entry, restarted, or been asked already")

// marks holds the replica's state at the latest entries with a RAFT.MARK, so that
// all nodes can be compared at one index while writes go on. Nothing is hashed
// until it is asked for, which makes a mark free when the log is replayed.
type marks struct {
	// wanted has the marks of the entry being applied, under the replica's lock.
	wanted []string

	mu   sync.Mutex
	kept []mark
}

type mark struct {
	name     string
	snapshot *fsm.Snapshot
}

// entryApplied is called with the replica locked.
func (m *marks) entryApplied(machine *fsm.Machine) {
	if len(m.wanted) == 0 {
		return
	}
	snapshot := machine.Snapshot()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range m.wanted[max(0, len(m.wanted)-keptMarks):] {
		m.kept = append(m.kept, mark{name, snapshot})
		time.AfterFunc(markLifetime, func() { m.take(name) })
	}
	m.wanted, m.kept = nil, slices.Delete(m.kept, 0, max(0, len(m.kept)-keptMarks))
}

func (m *marks) take(name string) (snapshot *fsm.Snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.IndexFunc(m.kept, func(k mark) bool { return k.name == name }); i >= 0 {
		snapshot = m.kept[i].snapshot
		m.kept = slices.Delete(m.kept, i, i+1)
	}
	return snapshot
}

// TakeMark returns the state at a mark that this node has applied, once for each mark.
func (r *Replica) TakeMark(name string) (*fsm.Snapshot, error) {
	if snapshot := r.marks.take(name); snapshot != nil {
		return snapshot, nil
	}
	return nil, errNoMark
}
