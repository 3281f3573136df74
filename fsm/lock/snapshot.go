package lock

import (
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Snapshot is a Table frozen in time. It may be encoded while writes go on.
type Snapshot struct {
	lastToken           Token
	lastArrival         uint64
	turns, calls, keyed *datastructs.Tree[*Claim]
	holds               *datastructs.Tree[hold]
}

// Snapshot freezes the table in constant time. It counts as a write.
func (t *Table) Snapshot() *Snapshot {
	return &Snapshot{t.lastToken, t.lastArrival, t.turns.Clone(), t.calls.Clone(), t.keyedDeadlines.Clone(), t.holds.Clone()}
}

// LastToken returns the highest token that may have been granted.
func (s *Snapshot) LastToken() Token { return s.lastToken }

// Encode writes the snapshot. Equal tables give equal bytes:
//
//	the last token, the last arrival
//	for each grant, by name and token: true, terms, name, token, count, hold ids
//	false
//	a count, and for each waiting call: terms, arrival, hold id, ttl, count, names
//
// where the terms are: owner, note, mode, since, deadline, caller.
func (s *Snapshot) Encode(e *wire.Encoder) {
	e.Int(int64(s.lastToken))
	e.Uint(s.lastArrival)
	for c := range s.turns.All() {
		if c.IsWaiting() {
			continue
		}
		e.Bool(true)
		c.encodeTerms(e)
		e.Text(c.Name)
		e.Int(int64(c.Token))
		e.Count(c.Holds)
		for h := range holdsOf(s.holds, c) {
			e.Text(h.id)
		}
	}
	e.Bool(false)
	e.Count(s.calls.Len())
	for c := range s.calls.All() {
		c.encodeTerms(e)
		e.Uint(c.wait.arrival)
		e.Text(c.wait.hold)
		e.Int(c.wait.ttlMillis)
		e.Count(len(c.wait.names))
		for _, name := range c.wait.names {
			e.Text(name)
		}
	}
}

// Decode builds a Table from what Snapshot.Encode wrote.
func Decode(d *wire.Decoder, seed datastructs.Seed, observer Observer) *Table {
	t := New(seed, observer)
	t.lastToken, t.lastArrival = Token(d.Int()), d.Uint()
	for d.Bool() {
		c := decodeTerms(d)
		c.Name, c.Token = d.Text(), Token(d.Int())
		t.add(&c)
		for range d.Items() {
			t.addHold(hold{c.Token, c.Name, strings.Clone(d.Text())})
			c.Holds++
		}
	}
	for range d.Items() {
		c := decodeTerms(d)
		c.wait = &wait{arrival: d.Uint(), hold: strings.Clone(d.Text()), ttlMillis: d.Int()}
		for range d.Items() {
			c.wait.names = append(c.wait.names, strings.Clone(d.Text()))
		}
		t.enqueue(c)
	}
	return t
}

// EncodeDetails writes what level 2 has added to the claims:
//
//	a count, and for each grant with keys: name, token
//	for each waiting call, in the order of Encode: user, address
func (s *Snapshot) EncodeDetails(e *wire.Encoder) {
	e.Count(s.keyed.Len())
	for c := range s.keyed.All() {
		e.Text(c.Name)
		e.Int(int64(c.Token))
	}
	for c := range s.calls.All() {
		e.Text(c.wait.origin.User)
		e.Text(c.wait.origin.Address)
	}
}

// DecodeDetails reads what EncodeDetails wrote, into the Table that Decode has built.
func (t *Table) DecodeDetails(d *wire.Decoder) {
	for range d.Items() {
		if grant := t.grantOf(d.Text(), Token(d.Int())); grant != nil {
			t.markKeyed(grant)
		} else {
			d.Failf("keys are attached to a grant that is not there")
		}
	}
	for c := range t.calls.All() {
		c.wait.origin = Origin{User: strings.Clone(d.Text()), Address: strings.Clone(d.Text())}
		t.bytes += int64(len(c.wait.names) * c.wait.origin.bytes())
	}
}

func (c *Claim) encodeTerms(e *wire.Encoder) {
	e.Text(c.Owner)
	e.Text(c.Note)
	e.Int(int64(c.Mode))
	e.Int(int64(c.Since))
	e.Int(int64(c.Deadline))
	c.caller.Encode(e)
}

func decodeTerms(d *wire.Decoder) Claim {
	return Claim{
		Owner:    strings.Clone(d.Text()),
		Note:     strings.Clone(d.Text()),
		Mode:     Mode(d.Int()),
		Since:    logical.Time(d.Int()),
		Deadline: logical.Time(d.Int()),
		caller:   ticket.Decode(d),
	}
}
