package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
)

// maxStreamFrameBytes is far above the longest value that any stream holds.
const maxStreamFrameBytes = 1 << 30

var (
	errTruncated = errors.New("the data ends early")
	errTrailing  = errors.New("there is data after the end")
)

// Decoder reads what an Encoder wrote. After the first error every method
// returns a zero value, so a caller reads all it expects and checks once.
//
// Strings and slices from a Decoder share its input. Copy those that are kept.
type Decoder struct {
	rest   []byte
	stream io.Reader
	err    error

	// frame is the stream's latest, and frames is how many it has had.
	frame  []byte
	frames int
	// spare is an earlier frame that nothing refers to any more.
	spare []byte
}

// NewDecoder reads data, which must not change afterwards.
func NewDecoder(data []byte) *Decoder { return &Decoder{rest: data} }

// NewStreamDecoder reads a stream, checking each frame before any of it is used.
func NewStreamDecoder(r io.Reader) *Decoder { return &Decoder{stream: r} }

// Uint reads an unsigned integer.
func (d *Decoder) Uint() uint64 {
	d.beginValue()
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.fail(errTruncated)
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// Below reads an unsigned integer that must be less than bound.
func (d *Decoder) Below(bound int) int {
	n := d.Uint()
	if n >= uint64(bound) {
		d.Failf("%d is out of range: it must be below %d", n, bound)
		return 0
	}
	return int(n)
}

// Int reads a signed integer.
func (d *Decoder) Int() int64 {
	zigzag := d.Uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Items reads a count and yields that many times, or until there is an error.
// Each turn must read something: then a false count costs no time or memory.
func (d *Decoder) Items() iter.Seq[int] {
	return func(yield func(int) bool) {
		count := d.Below(math.MaxInt)
		for i := 0; i < count && d.err == nil; i++ {
			if !yield(i) {
				return
			}
		}
	}
}

// TransientItems is Items for a loop that is done with each turn's strings and slices
// by the end of that turn. Their memory is then used again, so a long stream leaves no garbage.
func (d *Decoder) TransientItems() iter.Seq[int] {
	return func(yield func(int) bool) {
		shared := d.frames // it has what was read before the loop, which may still be in use
		for i := range d.Items() {
			frame, number := d.frame, d.frames
			if !yield(i) {
				return
			}
			if number != shared && number != d.frames {
				d.spare = frame
			}
		}
	}
}

// Count reads a count that is safe to allocate for: each item takes a byte, so
// it cannot be more than the bytes that are left. It is not for streams.
func (d *Decoder) Count() int { return d.Below(len(d.rest) + 1) }

// Bool reads a truth value.
func (d *Decoder) Bool() bool { return d.Below(2) == 1 }

// Float reads a number.
func (d *Decoder) Float() float64 {
	d.beginValue()
	if b := d.take(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// Text reads a string.
func (d *Decoder) Text() string { return view(d.Bytes()) }

// Bytes reads a string as a slice, which must not be changed.
func (d *Decoder) Bytes() []byte { return d.take(d.Uint()) }

// Failf records that the data, though well formed, makes no sense.
func (d *Decoder) Failf(format string, args ...any) { d.fail(fmt.Errorf(format, args...)) }

// Err returns the first error so far.
func (d *Decoder) Err() error { return d.err }

// Close returns the first error, or an error if anything is left unread.
func (d *Decoder) Close() error {
	d.beginValue() // a stream's last frame, which is empty
	if len(d.rest) > 0 {
		d.fail(errTrailing)
	}
	return d.err
}

func (d *Decoder) beginValue() {
	if len(d.rest) == 0 {
		d.nextFrame()
	}
}

func (d *Decoder) nextFrame() {
	if d.stream == nil || d.err != nil {
		return
	}
	d.frame, d.err = readFrameInto(d.spare, d.stream, maxStreamFrameBytes)
	d.rest, d.spare = d.frame, nil
	d.frames++
	if errors.Is(d.err, io.EOF) || errors.Is(d.err, io.ErrUnexpectedEOF) {
		d.err = errTruncated
	}
}

func (d *Decoder) take(size uint64) []byte {
	if size > uint64(len(d.rest)) {
		d.fail(errTruncated)
		return nil
	}
	taken := d.rest[:size:size]
	d.rest = d.rest[size:]
	return taken
}

func (d *Decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.rest = nil
}
