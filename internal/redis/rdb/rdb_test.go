package rdb

import (
	"errors"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

func TestChecksumIsJones(t *testing.T) {
	if got := checksum([]byte("123456789")); got != 0xe9c6d914c4b8d9ca {
		t.Errorf("got %#x", got)
	}
}

func TestEveryChangedOrMissingByteIsNoticed(t *testing.T) {
	var e Encoder
	e.HashField("field", "value")
	payload := e.Payload()
	for i := range len(payload) {
		for _, damaged := range []string{payload[:i], payload[:i] + string([]byte{payload[i] ^ 1}) + payload[i+1:]} {
			if err := Decode(damaged, 1<<20, new(Encoder)); !errors.Is(err, ErrEnvelope) {
				t.Errorf("%q: %v", damaged, err)
			}
		}
	}
}

// Each of these is small, and truthfully stands for far more.
func TestWhatUnpacksIsCharged(t *testing.T) {
	const runs = 1000
	packed := "\x00a" + strings.Repeat("\xe0\xff\x00", runs)
	compressed := appendLength(appendLength([]byte{typeString, textCompressed}, uint64(len(packed))), 1+264*runs)

	var empties, fields, names Encoder
	long := strings.Repeat("x", 2000)
	names.StreamCounters(contents.Counters{})
	names.StreamGroup(contents.Group{Name: "g"})
	names.StreamConsumer(contents.Consumer{Name: long})
	for i := range uint64(100) {
		fields.StreamEntry(contents.ID{Millis: i + 1}, []string{long, ""})
		names.StreamPending(contents.Pending{ID: contents.ID{Millis: i}})
	}
	fields.StreamCounters(contents.Counters{})
	for range 5000 {
		empties.ListElement("")
	}
	for name, payload := range map[string]string{
		"compression":       Seal(append(compressed, packed...)),
		"empty elements":    empties.Payload(),
		"a repeated field":  fields.Payload(),
		"a consumer's name": names.Payload(),
	} {
		if err := Decode(payload, 100_000, new(Encoder)); len(payload) > 10_000 || !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s, in %d bytes: %v", name, len(payload), err)
		}
		if err := Decode(payload, 1_000_000, new(Encoder)); err != nil {
			t.Errorf("%s, with enough to spend: %v", name, err)
		}
	}
}

func TestFieldDeadlinesMove(t *testing.T) {
	payload := func(deadline logical.Unix) string {
		var e Encoder
		e.TimedHashField("lasting", "v", 0)
		e.TimedHashField("brief", "v", deadline)
		return e.Payload()
	}
	for millis, want := range map[int64]logical.Unix{0: 5000, 300: 5300, -9000: 1} {
		if got := MoveFieldDeadlines(payload(5000), millis); got != payload(want) {
			t.Errorf("by %d: %q", millis, got)
		}
	}
}
