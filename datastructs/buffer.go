package datastructs

import (
	"unsafe"

	"github.com/latchkey-kv/latchkey/internal/sys/bulk"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Buffer is a string that can be changed in place, so that appending to it or
// setting one bit does not cost its whole length. Clones share the bytes until
// one of them writes.
type Buffer struct {
	ChangeMark
	data    []byte
	shared  bool
	journal *Journal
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

// Record has later changes noted in a journal, or with nil in none.
func (b *Buffer) Record(j *Journal) { b.journal = j }

// Writable pads the contents with zeros to at least the length to, and returns the
// bytes from one offset up to that one for the caller to change.
func (b *Buffer) Writable(from, to int) []byte {
	b.MarkChanged()
	if b.journal != nil {
		length := len(b.data)
		start := min(from, length)
		b.journal.add(b, start, length, bulk.String(b.data[start:min(to, length)]))
	}
	return b.span(from, to)
}

// revert gives the buffer back its length, and some text at an offset.
func (b *Buffer) revert(u *undo) {
	b.data = b.data[:u.length]
	copy(b.span(u.at, u.at+len(u.text)), u.text)
}

func (b *Buffer) span(from, to int) []byte {
	if b.shared {
		b.data, b.shared = bulk.Append(nil, b.data), false
	}
	if missing := to - len(b.data); missing > 0 {
		b.data = bulk.Extend(b.data, missing)
	}
	return b.data[from:to]
}

// Encode writes the buffer.
func (b *Buffer) Encode(e *wire.Encoder) { e.Bytes(b.data) }

// DecodeBuffer reads what Encode wrote.
func DecodeBuffer(d *wire.Decoder) *Buffer { return NewBuffer(d.Text()) }
