package resp

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

var wide = Bounds{ArgBytes: limits.StringBytes, RequestBytes: limits.RequestBytes}

// trickle gives at most step bytes to each read.
type trickle struct {
	rest string
	step int
}

func (t *trickle) Read(p []byte) (int, error) {
	if t.rest == "" {
		return 0, io.EOF
	}
	n := copy(p[:min(len(p), t.step)], t.rest)
	t.rest = t.rest[n:]
	return n, nil
}

func parseAll(p *Parser, input string, step int, bounds Bounds) (requests [][]string, err error) {
	for r := (&trickle{input, step}); ; {
		args, err := p.Next(nil, bounds)
		switch {
		case err != nil:
			return requests, err
		case len(args) > 0:
			requests = append(requests, args)
		case p.Fill(r) != nil:
			return requests, nil
		default:
			p.Shrink()
		}
	}
}

func TestParserReadsWhatWasWritten(t *testing.T) {
	arg := rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(string(rapid.SliceOfN(rapid.Byte(), 0, 8).Draw(t, "bytes")), rapid.SampledFrom([]int{1, 1, 700, 9000}).Draw(t, "times"))
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.SliceOfN(arg, 1, 4), 1, 8).Draw(t, "requests")
		w := NewWriter(RESP2)
		for _, args := range want {
			w.Bulks(args)
		}
		got, err := parseAll(new(Parser), string(w.Bytes()), rapid.IntRange(1, 1<<20).Draw(t, "step"), wide)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %d requests of %d, and error %v", len(got), len(want), err)
		}
	})
}

func TestParserSkipsEmptyRequestsAndReadsInlineOnes(t *testing.T) {
	got, err := parseAll(new(Parser), "*0\r\n*-1\r\n\r\n  set k \"a b\"\nSET k HTTP/1.1\r\n*1\r\n$0\r\n\r\n", 1, wide)
	if want := [][]string{{"set", "k", "a b"}, {"SET", "k", "HTTP/1.1"}, {""}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestParserErrors(t *testing.T) {
	long := strings.Repeat("1", limits.InlineBytes+1)
	stranger, small := wide, Bounds{ArgBytes: 3, RequestBytes: 5}
	stranger.Unauthenticated = true
	for _, c := range []struct {
		input  string
		bounds Bounds
		want   string
	}{
		{"*x\r\n", wide, "invalid multibulk length"},
		{"*1\n", wide, "invalid multibulk length"},
		{"*2000000000\r\n", wide, "invalid multibulk length: the limit is 1048576 arguments"},
		{"*" + long, wide, "too big mbulk count string"},
		{"*1\r\n$" + long, wide, "too big bulk count string"},
		{"*1\r\nfoo\r\n", wide, "expected '$', got 'f'"},
		{"*1\r\n$-1\r\n", wide, "invalid bulk length"},
		{"*1\r\n$01\r\n", wide, "invalid bulk length"},
		{"*1\r\n$9223372036854775807\r\n", wide, "invalid bulk length: the limit is 67108864 bytes in an argument"},
		{"*2\r\n$3\r\nabc\r\n$3\r\n", small, "invalid bulk length: the limit is 5 bytes in a request"},
		{"*1\r\n$1\r\nabc\r\n", wide, "invalid bulk length: the argument does not end there"},
		{"*11\r\n", stranger, "unauthenticated multibulk length"},
		{"*1\r\n$16385\r\n", stranger, "unauthenticated bulk length"},
		{long, wide, "too big inline request"},
		{"get \"k\r\n", wide, "unbalanced quotes in request"},
		{"GET / HTTP/1.1\r\n", wide, string(ErrHTTP)},
		{"POST /\r\n", wide, string(ErrHTTP)},
		{"host: x\r\n", wide, string(ErrHTTP)},
	} {
		for _, step := range []int{1, 1 << 20} {
			if _, err := parseAll(new(Parser), c.input, step, c.bounds); !errors.Is(err, ProtocolError(c.want)) {
				t.Errorf("%.40q: got %v, want %s", c.input, err, c.want)
			}
		}
	}
}

func TestParserMemoryFollowsArrivedBytes(t *testing.T) {
	var p Parser
	if _, err := parseAll(&p, "*1048576\r\n$67108864\r\nabc", 1, wide); err != nil || cap(p.buf) > firstBufferBytes || cap(p.spans) > 8 {
		t.Fatalf("a buffer of %d bytes and %d spans, and error %v", cap(p.buf), cap(p.spans), err)
	}
}

// Were parsing to start again with each byte, this would take hours.
func TestParserTakesALargeRequestAByteAtATime(t *testing.T) {
	const argc = 200_000
	var p Parser
	got, err := parseAll(&p, "*200000\r\n"+strings.Repeat("$1\r\nx\r\n", argc), 1, wide)
	if err != nil || len(got) != 1 || len(got[0]) != argc {
		t.Fatalf("got %d requests, and error %v", len(got), err)
	}
	if p.Shrink(); cap(p.buf) > restingBufferBytes {
		t.Fatalf("a buffer of %d bytes is left", cap(p.buf))
	}
}

func FuzzParser(f *testing.F) {
	f.Add("*2\r\n$3\r\nGET\r\n$1\r\nk\r\nset k 'v'\r\n*0\r\n*1\r\n$-1\r\n", uint8(2))
	f.Add("*1\r\n$9223372036854775807\r\n", uint8(0))
	f.Fuzz(func(t *testing.T, input string, step uint8) {
		want, wantErr := parseAll(new(Parser), input, len(input)+1, wide)
		got, err := parseAll(new(Parser), input, int(step)+1, wide)
		if !errors.Is(err, wantErr) || !reflect.DeepEqual(got, want) {
			t.Fatalf("in pieces: %q, %v; at once: %q, %v", got, err, want, wantErr)
		}
	})
}

// Bytes that come one at a time never take the path for short arguments.
func TestShortArgumentsAreReadAsAnyOthers(t *testing.T) {
	arg := rapid.Map(rapid.SampledFrom([]int{0, 1, 9, 10, 99, 100, 999, 1000}), func(n int) string { return strings.Repeat("1", n) })
	rapid.Check(t, func(t *rapid.T) {
		w := NewWriter(RESP2)
		for _, args := range rapid.SliceOfN(rapid.SliceOfN(arg, 1, 4), 1, 3).Draw(t, "requests") {
			w.Bulks(args)
		}
		input := w.Bytes()
		for i := range input {
			if input[i] != '1' && rapid.IntRange(0, 60).Draw(t, "damage") == 60 {
				input[i] = rapid.SampledFrom([]byte("$*-+0 9:/\r\n")).Draw(t, "byte")
			}
		}
		limit := rapid.SampledFrom([]int{9, 10, 100, 999, 1 << 20})
		bounds := Bounds{ArgBytes: limit.Draw(t, "argument"), RequestBytes: limit.Draw(t, "request"), Unauthenticated: rapid.Bool().Draw(t, "stranger")}
		want, wantErr := parseAll(new(Parser), string(input), 1, bounds)
		got, err := parseAll(new(Parser), string(input), rapid.IntRange(2, 5000).Draw(t, "step"), bounds)
		if !errors.Is(err, wantErr) || !reflect.DeepEqual(got, want) {
			t.Fatalf("in large pieces: %q, %v; byte by byte: %q, %v", got, err, want, wantErr)
		}
	})
}

func BenchmarkParser(b *testing.B) {
	w := NewWriter(RESP2)
	for range 16 {
		w.Bulks([]string{"SET", "key:000000012345", strings.Repeat("x", 64)})
	}
	var p Parser
	var args []string
	for input := bytes.NewReader(nil); b.Loop(); {
		input.Reset(w.Bytes())
		for p.Fill(input) == nil {
			for args, _ = p.Next(args[:0], wide); len(args) > 0; {
				args, _ = p.Next(args[:0], wide)
			}
		}
	}
}
