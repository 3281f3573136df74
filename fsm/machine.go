package fsm

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"iter"
)

// Observer is how a node learns what its replica is doing.
type Observer interface {
	state.Observer

	// TicketsDropped reports that the state machine no longer holds anything for
	// the clients of an incarnation. Its queued calls will never be woken.
	TicketsDropped(ticket.Incarnation)
	// Granted comes before a command that may be slow, if its entry has granted a lock since the last call.
	Granted()
	// RanHeavy follows a command that has done much work, and that this replica does not answer.
	RanHeavy(from *Member, spec *command.Spec, args []string)
}

// NoObserver ignores everything. Embed it to observe only some things.
type NoObserver struct{ state.NoObserver }

// TicketsDropped does nothing.
func (NoObserver) TicketsDropped(ticket.Incarnation) {}

// Granted does nothing.
func (NoObserver) Granted() {}

// RanHeavy does nothing.
func (NoObserver) RanHeavy(*Member, *command.Spec, []string) {}

// Progress is how far a Machine has got, in the log and in time.
type Progress struct {
	// Index is that of the last entry applied.
	Index Index
	// Term and Time are the last stamp's. They are 0 before the first.
	Term  Term
	Time  logical.Time
	Clock Clock
}

// Machine is one replica's state.
type Machine struct {
	progress Progress
	members  []Member // in order of Node
	state    *state.State
	observer Observer

	memoryLimits MemoryLimits
	master       Master
	// work is that of the last entry, and is not in snapshots.
	work int
}

// New returns the Machine that has applied nothing.
func New(observer Observer) *Machine {
	return &Machine{state: state.New(0, 0, level.First, observer), observer: observer}
}

// Progress returns how far the machine has got.
func (m *Machine) Progress() Progress { return m.progress }

// State returns the state, for reports on it. It must not be changed.
func (m *Machine) State() *state.State { return m.state }

// View returns a database as of the last entry. It must only be read.
func (m *Machine) View(db int) keyspace.View { return m.state.Keys.View(db, m.instant(0)) }

// Reader returns what reads run on, until the next entry or else until they end after a Fork.
func (m *Machine) Reader() Reader { return Reader{m.state, m.progress} }

// Fork leaves the present state to the reads that are using it, and goes on with a copy.
// It takes constant time, and later writes copy what they change.
func (m *Machine) Fork() { m.state = m.state.Fork() }

// Admits reports whether an entry that was appended in a term will take effect.
// It will not if it was stamped in another term, since that term's clock may
// be ahead, or if it is a batch that has been applied or overtaken.
func (m *Machine) Admits(term Term, entry Entry) bool {
	if entry.Stamp.Term != term {
		return false
	}
	batch, ok := entry.Body.(*Batch)
	if !ok {
		return true
	}
	member := m.member(batch.ID.Incarnation)
	return member != nil && !member.HasPassed(batch.ID)
}

// Apply applies the entry at an index. If it is a batch of this node's, own
// yields the requests that it was made from, in order, and they get the replies. Else own is nil.
func (m *Machine) Apply(index Index, term Term, entry Entry, own iter.Seq[*Request]) {
	m.progress.Index, m.work = index, 0
	if !m.Admits(term, entry) {
		return
	}
	if clock, ok := entry.Body.(Clock); ok && m.progress.Term == 0 {
		founded := logical.Unix(entry.Stamp.Time) + logical.Unix(clock.Offset)
		m.state = state.New(datastructs.Seed(entry.Stamp.Seed), founded, m.state.Level, m.observer)
	}
	m.progress.Term = term
	m.progress.Time = max(m.progress.Time, entry.Stamp.Time)
	m.state.Advance(m.instant(0), func() { entry.Body.apply(m, index, entry.Stamp, own) })
}

// Work returns what the commands of the last entry have done. See command.BatchWork.
func (m *Machine) Work() int { return m.work }

// Skip passes over an entry that is Raft's own.
func (m *Machine) Skip(index Index) { m.progress.Index = index }

func (m *Machine) instant(now logical.Time) *logical.Instant { return m.progress.instant(now) }

func (p Progress) instant(now logical.Time) *logical.Instant {
	return &logical.Instant{Now: max(now, p.Time), Committed: p.Time, Offset: p.Clock.Offset}
}

func (Tick) apply(m *Machine, _ Index, _ Stamp, _ iter.Seq[*Request]) { m.state.Tick(m.instant(0)) }

func (c Clock) apply(m *Machine, _ Index, _ Stamp, _ iter.Seq[*Request]) { m.progress.Clock = c }
