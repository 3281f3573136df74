package resp

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/bulk"
)

const (
	// firstBufferBytes is what a connection starts with.
	firstBufferBytes = 2 * limits.KiB
	// restingBufferBytes is the most that a Parser need not give back.
	restingBufferBytes = 16 * limits.KiB
	// pipelineBufferBytes is how far the buffer grows for the sake of reading
	// many small requests at once.
	pipelineBufferBytes = 256 * limits.KiB
	longestHeader       = len("$-9223372036854775808\r")
	// shortDigits bounds the length of a short argument, to less than even a stranger may send.
	shortDigits = 3
	// keptSpans is how many arguments' positions a Parser keeps room for.
	keptSpans = 256
)

// ProtocolError is input that is not a request. Unless Skip gets past
// it, nothing after it can be understood. The text is an error reply.
type ProtocolError string

func (e ProtocolError) Error() string { return "ERR Protocol error: " + string(e) }

// ErrHTTP is a line of an HTTP request. A web page can make a browser send one
// to any port, with commands for its body.
const ErrHTTP ProtocolError = "this port speaks the Redis protocol, not HTTP"

// Bounds are the limits that depend on the connection or on settings.
type Bounds struct {
	// ArgBytes bounds one argument, and RequestBytes the sum of them.
	ArgBytes, RequestBytes int
	// Unauthenticated applies the much smaller limits for strangers.
	Unauthenticated bool
}

// Parser cuts requests out of a stream. It goes on from where it stopped, so it
// takes linear time however the bytes are spread over reads, and its memory
// follows the bytes that have arrived, never a length that they declare.
//
// The zero Parser is ready to use.
type Parser struct {
	buf    []byte
	start  int  // of the request being parsed; all that follows counts from here
	next   int  // the first byte that is not understood yet
	looked int  // how far beyond next the line is known to go on
	filled bool // whether the last read took all the room it had

	argc     int    // as declared, or 0 before the array's header
	spans    []span // the arguments that have been declared
	argBytes int
	inArg    bool // whether the bytes of the last span are still to come

	skipped remainder
}

type span struct{ from, to int32 }

const spanBytes = 8

// Fill reads once from r.
func (p *Parser) Fill(r io.Reader) error {
	p.makeRoom()
	n, err := r.Read(p.buf[len(p.buf):cap(p.buf)])
	p.buf = p.buf[:len(p.buf)+n]
	p.filled = len(p.buf) == cap(p.buf)
	if n > 0 {
		return nil // a reader repeats its error, and these bytes come first
	}
	return err
}

func (p *Parser) makeRoom() {
	switch size := p.nextSize(); {
	case size > cap(p.buf):
		p.moveTo(make([]byte, 0, size))
	case p.filled || p.Buffered() <= p.start:
		p.moveTo(p.buf[:0])
	}
}

// nextSize returns the size of the buffer for the next read. It doubles, but not far
// past the end of a large argument.
func (p *Parser) nextSize() int {
	switch size := cap(p.buf); {
	case !p.filled || (size >= pipelineBufferBytes && p.Buffered() <= size/2):
		return max(size, firstBufferBytes)
	case p.inArg && size >= pipelineBufferBytes:
		return min(max(int(p.spans[len(p.spans)-1].to)+restingBufferBytes, size+size/4), 2*size)
	default:
		return 2 * size
	}
}

// Footprint returns the memory that the Parser will hold after the next Fill.
func (p *Parser) Footprint() int { return p.nextSize() + cap(p.spans)*spanBytes }

func (p *Parser) moveTo(buf []byte) { p.buf, p.start = bulk.Append(buf, p.buf[p.start:]), 0 }

// Buffered returns how many bytes have been read but not returned as requests.
func (p *Parser) Buffered() int { return len(p.buf) - p.start }

// IsOversized reports whether Shrink would free a buffer worth freeing.
func (p *Parser) IsOversized() bool {
	return cap(p.buf) > restingBufferBytes && p.Buffered() < firstBufferBytes
}

// Shrink gives back the buffer that large requests have left behind.
func (p *Parser) Shrink() {
	if p.IsOversized() {
		p.moveTo(make([]byte, 0, firstBufferBytes))
		p.filled = false
	}
}

// Next appends the arguments of the next request to args. It appends none if
// that has not arrived in full. The arguments share one new string.
func (p *Parser) Next(args []string, bounds Bounds) ([]string, error) {
	for p.IsSkipping() {
		if ok, err := p.skip(); !ok {
			return args, err
		}
	}
	for p.argc == 0 {
		if p.Buffered() == 0 {
			return args, nil
		}
		if p.buf[p.start] == '*' {
			if ok, err := p.arrayHeader(bounds); !ok {
				return args, err
			}
		} else if words, ok, err := p.inline(); !ok || len(words) > 0 {
			return append(args, words...), err
		}
	}
	for p.inArg || len(p.spans) < p.argc {
		if p.shortArgument(bounds) {
			continue
		}
		if ok, err := p.argument(bounds); !ok {
			return args, err
		}
	}
	request := bulk.String(p.buf[p.start:][:p.next])
	for _, s := range p.spans {
		args = append(args, request[s.from:s.to])
	}
	p.endRequest()
	return args, nil
}

func (p *Parser) endRequest() {
	p.start += p.next
	p.next, p.argc, p.argBytes, p.spans = 0, 0, 0, p.spans[:0]
	if cap(p.spans) > keptSpans {
		p.spans = nil
	}
}

// line takes a line, if it has ended, and returns it without its line feed.
func (p *Parser) line(tooLong ProtocolError) (line []byte, ok bool, err error) {
	rest := p.buf[p.start+p.next:]
	rest = rest[:min(len(rest), limits.InlineBytes+1)]
	i := bytes.IndexByte(rest[p.looked:], '\n')
	if i < 0 {
		if p.looked = len(rest); p.looked > limits.InlineBytes {
			return nil, false, tooLong
		}
		return nil, false, nil
	}
	line = rest[:p.looked+i]
	p.next, p.looked = p.next+len(line)+1, 0
	return line, true, nil
}

// length reads the number in a header such as "$5\r".
func length(header []byte) (int64, bool) {
	if len(header) < len("$0\r") || len(header) > longestHeader || header[len(header)-1] != '\r' {
		return 0, false
	}
	digits := header[1 : len(header)-1]
	if len(digits) > 9 || digits[0] < '1' {
		return ParseInt(string(digits))
	}
	var n int64
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = 10*n + int64(digit-'0')
	}
	return n, true
}

func (p *Parser) arrayHeader(bounds Bounds) (ok bool, err error) {
	header, ok, err := p.line("too big mbulk count string")
	if !ok {
		return false, err
	}
	switch argc, valid := length(header); {
	case !valid:
		return false, ProtocolError("invalid multibulk length")
	case argc > limits.RequestArgs:
		return false, pastLimit("invalid multibulk length", limits.RequestArgs, "arguments")
	case argc > limits.UnauthenticatedArgs && bounds.Unauthenticated:
		return false, ProtocolError("unauthenticated multibulk length")
	case argc <= 0:
		p.endRequest()
	default:
		p.argc = int(argc)
	}
	return true, nil
}

// shortArgument takes the next argument if it is of the usual kind: short, allowed and all there.
// It leaves any other to argument. That takes over a quarter off the time to parse a SET.
func (p *Parser) shortArgument(bounds Bounds) (ok bool) {
	rest := p.buf[p.start+p.next:]
	if p.inArg || len(rest) < len("$1\r\nx\r\n") || rest[0] != '$' || rest[1] == '0' {
		return false
	}
	size, at := 0, 1
	for ; at <= shortDigits && '0' <= rest[at] && rest[at] <= '9'; at++ {
		size = 10*size + int(rest[at]-'0')
	}
	from, to := at+len("\r\n"), at+len("\r\n")+size
	if size == 0 || size > min(bounds.ArgBytes, bounds.RequestBytes-p.argBytes) || !endsLine(rest, at) || !endsLine(rest, to) {
		return false
	}
	p.spans = append(p.spans, span{int32(p.next + from), int32(p.next + to)})
	p.next, p.looked, p.argBytes = p.next+to+len("\r\n"), 0, p.argBytes+size
	return true
}

func endsLine(b []byte, at int) bool { return at+1 < len(b) && b[at] == '\r' && b[at+1] == '\n' }

func (p *Parser) argument(bounds Bounds) (ok bool, err error) {
	if !p.inArg {
		if ok, err := p.argumentHeader(bounds); !ok {
			return false, err
		}
	}
	end := int(p.spans[len(p.spans)-1].to)
	if p.Buffered() < end+len("\r\n") {
		return false, nil
	}
	if string(p.buf[p.start+end:][:2]) != "\r\n" {
		return false, ProtocolError("invalid bulk length: the argument does not end there")
	}
	p.next, p.inArg = end+len("\r\n"), false
	return true, nil
}

func (p *Parser) argumentHeader(bounds Bounds) (ok bool, err error) {
	if rest := p.buf[p.start+p.next:]; len(rest) > 0 && rest[0] != '$' {
		return false, ProtocolError("expected '$', got '" + string(rest[:1]) + "'")
	}
	header, ok, err := p.line("too big bulk count string")
	if !ok {
		return false, err
	}
	size, valid := length(header)
	switch {
	case !valid || size < 0:
		return false, ProtocolError("invalid bulk length")
	case size > int64(bounds.ArgBytes):
		return false, pastLimit("invalid bulk length", bounds.ArgBytes, "bytes in an argument")
	case size > limits.UnauthenticatedArgBytes && bounds.Unauthenticated:
		return false, ProtocolError("unauthenticated bulk length")
	case p.argBytes+int(size) > bounds.RequestBytes:
		return false, pastLimit("invalid bulk length", bounds.RequestBytes, "bytes in a request")
	}
	p.spans = append(p.spans, span{int32(p.next), int32(p.next) + int32(size)})
	p.argBytes, p.inArg = p.argBytes+int(size), true
	return true, nil
}

func pastLimit(what string, limit int, unit string) ProtocolError {
	return ProtocolError(fmt.Sprintf("%s: the limit is %d %s", what, limit, unit))
}

func (p *Parser) inline() (words []string, ok bool, err error) {
	line, ok, err := p.line("too big inline request")
	if !ok {
		return nil, false, err
	}
	if words, ok = SplitInline(string(line)); !ok {
		return nil, false, ProtocolError("unbalanced quotes in request")
	}
	if isHTTP(words) {
		return nil, false, ErrHTTP
	}
	p.endRequest()
	return words, true, nil
}

var httpMethods = []string{"GET", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS", "CONNECT", "TRACE", "PRI"}

func isHTTP(words []string) bool {
	if len(words) == 3 && strings.HasPrefix(words[2], "HTTP/") && slices.Contains(httpMethods, words[0]) {
		return true
	}
	return len(words) > 0 && (strings.EqualFold(words[0], "POST") || strings.EqualFold(words[0], "Host:"))
}
