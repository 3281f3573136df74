package resp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/resp"
)

func TestBulkWritesAnyLength(t *testing.T) {
	w, want := resp.NewWriter(resp.RESP2), ""
	for length := range 130 {
		text := strings.Repeat("x", length)
		w.Bulk(text)
		want += fmt.Sprintf("$%d\r\n%s\r\n", length, text)
	}
	if string(w.Bytes()) != want {
		t.Errorf("got %q", w.Bytes())
	}
}

func TestReserveTellsTheMeterOnceAndHeedsTheLimit(t *testing.T) {
	const count, text = 10_000, "ten bytes."
	w, asked := resp.NewWriter(resp.RESP2), 0
	w.Meter = func(int, bool) string {
		asked++
		return ""
	}
	textBytes := func() int { return count * len(text) }
	w.SetLimit(count)
	if w.Reserve(count, textBytes); w.Cap() > 0 || w.Full() {
		t.Error("a reservation past the limit had an effect")
	}
	w.SetLimit(0)
	w.Reserve(count, textBytes)
	reserved := w.Cap()
	for range count {
		w.Bulk(text)
	}
	if asked != 1 || w.Cap() != reserved {
		t.Errorf("the meter was asked %d times, and the buffer went from %d to %d bytes", asked, reserved, w.Cap())
	}
}
