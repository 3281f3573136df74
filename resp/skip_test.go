package resp

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// parseSkipping returns the first word of each request, and "refused" for each that is
// skipped. It ends with "malformed" if a skip fails.
func parseSkipping(r io.Reader) (words []string) {
	var p Parser
	for {
		switch args, err := p.Next(nil, Bounds{ArgBytes: 8, RequestBytes: 16}); {
		case err != nil && p.IsSkipping():
			return append(words, "malformed")
		case err != nil:
			words = append(words, "refused")
			p.Skip()
		case len(args) > 0:
			words = append(words, args[0])
		case p.Fill(r) != nil:
			return words
		}
	}
}

var skipCases = map[string]string{
	"A\r\n*3\r\n$1\r\nB\r\n$9\r\nC\r\nD\r\nE\r\n\r\n$0\r\n\r\nF\r\n":             "A refused F",
	"*3\r\n$8\r\n12345678\r\n$8\r\n12345678\r\n$1\r\nx\r\n*1\r\n$1\r\nA\r\n":     "refused A",
	"*1\r\n$9\r\n123456789\r\n*1\r\n$9\r\n123456789\r\nA\r\n":                    "refused refused A",
	"*1\r\n$99999\r\n" + strings.Repeat("PING\r\n", 16666) + "xyz\r\n" + "A\r\n": "refused A",
	"*1\r\n$9223372036854775807\r\nA\r\n":                                        "refused",
	"*1\r\n$9\r\n1234567890\r\nA\r\n":                                            "refused malformed",
	"*2\r\n$9\r\n123456789\r\nA\r\n":                                             "refused malformed",
	"*1\r\n$-1\r\nA\r\n":                                                         "refused malformed",
	"*x\r\nA\r\n":                                                                "refused malformed",
	"\"open\r\nA\r\n":                                                            "refused malformed",
}

func TestOnlyAWellFormedRequestIsSkipped(t *testing.T) {
	for input, want := range skipCases {
		if got := strings.Join(parseSkipping(strings.NewReader(input)), " "); got != want {
			t.Errorf("%.60q gives %q, want %q", input, got, want)
		}
	}
}

func FuzzSkippingIsTheSameHoweverInputArrives(f *testing.F) {
	for input := range skipCases {
		f.Add([]byte(input))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		whole, inPieces := parseSkipping(bytes.NewReader(input)), parseSkipping(iotest.OneByteReader(bytes.NewReader(input)))
		if !slices.Equal(whole, inPieces) {
			t.Errorf("whole it gives %q, and in pieces %q", whole, inPieces)
		}
	})
}
