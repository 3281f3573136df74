package fsm

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// section is state.Section for a whole Machine.
type section struct {
	name   string
	since  level.Level
	encode func(*Snapshot, *wire.Encoder)
	decode func(*Machine, *wire.Decoder)
}

// sections is in the order in which they are written.
var sections = slices.Concat(
	[]section{
		{name: "progress", encode: encodeProgress, decode: decodeProgress},
		{name: "members", encode: encodeMembers, decode: decodeMembers},
	},
	stateSections(),
	[]section{
		{name: "memory", since: level.Level(level.MemoryLimits),
			encode: func(s *Snapshot, e *wire.Encoder) { s.memoryLimits.encode(e) },
			decode: func(m *Machine, d *wire.Decoder) { m.setMemoryLimits(decodeMemoryLimits(d)) }},
		{name: "master", since: level.Level(level.ReplicatedMaster), encode: encodeMaster, decode: decodeMaster},
		{name: "renewals", since: level.Level(level.EarlyRenewals), encode: encodeRenewals, decode: decodeRenewals},
	},
)

func stateSections() (all []section) {
	for _, s := range state.Sections {
		all = append(all, section{
			name: s.Name, since: s.Since,
			encode: func(snapshot *Snapshot, e *wire.Encoder) { s.Encode(snapshot.state, e) },
			decode: func(m *Machine, d *wire.Decoder) { s.Decode(m.state, d) },
		})
	}
	return all
}

func encodeProgress(s *Snapshot, e *wire.Encoder) {
	e.Uint(uint64(s.Progress.Index))
	e.Uint(uint64(s.Progress.Term))
	e.Int(int64(s.Progress.Time))
	e.Int(int64(s.Progress.Clock.Offset))
	e.Bool(s.Progress.Clock.Verified)
}

func decodeProgress(m *Machine, d *wire.Decoder) {
	m.progress = Progress{
		Index: Index(d.Uint()),
		Term:  Term(d.Uint()),
		Time:  logical.Time(d.Int()),
		Clock: Clock{Offset: logical.Offset(d.Int()), Verified: d.Bool()},
	}
}

func encodeMembers(s *Snapshot, e *wire.Encoder) {
	e.Count(len(s.members))
	for _, member := range s.members {
		member.encode(e)
		e.Uint(uint64(member.Incarnation))
		e.Uint(member.Sequence)
	}
}

func decodeMembers(m *Machine, d *wire.Decoder) {
	for range d.Items() {
		m.members = append(m.members, Member{Hello: decodeHello(d), Incarnation: ticket.Incarnation(d.Uint()), Sequence: d.Uint()})
	}
}

// encodeRenewals writes one number for each member of the section "members".
func encodeRenewals(s *Snapshot, e *wire.Encoder) {
	for _, member := range s.members {
		e.Uint(member.RenewalSequence)
	}
}

func decodeRenewals(m *Machine, d *wire.Decoder) {
	for i := range m.members {
		m.members[i].RenewalSequence = d.Uint()
	}
}
