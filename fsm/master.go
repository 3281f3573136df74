package fsm

import (
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
	"iter"
)

// Master is the run of a node to which the Sentinels send clients. No command depends on
// it. It is replicated because a client drops its connections, and resends what was in
// flight on them, whenever two Sentinels disagree.
type Master struct {
	// Epoch is the index of the Appointment. It is 0 before the first.
	Epoch Index
	Appointment
	Stage Stage
}

// Appointment makes a run of a node the master.
type Appointment struct {
	Node        string
	Incarnation ticket.Incarnation
	// Address is where clients reach it.
	Address string
	// CutOffMillis is the time without a leader after which it dismisses its clients.
	CutOffMillis int64
}

// Stage is how far a master has got towards its end. It only ever rises.
type Stage int

const (
	// Serving is where a master begins.
	Serving Stage = iota
	// Draining takes no new clients, but still owes replies.
	Draining
	// Stopped owes no replies, and may be replaced.
	Stopped
)

// Retirement is a master's report that it has reached a stage.
type Retirement struct {
	Epoch Index
	Stage Stage
}

// Master returns the master as of the last entry.
func (m *Machine) Master() Master { return m.master }

func (a Appointment) apply(m *Machine, index Index, _ Stamp, _ iter.Seq[*Request]) {
	m.master = Master{Epoch: index, Appointment: a}
}

func (r Retirement) apply(m *Machine, _ Index, _ Stamp, _ iter.Seq[*Request]) {
	if r.Epoch == m.master.Epoch {
		m.master.Stage = max(m.master.Stage, r.Stage)
	}
}

// noteRun is called for each Hello. A later run of the master's node shows that the master has ended.
func (m *Master) noteRun(run Member) {
	if m.Epoch != 0 && m.Node == run.Node && m.Incarnation != run.Incarnation {
		m.Stage = Stopped
	}
}

func (a Appointment) encode(e *wire.Encoder) {
	e.Text(a.Node)
	e.Uint(uint64(a.Incarnation))
	e.Text(a.Address)
	e.Int(a.CutOffMillis)
}

// decodeAppointment copies its strings, since an Appointment is kept.
func decodeAppointment(d *wire.Decoder) Appointment {
	return Appointment{Node: string(d.Bytes()), Incarnation: ticket.Incarnation(d.Uint()), Address: string(d.Bytes()), CutOffMillis: d.Int()}
}

func (r Retirement) encode(e *wire.Encoder) {
	e.Uint(uint64(r.Epoch))
	e.Uint(uint64(r.Stage))
}

func decodeRetirement(d *wire.Decoder) Retirement {
	return Retirement{Epoch: Index(d.Uint()), Stage: decodeStage(d)}
}

func decodeStage(d *wire.Decoder) Stage { return Stage(d.Below(int(Stopped) + 1)) }

func encodeMaster(s *Snapshot, e *wire.Encoder) {
	e.Uint(uint64(s.master.Epoch))
	s.master.encode(e)
	e.Uint(uint64(s.master.Stage))
}

func decodeMaster(m *Machine, d *wire.Decoder) {
	m.master = Master{Epoch: Index(d.Uint()), Appointment: decodeAppointment(d), Stage: decodeStage(d)}
}
