package wire

import (
	"encoding/binary"
	"io"
	"math"

	"github.com/latchkey-kv/latchkey/internal/sys/bulk"
)

// streamFrameBytes is the size at which a stream starts a new frame. A value is
// never split, so one long string makes a longer frame.
const streamFrameBytes = 64 << 10

// Encoder writes values in order. The zero Encoder gathers them for Encoded.
type Encoder struct {
	buf    []byte
	stream io.Writer
	err    error
}

// NewEncoder returns an Encoder with room for sizeHint bytes.
func NewEncoder(sizeHint int) *Encoder {
	return &Encoder{buf: make([]byte, 0, sizeHint)}
}

// Appender returns an Encoder that appends to buf.
func Appender(buf []byte) Encoder { return Encoder{buf: buf} }

// NewStreamEncoder returns an Encoder that writes to w, frame by frame, in
// constant memory. The caller ends the stream with Close.
func NewStreamEncoder(w io.Writer) *Encoder {
	e := NewFrame(2 * streamFrameBytes)
	e.stream = w
	return e
}

// Uint writes an unsigned integer.
func (e *Encoder) Uint(n uint64) {
	e.buf = binary.AppendUvarint(e.buf, n)
	e.endValue()
}

// Int writes a signed integer.
func (e *Encoder) Int(n int64) {
	e.buf = binary.AppendVarint(e.buf, n)
	e.endValue()
}

// Count writes how many items follow, for Decoder.Items.
func (e *Encoder) Count(n int) { e.Uint(uint64(n)) }

// Bool writes a truth value.
func (e *Encoder) Bool(b bool) {
	if b {
		e.Uint(1)
	} else {
		e.Uint(0)
	}
}

// Float writes a number, bit for bit.
func (e *Encoder) Float(f float64) {
	e.buf = binary.LittleEndian.AppendUint64(e.buf, math.Float64bits(f))
	e.endValue()
}

// Text writes a string of any bytes.
func (e *Encoder) Text(s string) {
	e.buf = bulk.Append(binary.AppendUvarint(e.buf, uint64(len(s))), s)
	e.endValue()
}

// Bytes writes b as Text would.
func (e *Encoder) Bytes(b []byte) { e.Text(view(b)) }

// Encoded returns all that was written.
func (e *Encoder) Encoded() []byte { return e.buf }

// Close ends a stream with an empty frame, and returns its first write error.
func (e *Encoder) Close() error {
	if len(e.buf) > frameHeaderBytes {
		e.flush()
	}
	e.flush()
	return e.err
}

func (e *Encoder) endValue() {
	if e.stream != nil && len(e.buf) >= streamFrameBytes {
		e.flush()
	}
}

func (e *Encoder) flush() {
	if e.err == nil {
		_, e.err = e.stream.Write(e.Frame())
	}
	e.buf = e.buf[:frameHeaderBytes]
}
