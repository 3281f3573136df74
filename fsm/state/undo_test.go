package state

import (
	"slices"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

type recorder struct {
	NoObserver
	events []string
}

func (r *recorder) KeyChanged(_ int, key string, _ keyspace.Event) { r.note(key) }

func (r *recorder) note(event string) { r.events = append(r.events, event) }

func TestEventsAreHeldUntilTheChangesStand(t *testing.T) {
	for _, commits := range []bool{true, false} {
		observer := new(recorder)
		s := New(1, 0, level.Latest, observer)
		view := s.Keys.View(0, new(logical.Instant))
		s.Begin()
		view.Put("a", keyspace.Text("1"), "set")
		s.InTurn(observer.note, "between")
		view.Put("b", keyspace.Text("2"), "set")
		if observer.events != nil || s.HeldBytes() == 0 {
			t.Errorf("before the end, %q are delivered and %d bytes are held", observer.events, s.HeldBytes())
		}
		want := []string{"after"}
		if commits {
			s.Commit()
			want = []string{"a", "between", "b", "after"}
		} else {
			s.Rollback()
		}
		s.InTurn(observer.note, "after")
		if !slices.Equal(observer.events, want) || view.Get("a").Exists() != commits || s.HeldBytes() != 0 {
			t.Errorf("with commit %v: the events are %q, the key exists: %v, and %d bytes are held", commits, observer.events, view.Get("a").Exists(), s.HeldBytes())
		}
	}
}
