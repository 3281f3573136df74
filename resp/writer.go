package resp

import (
	"math"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/latchkey-kv/latchkey/internal/sys/bulk"
)

// Protocol is a version of RESP.
type Protocol uint8

// The versions that a connection can choose with HELLO.
const (
	RESP2 Protocol = 2
	RESP3 Protocol = 3
)

// Writer builds replies in memory. Callers say what a value means, and the
// Writer picks the form that its protocol has for it.
//
// A nil Writer discards what it is given, so the replicas that answer nobody
// spend nothing on replies.
type Writer struct {
	Protocol Protocol
	// Meter, if set, is told before the buffer grows to hold size bytes. While the Writer
	// has a limit, it may refuse with the text of an error, and the Writer is then Full.
	Meter func(size int, isLimited bool) (refusal string)

	buf     []byte
	limit   int // the most that buf may hold, or 0 for no limit
	full    bool
	refusal string
}

// NewWriter returns an empty Writer.
func NewWriter(protocol Protocol) *Writer { return &Writer{Protocol: protocol} }

// Bytes returns what has been written. It is valid until the next write.
func (w *Writer) Bytes() []byte { return w.buf }

// Len returns the number of bytes written.
func (w *Writer) Len() int {
	if w == nil {
		return 0
	}
	return len(w.buf)
}

// Truncate takes back all but the first n bytes.
func (w *Writer) Truncate(n int) {
	if w != nil {
		w.buf, w.full, w.refusal = w.buf[:n], false, ""
	}
}

// Cap returns the size of the buffer.
func (w *Writer) Cap() int { return cap(w.buf) }

// Shrink lets go of the buffer, and keeps a copy of what it holds.
func (w *Writer) Shrink() { w.buf = bulk.Append(nil, w.buf) }

// SetLimit makes the Writer drop everything once it would hold more than n
// bytes, and returns the limit that it had. Zero means no limit.
func (w *Writer) SetLimit(n int) (previous int) {
	if w == nil {
		return 0
	}
	previous, w.limit = w.limit, n
	return previous
}

// Full reports that the limit was passed, so that what the Writer holds is not
// a whole reply. A loop whose length a client chooses stops when it sees this.
func (w *Writer) Full() bool { return w != nil && w.full }

// Fits reports whether n more bytes are within the limit. If not, the Writer
// is Full from then on.
func (w *Writer) Fits(n int) bool {
	if w == nil {
		return false
	}
	if w.limit > 0 && n > w.limit-len(w.buf) {
		w.full = true
	} else if n > cap(w.buf)-len(w.buf)-longestHeader && w.Meter != nil && !w.full {
		w.askMeter(n)
	}
	return !w.full
}

func (w *Writer) askMeter(n int) {
	if refusal := w.Meter(len(w.buf)+min(n, math.MaxInt32), w.limit > 0); refusal != "" && w.limit > 0 {
		w.full, w.refusal = true, refusal
	}
}

// Refusal returns what the Meter said, if that is why the Writer is Full.
func (w *Writer) Refusal() string { return w.refusal }

// IsRESP3 is for the replies whose shape, not just form, depends on the protocol.
func (w *Writer) IsRESP3() bool { return w != nil && w.Protocol == RESP3 }

// Raw writes bytes that are already RESP.
func (w *Writer) Raw(s string) {
	if w.Fits(len(s)) {
		w.buf = bulk.Append(w.buf, s)
	}
}

// OK writes the status OK.
func (w *Writer) OK() { w.Raw("+OK\r\n") }

// Status writes a simple string. Line breaks in it become spaces.
func (w *Writer) Status(s string) { w.line('+', s) }

// Error writes an error, whose first word is its code. Line breaks in it become
// spaces.
func (w *Writer) Error(s string) { w.line('-', s) }

// Int writes an integer.
func (w *Writer) Int(n int64) {
	if w.Fits(1) {
		w.buf = redcon.AppendInt(w.buf, n)
	}
}

// Count writes a length or a tally.
func (w *Writer) Count(n int) { w.Int(int64(n)) }

// Bool01 writes 1 or 0, in either protocol.
func (w *Writer) Bool01(b bool) {
	if b {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Bool writes a boolean, which in RESP2 is 1 or 0.
func (w *Writer) Bool(b bool) {
	if b {
		w.either(":1\r\n", "#t\r\n")
	} else {
		w.either(":0\r\n", "#f\r\n")
	}
}

// Bulk writes a string of any bytes.
func (w *Writer) Bulk(s string) {
	const framingBytes = 16
	if !w.Fits(len(s)) {
		return
	}
	if n := len(s); n < 100 && n+framingBytes <= cap(w.buf)-len(w.buf) { // this takes 40% off a long LRANGE
		b := append(w.buf, '$')
		if n >= 10 {
			b = append(b, '0'+byte(n/10))
		}
		w.buf = append(append(append(b, '0'+byte(n%10), '\r', '\n'), s...), '\r', '\n')
		return
	}
	header := strconv.AppendInt(append(bulk.Grow(w.buf, len(s)+framingBytes), '$'), int64(len(s)), 10)
	w.buf = append(bulk.Append(append(header, '\r', '\n'), s), '\r', '\n')
}

// Reserve makes room for many strings at once, and changes no reply. A buffer that grows by steps
// allocates five times its size, so this takes 40% off a long LRANGE. It calls textBytes only
// for a long reply. Neither figure may be too high, as the Meter is told of them.
func (w *Writer) Reserve(count int, textBytes func() int) {
	const many, leastFraming = 256, len("$0\r\n\r\n")
	if w == nil || count < many {
		return
	}
	n := count*leastFraming + textBytes()
	if n > cap(w.buf)-len(w.buf) && (w.limit == 0 || n <= w.limit-len(w.buf)) && w.Fits(n) {
		w.buf = bulk.Grow(w.buf, n+n/4)
	}
}

// BulkOrNull writes s if it was found, and else a null.
func (w *Writer) BulkOrNull(s string, found bool) {
	if found {
		w.Bulk(s)
	} else {
		w.Null()
	}
}

// IntOrNull writes an integer if it is known, and else a null.
func (w *Writer) IntOrNull(n int64, known bool) {
	if known {
		w.Int(n)
	} else {
		w.Null()
	}
}

// Field writes the name of a field of a map, and returns w for its value: w.Field("length").Count(n).
func (w *Writer) Field(name string) *Writer {
	w.Bulk(name)
	return w
}

// Bulks writes an array of strings.
func (w *Writer) Bulks(items []string) {
	w.Array(len(items))
	w.Reserve(len(items), func() (bytes int) {
		for _, item := range items {
			bytes += len(item)
		}
		return bytes
	})
	for _, item := range items {
		w.Bulk(item)
	}
}

// Verbatim writes text to be shown as it is. The format has three letters.
func (w *Writer) Verbatim(format, text string) {
	if !w.IsRESP3() {
		w.Bulk(text)
		return
	}
	w.header('=', len(format)+1+len(text))
	w.Raw(format + ":")
	w.Raw(text)
	w.Raw("\r\n")
}

// Double writes a number, which in RESP2 is a string.
func (w *Writer) Double(f float64) {
	if w != nil {
		w.Number(',', string(appendDouble(make([]byte, 0, longestDouble), f)))
	}
}

// Number writes the digits of a double (kind ',') or of a big number ('(').
func (w *Writer) Number(kind byte, digits string) {
	if w.IsRESP3() {
		w.line(kind, digits)
	} else {
		w.Bulk(digits)
	}
}

// Null writes the absence of a string.
func (w *Writer) Null() { w.either("$-1\r\n", "_\r\n") }

// NullArray writes the absence of an array.
func (w *Writer) NullArray() { w.either("*-1\r\n", "_\r\n") }

// Array begins n values.
func (w *Writer) Array(n int) { w.aggregate('*', n, n) }

// Map begins n pairs of a key and a value.
func (w *Writer) Map(n int) { w.aggregate('%', n, 2*n) }

// Set begins n distinct values.
func (w *Writer) Set(n int) { w.aggregate('~', n, n) }

// Push begins a message of n values that answers no request.
func (w *Writer) Push(n int) { w.aggregate('>', n, n) }

// Pairs begins n pairs that are not a map: they have an order, or repeat. RESP3
// nests them and RESP2 does not, so each one starts with a call to Pair.
func (w *Writer) Pairs(n int) { w.aggregate('*', n, 2*n) }

// Pair begins one of Pairs.
func (w *Writer) Pair() { w.either("", "*2\r\n") }

func (w *Writer) aggregate(kind byte, n, flat int) {
	const shortestValue = len("_\r\n")
	switch {
	case !w.Fits(min(n, math.MaxInt/shortestValue) * shortestValue):
	case w.Protocol == RESP3:
		w.header(kind, n)
	default:
		w.buf = redcon.AppendArray(w.buf, flat)
	}
}

func (w *Writer) either(resp2, resp3 string) {
	if w.IsRESP3() {
		w.Raw(resp3)
	} else {
		w.Raw(resp2)
	}
}

func (w *Writer) header(kind byte, n int) {
	if w.Fits(1) {
		w.buf = append(strconv.AppendInt(append(w.buf, kind), int64(n), 10), '\r', '\n')
	}
}

func (w *Writer) line(kind byte, s string) {
	if !w.Fits(len(s)) {
		return
	}
	w.buf = append(append(w.buf, kind), s...)
	text := w.buf[len(w.buf)-len(s):]
	for i, b := range text {
		if b == '\r' || b == '\n' {
			text[i] = ' '
		}
	}
	w.buf = append(w.buf, '\r', '\n')
}
