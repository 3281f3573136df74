package shard

import (
	"cmp"
	"slices"

	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// ID names a shard. It is random.
type ID string

// Map is what one shard knows of all. It is sure only of which slots are its own. Shards
// exchange their Maps, and a Map never changes once it is made.
type Map struct {
	// Deployment is random, and is the same for all shards that share the slots.
	Deployment string
	// Shards is in order of ID.
	Shards []Shard
	// Runs covers every slot, in order.
	Runs []Run
}

// Shard is what a shard has said of itself.
type Shard struct {
	ID ID
	// Version rises with each change of the rest.
	Version uint64
	// Members begins with the master. It is empty until the shard's leader has described it.
	Members []Member
	// HasLeft means that it has no slots, and will take none.
	HasLeft bool
}

// Member is a node of a shard.
type Member struct {
	Node string
	// ID has 40 hexadecimal digits, as cluster clients expect.
	ID                   string
	Address, PeerAddress string
	IsDown               bool
}

// Run is some slots with one owner. Their Epoch rises whenever they move.
type Run struct {
	slot.Range
	Owner ID
	Epoch uint64
}

// Shard returns the shard with an ID, or the zero Shard.
func (m *Map) Shard(id ID) Shard {
	if i, found := m.place(id); found {
		return m.Shards[i]
	}
	return Shard{}
}

func (m *Map) place(id ID) (int, bool) {
	return slices.BinarySearchFunc(m.Shards, id, func(s Shard, id ID) int { return cmp.Compare(s.ID, id) })
}

// Present returns the shards that have been described, and have not left.
func (m *Map) Present() []Shard {
	return slices.DeleteFunc(slices.Clone(m.Shards), func(s Shard) bool { return s.HasLeft || len(s.Members) == 0 })
}

// RunOf returns the run that has a slot.
func (m *Map) RunOf(s slot.Slot) Run {
	i, _ := slices.BinarySearchFunc(m.Runs, s, func(r Run, s slot.Slot) int { return cmp.Compare(r.Last, s) })
	return m.Runs[i]
}

// SlotsOf returns a shard's slots, in as few ranges as can hold them.
func (m *Map) SlotsOf(id ID) (ranges []slot.Range) {
	for _, run := range m.Runs {
		switch last := len(ranges) - 1; {
		case run.Owner != id:
		case last >= 0 && ranges[last].Last+1 == run.First:
			ranges[last].Last = run.Last
		default:
			ranges = append(ranges, run.Range)
		}
	}
	return ranges
}

// Epoch returns the highest epoch of any slot.
func (m *Map) Epoch() uint64 {
	return slices.MaxFunc(m.Runs, func(a, b Run) int { return cmp.Compare(a.Epoch, b.Epoch) }).Epoch
}

// with returns the Map that has a shard's description, unless it has a later one.
func (m Map) with(s Shard) Map {
	switch i, found := m.place(s.ID); {
	case !found:
		m.Shards = slices.Insert(slices.Clone(m.Shards), i, s)
	case s.Version > m.Shards[i].Version:
		m.Shards = slices.Clone(m.Shards)
		m.Shards[i] = s
	}
	return m
}

// overlaid returns the Map in which each slot goes to a claim that covers it, if takes allows.
// The claims must be in order.
func (m Map) overlaid(claims []Run, takes func(old, claim Run) bool) Map {
	var runs []Run
	for next := slot.Slot(0); next < slot.Count; {
		for len(claims) > 0 && claims[0].Last < next {
			claims = claims[1:]
		}
		run := m.RunOf(next)
		last := run.Last
		switch {
		case len(claims) == 0:
		case claims[0].First > next:
			last = min(last, claims[0].First-1)
		default:
			last = min(last, claims[0].Last)
			if takes(run, claims[0]) {
				run = claims[0]
			}
		}
		if end := len(runs) - 1; end >= 0 && runs[end].Owner == run.Owner && runs[end].Epoch == run.Epoch {
			runs[end].Last = last
		} else {
			runs = append(runs, Run{slot.Range{First: next, Last: last}, run.Owner, run.Epoch})
		}
		next = last + 1
	}
	m.Runs = runs
	return m
}

// Equal reports whether two Maps say the same.
func (m *Map) Equal(other *Map) bool {
	isSame := func(a, b Shard) bool { return a.ID == b.ID && a.Version == b.Version }
	return slices.Equal(m.Runs, other.Runs) && slices.EqualFunc(m.Shards, other.Shards, isSame)
}
