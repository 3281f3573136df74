// Package ticket names what the state machine holds on behalf of a connection:
// a place in a lock's queue, or a set of watched keys.
package ticket

import "github.com/latchkey-kv/latchkey/internal/wire"

// Incarnation names one run of one node. It is the index of the log entry in
// which that run announced itself, so it never repeats, even after the node's
// disk is restored from an image.
type Incarnation uint64

// Serial tells apart the tickets of one incarnation. Zero is no ticket.
type Serial uint64

// ID is a ticket's name in the whole cluster.
type ID struct {
	Incarnation Incarnation
	Serial      Serial
}

// Encode writes id.
func (id ID) Encode(e *wire.Encoder) {
	e.Uint(uint64(id.Incarnation))
	e.Uint(uint64(id.Serial))
}

// Decode reads what Encode wrote.
func Decode(d *wire.Decoder) ID {
	return ID{Incarnation: Incarnation(d.Uint()), Serial: Serial(d.Uint())}
}

// Key returns id as a key for a table.
func (id ID) Key() string {
	var e wire.Encoder
	id.Encode(&e)
	return string(e.Encoded())
}
