package datastructs

import (
	"cmp"
	"math"
	"strconv"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// StreamID names an entry of a Stream. No entry has the zero StreamID.
type StreamID struct{ Millis, Seq uint64 }

// MaxStreamID is the last StreamID there is.
var MaxStreamID = StreamID{math.MaxUint64, math.MaxUint64}

// Compare orders IDs.
func (id StreamID) Compare(other StreamID) int {
	return cmp.Or(cmp.Compare(id.Millis, other.Millis), cmp.Compare(id.Seq, other.Seq))
}

// Before reports whether id is less than other.
func (id StreamID) Before(other StreamID) bool { return id.Compare(other) < 0 }

// IsZero reports whether id is 0-0.
func (id StreamID) IsZero() bool { return id == StreamID{} }

// Next returns the ID after id, if there is one.
func (id StreamID) Next() (StreamID, bool) {
	id.Seq++
	if id.Seq == 0 {
		id.Millis++
	}
	return id, !id.IsZero()
}

// Previous returns the ID before id, if there is one.
func (id StreamID) Previous() (StreamID, bool) {
	id.Seq--
	if id.Seq == math.MaxUint64 {
		id.Millis--
	}
	return id, id != MaxStreamID
}

// String returns the ID as in "1700000000000-3".
func (id StreamID) String() string { return string(id.Append(make([]byte, 0, 48))) }

// Append appends what String returns.
func (id StreamID) Append(b []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(b, id.Millis, 10), '-'), id.Seq, 10)
}

func (id StreamID) encode(e *wire.Encoder) {
	e.Uint(id.Millis)
	e.Uint(id.Seq)
}

func decodeStreamID(d *wire.Decoder) StreamID { return StreamID{d.Uint(), d.Uint()} }
