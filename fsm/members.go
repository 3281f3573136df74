package fsm

import (
	"cmp"
	"iter"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Release is what a node runs.
type Release struct {
	Version string
	// Level is the highest that it can follow.
	Level level.Level
}

// Hello announces a run of a node. The entry's index becomes its incarnation.
type Hello struct {
	Node string
	// Nonce is drawn for each run, so that the run knows its own entry.
	Nonce uint64
	// Address is where clients reach the node.
	Address string
	Release Release
}

// Member is the latest run of a node.
type Member struct {
	Hello
	Incarnation ticket.Incarnation
	// Sequence is that of its last batch applied, and RenewalSequence that of its last batch of renewals.
	Sequence, RenewalSequence uint64
}

// HasPassed reports whether a batch of this run has been applied or overtaken.
func (m *Member) HasPassed(id BatchID) bool { return id.Sequence <= *m.sequenceFor(id) }

func (m *Member) sequenceFor(id BatchID) *uint64 {
	if id.OfRenewals {
		return &m.RenewalSequence
	}
	return &m.Sequence
}

// Silence says that the leader no longer hears from an incarnation.
type Silence struct{ Incarnation ticket.Incarnation }

// Removal says that an incarnation's node has been removed from the cluster.
type Removal struct{ Incarnation ticket.Incarnation }

// Upgrade raises the level, once every member's release can follow.
type Upgrade struct{ Level level.Level }

// Recovered says that the cluster was rebuilt after the loss of a majority, so committed entries may
// be missing. Those entries may have granted tokens, but none above the time of the recovery.
type Recovered struct{ At logical.Unix }

// Members returns the nodes that have announced themselves. The slice is valid
// until the next entry.
func (m *Machine) Members() []Member { return m.members }

// Level returns the level that the replicas follow.
func (m *Machine) Level() level.Level { return m.state.Level }

func (m *Machine) member(incarnation ticket.Incarnation) *Member {
	for i := range m.members {
		if m.members[i].Incarnation == incarnation {
			return &m.members[i]
		}
	}
	return nil
}

func (m *Machine) dropTickets(incarnation ticket.Incarnation) {
	m.state.DropTickets(incarnation, m.instant(m.progress.Time))
	m.observer.TicketsDropped(incarnation)
}

func (h Hello) apply(m *Machine, index Index, _ Stamp, _ iter.Seq[*Request]) {
	run := Member{Hello: h, Incarnation: ticket.Incarnation(index)}
	i, known := slices.BinarySearchFunc(m.members, h.Node, func(member Member, node string) int {
		return cmp.Compare(member.Node, node)
	})
	switch {
	case !known:
		m.members = slices.Insert(m.members, i, run)
	case m.members[i].Nonce != h.Nonce:
		m.dropTickets(m.members[i].Incarnation)
		m.members[i] = run
	}
	m.master.noteRun(m.members[i])
}

func (s Silence) apply(m *Machine, _ Index, _ Stamp, _ iter.Seq[*Request]) {
	m.dropTickets(s.Incarnation)
}

func (r Removal) apply(m *Machine, _ Index, _ Stamp, _ iter.Seq[*Request]) {
	m.dropTickets(r.Incarnation)
	m.members = slices.DeleteFunc(m.members, func(member Member) bool { return member.Incarnation == r.Incarnation })
}

// apply looks at the members again, since a member may have gone back to an older release after the
// leader checked.
func (u Upgrade) apply(m *Machine, _ Index, _ Stamp, _ iter.Seq[*Request]) {
	if !slices.ContainsFunc(m.members, func(member Member) bool { return member.Release.Level < u.Level }) {
		m.state.Upgrade(u.Level)
	}
}

func (r Recovered) apply(m *Machine, _ Index, _ Stamp, _ iter.Seq[*Request]) {
	m.state.Locks.RaiseTokens(r.At)
}

func (h Hello) encode(e *wire.Encoder) {
	e.Text(h.Node)
	e.Uint(h.Nonce)
	e.Text(h.Address)
	e.Text(h.Release.Version)
	e.Uint(uint64(h.Release.Level))
}

// decodeHello copies its strings, since a Hello is kept.
func decodeHello(d *wire.Decoder) Hello {
	return Hello{
		Node: string(d.Bytes()), Nonce: d.Uint(), Address: string(d.Bytes()),
		Release: Release{Version: string(d.Bytes()), Level: level.Level(d.Uint())},
	}
}

func (s Silence) encode(e *wire.Encoder) { e.Uint(uint64(s.Incarnation)) }

func (r Removal) encode(e *wire.Encoder) { e.Uint(uint64(r.Incarnation)) }

func (u Upgrade) encode(e *wire.Encoder) { e.Uint(uint64(u.Level)) }

func (r Recovered) encode(e *wire.Encoder) { e.Int(int64(r.At)) }
