package lua

import "unsafe"

const leastBufferBytes = 16

// Buffer builds a string, and charges for its memory before it takes it.
type Buffer struct {
	state *State
	bytes []byte
}

// Buffer returns an empty Buffer.
func (s *State) Buffer() Buffer { return Buffer{state: s} }

// Grow makes room for n more bytes.
func (b *Buffer) Grow(n int) {
	if n > cap(b.bytes)-len(b.bytes) {
		b.move(n)
	}
}

// move takes the bytes to where there is room for n more.
func (b *Buffer) move(n int) {
	// The size is chosen here, since append's choice differs between releases of Go.
	size := max(len(b.bytes)+n, 2*cap(b.bytes), leastBufferBytes)
	b.state.Alloc(size)
	old := b.bytes
	b.bytes = make([]byte, 0, size)
	if len(old) > 0 {
		b.bytes = appendInPieces(b.bytes, old)
	}
}

// Add appends a string.
func (b *Buffer) Add(text string) {
	b.Grow(len(text))
	if len(text) <= pieceItems {
		b.bytes = append(b.bytes, text...)
	} else {
		b.bytes = appendInPieces(b.bytes, unsafe.Slice(unsafe.StringData(text), len(text)))
	}
}

// AddBytes appends bytes.
func (b *Buffer) AddBytes(bytes ...byte) {
	b.Grow(len(bytes))
	b.bytes = append(b.bytes, bytes...)
}

// Len returns the number of bytes added.
func (b *Buffer) Len() int { return len(b.bytes) }

// Value returns the string so far. Later additions do not change it.
func (b *Buffer) Value() Value {
	return String(unsafe.String(unsafe.SliceData(b.bytes), len(b.bytes)))
}

const pieceItems = 16 << 10

// appendInPieces is append into room that is there already. Go cannot interrupt a
// copy, and a collection that waits for one of 100 MiB stops the whole process,
// heartbeats and all.
func appendInPieces[T byte | Value](to, from []T) []T {
	for ; len(from) > pieceItems; from = from[pieceItems:] {
		to = appendPiece(to, from[:pieceItems])
	}
	return append(to, from...)
}

// appendPiece is a real call, since that is where a goroutine can be interrupted.
//
//go:noinline
func appendPiece[T byte | Value](to, from []T) []T { return append(to, from...) }
