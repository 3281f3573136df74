package fsm

import (
	"bytes"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

func TestTheLevelRisesOnlyOnceEveryMemberCanFollow(t *testing.T) {
	m := New(NoObserver{})
	apply := func(body Body) Index {
		entry, err := DecodeEntry(Propose(body).Stamped(Stamp{Term: 1, Time: 1000}))
		if err != nil {
			t.Fatal(err)
		}
		m.Apply(m.Progress().Index+1, 1, entry, nil)
		return m.Progress().Index
	}
	expect := func(when string, want level.Level) {
		t.Helper()
		if m.Level() != want {
			t.Fatalf("%s the level is %d, want %d", when, m.Level(), want)
		}
	}
	apply(Clock{})
	apply(Hello{Node: "a", Nonce: 1, Release: Release{Level: 2}})
	old := apply(Hello{Node: "b", Nonce: 1, Release: Release{Level: 1}})
	apply(Upgrade{Level: 2})
	expect("with an old member", 1)
	apply(Removal{Incarnation: ticket.Incarnation(old)})
	apply(Upgrade{Level: 2})
	expect("without it", 2)
	apply(Upgrade{Level: 1})
	expect("after a late entry", 2)

	var snapshot bytes.Buffer
	err := m.Snapshot().Encode(&snapshot)
	if err == nil {
		m, err = Restore(&snapshot, NoObserver{})
	}
	if err != nil {
		t.Fatal(err)
	}
	expect("after a restore", 2)
}
