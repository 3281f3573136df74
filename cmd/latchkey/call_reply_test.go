package main

import (
	"bufio"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/resp"
)

func TestRepliesOnATerminal(t *testing.T) {
	for reply, want := range map[string]string{
		":7\r\n":                              "(integer) 7\n",
		"_\r\n":                               "(nil)\n",
		"*0\r\n":                              "(empty)\n",
		"+a\x1b\r\n":                          `"a\x1b"` + "\n",
		"$4\r\né\x1b\x9b\r\n":                 `"é\x1b\x9b"` + "\n",
		"=10\r\ntxt:a\r\n\x07\r\n\r\n":        "a\n\"\\a\"\n",
		"*2\r\n*2\r\n+a\r\n,1.5\r\n-E\r\n":    "1) 1) a\n   2) (double) 1.5\n2) (error) E\n",
		"%1\r\n$1\r\nk\r\n*2\r\n:1\r\n:2\r\n": "1) \"k\" => 1) (integer) 1\n          2) (integer) 2\n",
	} {
		value, err := resp.ReadValue(bufio.NewReader(strings.NewReader(reply)))
		var got strings.Builder
		if writeTyped(&got, value, ""); err != nil || got.String() != want {
			t.Errorf("%q is shown as %q, not %q (%v)", reply, &got, want, err)
		}
	}
}
