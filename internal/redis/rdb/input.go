package rdb

import (
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"math"
	"slices"
	"unsafe"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

const (
	windowBytes = 64 * limits.KiB
	// longestString bounds what a File holds at a time. It is the longest that a stock Redis takes.
	longestString = 512 * limits.MiB
)

// ErrCutOff is the error for a file that ends too soon.
var ErrCutOff = errors.New("it is cut off")

var errStringTooLong = fmt.Errorf("it is damaged, or has an element of over %d MiB", longestString/limits.MiB)

// input feeds a Reader from a stream, a window at a time. A window never changes, so the
// strings that were cut from it stay valid.
type input struct {
	from io.Reader
	// size is that of the whole stream, or math.MaxInt64 if it is not known.
	size int64
	// window ends with the Reader's rest. start is its offset, and sum the checksum of all before it.
	window string
	start  int64
	sum    uint64
}

// has reports whether that many more bytes can be taken. It fails the Reader if not.
func (r *Reader) has(size uint64) bool {
	if size > uint64(len(r.rest)) && r.input != nil && r.err == nil {
		r.refill(size)
	}
	return r.require(size <= uint64(len(r.rest)))
}

// refill allocates as the bytes arrive, so a false size costs no more than the stream holds.
func (r *Reader) refill(size uint64) {
	if !r.mayHave(size) || !r.mayHold(size) {
		return
	}
	r.settle()
	next := append(make([]byte, 0, len(r.rest)+windowBytes), r.rest...)
	for len(next) < int(size) && r.err == nil {
		if len(next) == cap(next) {
			next = slices.Grow(next, min(3*len(next), int(size)-len(next)))
		}
		n, err := r.input.from.Read(next[len(next):cap(next)])
		switch next = next[:len(next)+n]; {
		case n > 0:
		case errors.Is(err, io.EOF):
			r.fail(ErrCutOff)
		case err != nil:
			r.fail(err)
		}
	}
	r.rest = view(next)
	r.input.window = r.rest
}

func (r *Reader) mayHave(size uint64) bool {
	if size > uint64(max(r.input.size-r.offset(), 0)) {
		r.fail(ErrCutOff)
	}
	return r.err == nil
}

// mayHold bounds one string of a stream. A payload has its budget for that.
func (r *Reader) mayHold(size uint64) bool {
	if r.input != nil && size > longestString {
		r.fail(errStringTooLong)
	}
	return r.err == nil
}

// settle takes what has been read out of the window, and into the checksum.
func (r *Reader) settle() {
	in := r.input
	done := unsafe.Slice(unsafe.StringData(in.window), len(in.window)-len(r.rest))
	in.sum = ^crc64.Update(in.sum^math.MaxUint64, jones, done)
	in.window, in.start = r.rest, in.start+int64(len(done))
}

func (r *Reader) offset() int64 { return r.input.start + int64(len(r.input.window)-len(r.rest)) }

// skip passes over bytes without holding them all.
func (r *Reader) skip(size uint64) {
	for size > 0 && r.mayHave(size) {
		step := min(size, max(uint64(len(r.rest)), 1))
		r.take(step)
		size -= step
	}
}
