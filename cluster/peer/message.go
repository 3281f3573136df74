package peer

import (
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Message is what travels on a link. Any of them may be lost.
type Message interface{ encode(*wire.Encoder) }

// The first value of a message's frame.
const (
	kindPing = iota
	kindPong
	kindProposal
	kindProbe
	kindAck
	kindReadRequest
	kindReadIndex
	kindCommitNotice
	kindAckWithApplied // since version 2
	kindSuspicion      // since version 2
	kindUses           // since version 2
	kindCount
)

type (
	ping struct{}
	pong struct{}
)

// Proposal asks the leader to stamp and append an entry.
type Proposal fsm.Proposal

// ProbeInterval is how often a leader probes its followers, and does its other routine work.
const ProbeInterval = 100 * time.Millisecond

// Probe asks a node whether the sender's term is still the latest it knows.
type Probe struct {
	Term fsm.Term
	// Sent is the age of the sender's leadership. It rises with every probe.
	Sent time.Duration
	// Time is a reading of the leader's clock. It is 0 until the term's first
	// entry is applied.
	Time logical.Time
}

// Ack answers a Probe whose term is still the latest.
type Ack struct {
	// Term and Sent are the probe's.
	Term fsm.Term
	Sent time.Duration
	// Wall is the sender's wall clock.
	Wall logical.Unix
	// Listening asks for commit notices.
	Listening bool
	// Applied is the last entry that the sender has applied. It must be 0 unless the
	// Remote ReportsApplied.
	Applied fsm.Index
}

// ReportsApplied reports whether the Acks to and from a node have Applied.
func (r Remote) ReportsApplied() bool { return r.Version >= 2 }

// ReadRequest asks the leader for a ReadIndex.
type ReadRequest struct {
	ID uint64
	// Term is the sender's, read after its clients' reads arrived.
	Term fsm.Term
}

// ReadIndex lets reads run, at Time, once the entry at Index has been applied.
type ReadIndex struct {
	ID    uint64
	Term  fsm.Term
	Index fsm.Index
	Time  logical.Time
}

// CommitNotice says that an entry of the sender's term is committed.
type CommitNotice struct {
	Term  fsm.Term
	Index fsm.Index
}

// Suspicion says that the sender has lost the leader of a term, and where its own log ends.
// It must be sent only to a Remote that HearsSuspicions.
type Suspicion struct {
	Term      fsm.Term
	LastTerm  fsm.Term
	LastIndex fsm.Index
	// IsBusy means that the sender has much left to apply, and could not serve soon if it led.
	IsBusy bool
}

// HearsSuspicions reports whether a node knows that message.
func (r Remote) HearsSuspicions() bool { return r.Version >= 2 }

func (ping) encode(e *wire.Encoder) { e.Uint(kindPing) }

func (pong) encode(e *wire.Encoder) { e.Uint(kindPong) }

func (m Proposal) encode(e *wire.Encoder) {
	e.Uint(kindProposal)
	e.Bytes(m)
}

func (m Probe) encode(e *wire.Encoder) {
	e.Uint(kindProbe)
	e.Uint(uint64(m.Term))
	e.Int(int64(m.Sent))
	e.Int(int64(m.Time))
}

func (m Ack) encode(e *wire.Encoder) {
	if m.Applied == 0 {
		e.Uint(kindAck)
	} else {
		e.Uint(kindAckWithApplied)
		e.Uint(uint64(m.Applied))
	}
	e.Uint(uint64(m.Term))
	e.Int(int64(m.Sent))
	e.Int(int64(m.Wall))
	e.Bool(m.Listening)
}

func (m ReadRequest) encode(e *wire.Encoder) {
	e.Uint(kindReadRequest)
	e.Uint(m.ID)
	e.Uint(uint64(m.Term))
}

func (m ReadIndex) encode(e *wire.Encoder) {
	e.Uint(kindReadIndex)
	e.Uint(m.ID)
	e.Uint(uint64(m.Term))
	e.Uint(uint64(m.Index))
	e.Int(int64(m.Time))
}

func (m CommitNotice) encode(e *wire.Encoder) {
	e.Uint(kindCommitNotice)
	e.Uint(uint64(m.Term))
	e.Uint(uint64(m.Index))
}

func (m Suspicion) encode(e *wire.Encoder) {
	e.Uint(kindSuspicion)
	e.Uint(uint64(m.Term))
	e.Uint(uint64(m.LastTerm))
	e.Uint(uint64(m.LastIndex))
	e.Bool(m.IsBusy)
}

func decodeMessage(payload []byte) (m Message, _ error) {
	d := wire.NewDecoder(payload)
	switch d.Below(kindCount) {
	case kindPing:
		m = ping{}
	case kindPong:
		m = pong{}
	case kindProposal:
		m = Proposal(d.Bytes())
	case kindProbe:
		m = Probe{Term: fsm.Term(d.Uint()), Sent: time.Duration(d.Int()), Time: logical.Time(d.Int())}
	case kindAck:
		m = decodeAck(d, 0)
	case kindAckWithApplied:
		m = decodeAck(d, fsm.Index(d.Uint()))
	case kindReadRequest:
		m = ReadRequest{ID: d.Uint(), Term: fsm.Term(d.Uint())}
	case kindReadIndex:
		m = ReadIndex{ID: d.Uint(), Term: fsm.Term(d.Uint()), Index: fsm.Index(d.Uint()), Time: logical.Time(d.Int())}
	case kindCommitNotice:
		m = CommitNotice{Term: fsm.Term(d.Uint()), Index: fsm.Index(d.Uint())}
	case kindUses:
		m = decodeUses(d)
	case kindSuspicion:
		m = Suspicion{Term: fsm.Term(d.Uint()), LastTerm: fsm.Term(d.Uint()), LastIndex: fsm.Index(d.Uint()), IsBusy: d.Bool()}
	}
	return m, d.Close()
}

func decodeAck(d *wire.Decoder, applied fsm.Index) Ack {
	return Ack{Term: fsm.Term(d.Uint()), Sent: time.Duration(d.Int()), Wall: logical.Unix(d.Int()), Listening: d.Bool(), Applied: applied}
}
