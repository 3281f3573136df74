package fsm

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

func TestSnapshotsThatAreTooNewAreToldFromDamage(t *testing.T) {
	for _, c := range []struct {
		values   []any
		want     string
		isTooNew bool
	}{
		{[]any{3, "anything"}, "format version 3", true},
		{[]any{2, int(level.Latest + 1), "members", "of another shape"}, "is of level", true},
		{[]any{2, 2, "novelty", 1}, `the section "novelty"`, true},
		{[]any{0}, "no format version", false},
		{[]any{2, 0}, "no level 0", false},
		{[]any{2, 2, "level", 2, "seed", 1, ""}, "out of place", false},
		{[]any{2, 2}, "ends early", false},
	} {
		var encoded bytes.Buffer
		e := wire.NewStreamEncoder(&encoded)
		e.Text(snapshotMagic)
		for _, value := range c.values {
			if text, isText := value.(string); isText {
				e.Text(text)
			} else {
				e.Count(value.(int))
			}
		}
		_ = e.Close()
		_, err := Restore(&encoded, NoObserver{})
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, wire.ErrTooNew) != c.isTooNew {
			t.Errorf("%v gives %v, want %q", c.values, err, c.want)
		}
	}
}

func TestASnapshotHasTheFormatOfItsLevel(t *testing.T) {
	m := New(NoObserver{})
	for l, want := range []uint64{level.First: untaggedSnapshot, 2: taggedSnapshot} {
		if l == 0 {
			continue
		}
		m.state.Upgrade(level.Level(l))
		var encoded bytes.Buffer
		_ = m.Snapshot().Encode(&encoded)
		if d := wire.NewStreamDecoder(&encoded); d.Text() != snapshotMagic || d.Uint() != want {
			t.Errorf("level %d does not write format %d", l, want)
		}
	}
}

func TestAnEntryHasTheVersionOfItsKind(t *testing.T) {
	entry := Propose(Recovered{At: 1}).Stamped(Stamp{})
	if entry[0] != 1 {
		t.Errorf("an entry that level 1 knows has version %d", entry[0])
	}
	if _, err := DecodeEntry(slices.Concat([]byte{byte(level.Latest + 1)}, entry[1:])); !errors.Is(err, wire.ErrTooNew) {
		t.Errorf("a later version gives %v", err)
	}
	for l := level.First; l <= level.Latest; l++ {
		next := Proposal{byte(lastKinds[l] + 1)}
		if next.Level() <= l {
			t.Errorf("a kind that level %d lacks may be logged there", l)
		}
		if _, err := DecodeEntry([]byte{byte(l), 0, 0, 0, next[0]}); err == nil {
			t.Errorf("a kind that level %d lacks is taken in its version", l)
		}
	}
}
