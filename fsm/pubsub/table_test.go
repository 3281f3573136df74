package pubsub

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/internal/redis/glob"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

var names = []string{"", "a", "ab", "b", "*", "a*", "?"}

// model is the shares, with no totals.
type model map[share]int

func (m model) check(t *rapid.T, table *Table) {
	for kind := range Kinds {
		var inUse []string
		for _, name := range slices.Sorted(slices.Values(names)) {
			count, matching := 0, 0
			for s, n := range m {
				if s.topic == (Topic{kind, name}) {
					count += n
				}
				if s.topic.Kind == Pattern && glob.Match(s.topic.Name, name) && (name != "" || s.topic.Name == "") {
					matching += n
				}
			}
			if count > 0 {
				inUse = append(inUse, name)
			}
			if got, _ := table.CountMatching(name); got != matching || table.CountSubscribers(kind, name) != count {
				t.Fatalf("%q has %d and %d by patterns, want %d and %d", name, table.CountSubscribers(kind, name), got, count, matching)
			}
		}
		if got := table.Names(kind); !slices.Equal(got, inUse) {
			t.Fatalf("the names are %q, want %q", got, inUse)
		}
	}
}

func encoded(table *Table) []byte {
	var e wire.Encoder
	table.Encode(&e)
	return e.Encoded()
}

func TestTheTotalsFollowTheShares(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, m := New(), model{}
		frozen, frozenModel := table.Clone(), model{}
		owners := rapid.SampledFrom([]ticket.Incarnation{1, 2, 3})
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				topic := Topic{Kind(rapid.IntRange(0, int(Kinds)-1).Draw(t, "kind")), rapid.SampledFrom(names).Draw(t, "name")}
				owner, count := owners.Draw(t, "owner"), rapid.IntRange(0, 3).Draw(t, "count")
				table.Set(owner, topic, count)
				m[share{owner: owner, topic: topic}] = count
			},
			"drop": func(t *rapid.T) {
				owner, before := owners.Draw(t, "owner"), len(encoded(table))
				had := table.Has(owner)
				table.Drop(owner)
				maps.DeleteFunc(m, func(s share, _ int) bool { return s.owner == owner })
				if table.Has(owner) || had != (len(encoded(table)) < before) {
					t.Fatalf("Has gave %v before the drop, and %v after it", had, table.Has(owner))
				}
			},
			"clone": func(*rapid.T) { frozen, frozenModel = table.Clone(), maps.Clone(m) },
			"restore": func(t *rapid.T) {
				before := encoded(table)
				d := wire.NewDecoder(before)
				table = Decode(d)
				if err := d.Close(); err != nil || !bytes.Equal(encoded(table), before) {
					t.Fatalf("the copy differs: %v", err)
				}
			},
			"": func(t *rapid.T) {
				m.check(t, table)
				frozenModel.check(t, frozen)
			},
		})
	})
}

func FuzzDecode(f *testing.F) {
	table := New()
	table.Set(7, Topic{Pattern, "a[bc]*"}, 2)
	f.Add(encoded(table))
	f.Fuzz(func(t *testing.T, data []byte) {
		once := encoded(Decode(wire.NewDecoder(data)))
		if twice := encoded(Decode(wire.NewDecoder(once))); !bytes.Equal(once, twice) {
			t.Errorf("%q became %q", once, twice)
		}
	})
}
