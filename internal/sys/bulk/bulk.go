// Package bulk copies large runs of bytes in pieces.
//
// Go cannot interrupt a copy, and its collector waits for every goroutine. Where
// fresh pages are slow, one copy of 64 MiB stops a node for long enough to miss
// its heartbeats.
package bulk

import (
	"runtime"
	"slices"
	"unsafe"
)

const pieceBytes = 1 << 20

// Append is the built-in append.
func Append[T ~string | ~[]byte](to []byte, from T) []byte {
	to = Grow(to, len(from))
	for ; len(from) > pieceBytes; from = from[pieceBytes:] {
		to = append(to, from[:pieceBytes]...)
		runtime.Gosched()
	}
	return append(to, from...)
}

// Grow is slices.Grow.
func Grow(b []byte, n int) []byte {
	if needsLargeMove(b, n) {
		return Append(make([]byte, 0, len(b)+max(n, len(b)/4)), b)
	}
	return slices.Grow(b, n)
}

// Extend lengthens b by n zeros.
func Extend(b []byte, n int) []byte {
	if needsLargeMove(b, n) {
		return Grow(b, n)[:len(b)+n] // fresh memory is zero
	}
	return append(b, make([]byte, n)...)
}

func needsLargeMove(b []byte, n int) bool { return len(b)+n > max(cap(b), pieceBytes) }

// String is the conversion to a string.
func String(b []byte) string {
	if len(b) <= pieceBytes {
		return string(b)
	}
	return unsafe.String(unsafe.SliceData(Append(nil, b)), len(b))
}
