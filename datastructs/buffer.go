package datastructs

import (
	"unsafe"

	"github.com/latchkey-kv/latchkey/internal/bulk"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Buffer is a string that can be changed in place, so that appending to it or
// setting one bit does not cost its whole length. Clones share the bytes until
// one of them writes.
type Buffer struct {
	ChangeMark
	data   []byte
	shared bool
}

// NewBuffer returns a Buffer with a copy of text.
func NewBuffer(text string) *Buffer { return &Buffer{data: bulk.Append(nil, text)} }

// Clone returns an independent copy, in constant time.
func (b *Buffer) Clone() *Buffer {
	b.shared = true
	return &Buffer{data: b.data, shared: true}
}

// Len returns the length in bytes.
func (b *Buffer) Len() int { return len(b.data) }

// Bytes estimates the memory that the buffer takes, from its contents alone.
func (b *Buffer) Bytes() int64 { return int64(len(b.data)) }

// View returns the contents without copying them. Unlike other strings from
// this package, it is valid only until the next call of Writable.
func (b *Buffer) View() string {
	return unsafe.String(unsafe.SliceData(b.data), len(b.data))
}

// Writable pads the contents with zeros to at least minLen bytes, and returns
// all of them for the caller to change.
func (b *Buffer) Writable(minLen int) []byte {
	b.MarkChanged()
	if b.shared {
		b.data, b.shared = bulk.Append(nil, b.data), false
	}
	if missing := minLen - len(b.data); missing > 0 {
		b.data = bulk.Extend(b.data, missing)
	}
	return b.data
}

// Encode writes the buffer.
func (b *Buffer) Encode(e *wire.Encoder) { e.Bytes(b.data) }

// DecodeBuffer reads what Encode wrote.
func DecodeBuffer(d *wire.Decoder) *Buffer { return NewBuffer(d.Text()) }
