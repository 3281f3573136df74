package fsm

import (
	"iter"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/bulk"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// kind says what follows an entry's stamp. In the encoding of package wire, an entry is
//
//	version, term, time, seed, kind, and then by kind:
//	tick      nothing
//	clock     offset, verified
//	hello     node, nonce, address, version, level
//	silence   incarnation
//	batch     incarnation, sequence, count, and for each command:
//	          database, ticket, cancel, user, count, arguments
//	removal   incarnation
//	upgrade   level
//	recovered Unix time
//	memory    count, and for each member: node, bytes
//	appoint   node, incarnation, address, cut-off time
//	retire    epoch, stage
//	renewals  as a batch
//	fence     index, ordinal, count, and for each grant: name, owner
//	addressed as a batch, and then for each command: address
//	eviction  count, and for each key: database, name
type kind int

const (
	kindTick kind = iota
	kindClock
	kindHello
	kindSilence
	kindBatch
	kindRemoval
	kindUpgrade
	kindRecovered
	kindMemoryLimits
	kindAppointment
	kindRetirement
	kindRenewals
	kindFence
	kindAddressed
	kindEviction
)

func (Tick) kind() kind         { return kindTick }
func (Clock) kind() kind        { return kindClock }
func (Hello) kind() kind        { return kindHello }
func (Silence) kind() kind      { return kindSilence }
func (Removal) kind() kind      { return kindRemoval }
func (Upgrade) kind() kind      { return kindUpgrade }
func (Recovered) kind() kind    { return kindRecovered }
func (MemoryLimits) kind() kind { return kindMemoryLimits }
func (Appointment) kind() kind  { return kindAppointment }
func (Retirement) kind() kind   { return kindRetirement }
func (Eviction) kind() kind     { return kindEviction }
func (Fence) kind() kind        { return kindFence }

func (b *Batch) kind() kind {
	switch {
	case b.ID.OfRenewals:
		return kindRenewals
	case slices.ContainsFunc(b.Commands, func(c Command) bool { return c.Address != "" }):
		return kindAddressed
	}
	return kindBatch
}

// lastKinds has the last kind of entry that each level knows. An entry's version is
// the level that brought its kind, and a kind's encoding never changes. So an entry
// needs no newer release than it must, and new content needs a new kind.
var lastKinds = [level.Latest + 1]kind{1: kindRecovered, 2: kindEviction}

// Index is a position in the log.
type Index uint64

// Term is a Raft term.
type Term uint64

// Stamp is what the leader adds to a proposal to make it an entry.
type Stamp struct {
	Term Term
	Time logical.Time
	Seed uint64
}

// Entry is a decoded log entry.
type Entry struct {
	Stamp Stamp
	Body  Body
}

// Body is a *Batch of commands, or one of the entries that keep the time and the members.
type Body interface {
	kind() kind
	encode(*wire.Encoder)
	apply(m *Machine, index Index, stamp Stamp, own iter.Seq[*Request])
}

// Tick only moves the clock, so that deadlines pass on an idle cluster.
type Tick struct{}

// Clock relates logical time to Unix time. It is every term's first entry.
type Clock struct {
	Offset logical.Offset
	// Verified means that a majority of the voters' wall clocks agreed.
	Verified bool
}

// BatchID names a batch. It is applied at most once, however often it is logged.
type BatchID struct {
	Incarnation ticket.Incarnation
	Sequence    uint64
	// OfRenewals is set if its commands all have the flag Renews. Such batches have their own sequence.
	OfRenewals bool
}

// Batch is the writes that gathered on one node.
type Batch struct {
	ID       BatchID
	Commands []Command
}

// Command is a request, with what it needs of its connection's state.
type Command struct {
	Args []string
	DB   int
	// User is who sent it. The state machine judges it by that user's rights.
	User acl.ID
	// Address is the client's, from level 2 and for a command that may change a lock.
	Address string
	Ticket  ticket.Serial
	// Cancel asks for the command's Cancel handler in place of its Run.
	Cancel bool
}

// Bytes is about the size of the command in an entry.
func (c *Command) Bytes() int {
	size := 8 + len(c.User) + len(c.Address)
	for _, arg := range c.Args {
		size += 2 + len(arg)
	}
	return size
}

// Proposal is an encoded Body, on its way to the leader.
type Proposal []byte

// Propose encodes a body.
func Propose(body Body) Proposal {
	size := 64
	if batch, ok := body.(*Batch); ok {
		for i := range batch.Commands {
			size += batch.Commands[i].Bytes()
		}
	}
	e := wire.NewEncoder(size)
	e.Uint(uint64(body.kind()))
	body.encode(e)
	return e.Encoded()
}

// Level returns the first level at which the proposal may be logged.
func (p Proposal) Level() level.Level {
	proposed := kind(wire.NewDecoder(p).Uint())
	i := slices.IndexFunc(lastKinds[level.First:], func(last kind) bool { return proposed <= last })
	if i < 0 {
		return level.Latest + 1
	}
	return level.First + level.Level(i)
}

// Stamped returns the log entry for a proposal.
func (p Proposal) Stamped(stamp Stamp) []byte {
	e := wire.NewEncoder(32 + len(p))
	e.Uint(uint64(p.Level()))
	e.Uint(uint64(stamp.Term))
	e.Int(int64(stamp.Time))
	e.Uint(stamp.Seed)
	return bulk.Append(e.Encoded(), p)
}

func (Tick) encode(*wire.Encoder) {}

func (c Clock) encode(e *wire.Encoder) {
	e.Int(int64(c.Offset))
	e.Bool(c.Verified)
}

func (b *Batch) encode(e *wire.Encoder) {
	e.Uint(uint64(b.ID.Incarnation))
	e.Uint(b.ID.Sequence)
	e.Count(len(b.Commands))
	for i := range b.Commands {
		c := &b.Commands[i]
		e.Uint(uint64(c.DB))
		e.Uint(uint64(c.Ticket))
		e.Bool(c.Cancel)
		e.Text(string(c.User))
		e.Count(len(c.Args))
		for _, arg := range c.Args {
			e.Text(arg)
		}
	}
	if b.kind() == kindAddressed {
		for i := range b.Commands {
			e.Text(b.Commands[i].Address)
		}
	}
}

// DecodeEntry decodes a log entry. The result shares data, which must not change.
func DecodeEntry(data []byte) (Entry, error) {
	d := wire.NewDecoder(data)
	version := d.Version("the log entry", uint64(level.Latest))
	entry := Entry{Stamp: Stamp{Term: Term(d.Uint()), Time: logical.Time(d.Int()), Seed: d.Uint()}}
	switch kind(d.Below(int(lastKinds[version]) + 1)) {
	case kindClock:
		entry.Body = Clock{Offset: logical.Offset(d.Int()), Verified: d.Bool()}
	case kindHello:
		entry.Body = decodeHello(d)
	case kindSilence:
		entry.Body = Silence{Incarnation: ticket.Incarnation(d.Uint())}
	case kindRemoval:
		entry.Body = Removal{Incarnation: ticket.Incarnation(d.Uint())}
	case kindUpgrade:
		entry.Body = Upgrade{Level: level.Level(d.Uint())}
	case kindRecovered:
		entry.Body = Recovered{At: logical.Unix(d.Int())}
	case kindMemoryLimits:
		entry.Body = decodeMemoryLimits(d)
	case kindAppointment:
		entry.Body = decodeAppointment(d)
	case kindRetirement:
		entry.Body = decodeRetirement(d)
	case kindBatch:
		entry.Body = decodeBatch(d, false)
	case kindRenewals:
		entry.Body = decodeBatch(d, true)
	case kindAddressed:
		entry.Body = decodeAddressed(d)
	case kindEviction:
		entry.Body = decodeEviction(d)
	case kindFence:
		entry.Body = decodeFence(d)
	default:
		entry.Body = Tick{}
	}
	return entry, d.Close()
}

func decodeBatch(d *wire.Decoder, ofRenewals bool) *Batch {
	b := &Batch{ID: BatchID{Incarnation: ticket.Incarnation(d.Uint()), Sequence: d.Uint(), OfRenewals: ofRenewals}}
	b.Commands = make([]Command, d.Count())
	var unused []string // the commands' arguments are cut from a few large slices
	for i := range b.Commands {
		c := &b.Commands[i]
		c.DB, c.Ticket, c.Cancel, c.User = d.Below(limits.Databases), ticket.Serial(d.Uint()), d.Bool(), acl.ID(d.Text())
		argc := d.Count()
		if argc == 0 {
			d.Failf("a command has no name")
			break
		}
		if argc > len(unused) {
			unused = make([]string, argc+3*min(len(b.Commands)-i-1, 256))
		}
		c.Args, unused = unused[:argc:argc], unused[argc:]
		for j := range c.Args {
			c.Args[j] = d.Text()
		}
	}
	return b
}

func decodeAddressed(d *wire.Decoder) *Batch {
	b := decodeBatch(d, false)
	for i := range b.Commands {
		b.Commands[i].Address = d.Text()
	}
	return b
}
