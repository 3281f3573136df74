package shard

import (
	"strings"

	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Encode writes a State, which may be nil:
//
//	whether there is one, its ID, the Map
//	the order: target, epoch, count, ranges; the failure
//	the count of moves, whether one is outgoing, and if so: run, count, pieces
//	a count, and for each arrival: source, move, decision, reason, count, pieces
func (s *State) Encode(e *wire.Encoder) {
	if e.Bool(s != nil); s == nil {
		return
	}
	e.Text(string(s.Self))
	s.Map.encode(e)
	e.Text(string(s.Order.To))
	e.Uint(s.Order.Epoch)
	encodeEach(e, s.Order.Slots, encodeRange)
	e.Text(s.Failure)
	e.Uint(s.Moves)
	if e.Bool(s.Outgoing != nil); s.Outgoing != nil {
		encodeRun(e, s.Outgoing.Run)
		encodeEach(e, Pieces(s.Outgoing.Parcel), (*wire.Encoder).Text)
	}
	encodeEach(e, s.Arrivals, func(e *wire.Encoder, a Arrival) {
		e.Text(string(a.From))
		e.Uint(a.Move)
		e.Uint(uint64(a.Decision))
		e.Text(a.Reason)
		encodeEach(e, a.Pieces, (*wire.Encoder).Text)
	})
}

// Decode reads what State.Encode wrote.
func Decode(d *wire.Decoder) *State {
	if !d.Bool() {
		return nil
	}
	s := &State{Self: ID(text(d)), Map: decodeMap(d)}
	s.Order = Order{To: ID(text(d)), Epoch: d.Uint(), Slots: decodeEach(d, decodeRange)}
	s.Failure, s.Moves = text(d), d.Uint()
	if d.Bool() {
		s.Outgoing = &Outgoing{decodeRun(d), strings.Join(decodeEach(d, text), "")}
	}
	s.Arrivals = decodeEach(d, func(d *wire.Decoder) Arrival {
		return Arrival{From: ID(text(d)), Move: d.Uint(), Decision: Decision(d.Below(int(decisions))), Reason: text(d), Pieces: decodeEach(d, text)}
	})
	return s
}

// Pieces cuts a parcel into parts that are each small enough for an entry of the log.
func Pieces(parcel string) (pieces []string) {
	const pieceBytes = 256 << 10
	for ; len(parcel) > pieceBytes; parcel = parcel[pieceBytes:] {
		pieces = append(pieces, parcel[:pieceBytes])
	}
	return append(pieces, parcel)
}

// Marshal returns a Map as it travels between shards:
//
//	the deployment
//	a count, and for each shard: ID, version, has left, count, members
//	a count, and for each run: first slot, how many more, owner, epoch
//
// where a member is: node, ID, address, peer address, is down.
func (m *Map) Marshal() string {
	var e wire.Encoder
	m.encode(&e)
	return string(e.Encoded())
}

// UnmarshalMap reads what Map.Marshal returned.
func UnmarshalMap(marshalled string) (Map, error) {
	d := wire.NewDecoder([]byte(marshalled))
	m := decodeMap(d)
	return m, d.Close()
}

// MarshalMembers returns members as a Map has them.
func MarshalMembers(members []Member) string {
	var e wire.Encoder
	encodeEach(&e, members, encodeMember)
	return string(e.Encoded())
}

// UnmarshalMembers reads what MarshalMembers returned.
func UnmarshalMembers(marshalled string) ([]Member, error) {
	d := wire.NewDecoder([]byte(marshalled))
	members := decodeEach(d, decodeMember)
	return members, d.Close()
}

func (m *Map) encode(e *wire.Encoder) {
	e.Text(m.Deployment)
	encodeEach(e, m.Shards, func(e *wire.Encoder, s Shard) {
		e.Text(string(s.ID))
		e.Uint(s.Version)
		e.Bool(s.HasLeft)
		encodeEach(e, s.Members, encodeMember)
	})
	encodeEach(e, m.Runs, encodeRun)
}

func decodeMap(d *wire.Decoder) Map {
	m := Map{Deployment: text(d), Shards: decodeEach(d, func(d *wire.Decoder) Shard {
		return Shard{ID: ID(text(d)), Version: d.Uint(), HasLeft: d.Bool(), Members: decodeEach(d, decodeMember)}
	})}
	for i := 1; i < len(m.Shards); i++ {
		if m.Shards[i-1].ID >= m.Shards[i].ID {
			d.Failf("the shards are out of order")
		}
	}
	m.Runs = decodeEach(d, decodeRun)
	next := slot.Slot(0)
	for _, run := range m.Runs {
		if run.First != next {
			d.Failf("the map's slots are out of order")
		}
		next = run.Last + 1
	}
	if next != slot.Count {
		d.Failf("the map does not have each slot once")
	}
	return m
}

func encodeMember(e *wire.Encoder, m Member) {
	for _, field := range [...]string{m.Node, m.ID, m.Address, m.PeerAddress} {
		e.Text(field)
	}
	e.Bool(m.IsDown)
}

func decodeMember(d *wire.Decoder) Member {
	return Member{Node: text(d), ID: text(d), Address: text(d), PeerAddress: text(d), IsDown: d.Bool()}
}

func encodeRun(e *wire.Encoder, r Run) {
	encodeRange(e, r.Range)
	e.Text(string(r.Owner))
	e.Uint(r.Epoch)
}

func decodeRun(d *wire.Decoder) Run { return Run{decodeRange(d), ID(text(d)), d.Uint()} }

func encodeRange(e *wire.Encoder, r slot.Range) {
	e.Count(int(r.First))
	e.Count(r.Len() - 1)
}

func decodeRange(d *wire.Decoder) slot.Range {
	first := d.Below(slot.Count)
	return slot.Range{First: slot.Slot(first), Last: slot.Slot(first + d.Below(slot.Count-first))}
}

func text(d *wire.Decoder) string { return strings.Clone(d.Text()) }

func encodeEach[T any](e *wire.Encoder, items []T, encode func(*wire.Encoder, T)) {
	e.Count(len(items))
	for _, item := range items {
		encode(e, item)
	}
}

func decodeEach[T any](d *wire.Decoder, decode func(*wire.Decoder) T) (items []T) {
	for range d.Items() {
		items = append(items, decode(d))
	}
	return items
}
