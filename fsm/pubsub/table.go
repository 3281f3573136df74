// Package pubsub counts the subscribers of the whole cluster. Each node says how many
// it has of each topic, and delivers their messages itself.
package pubsub

import (
	"cmp"
	"math"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/redis/glob"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Table is how many subscribers each topic has, and on which nodes.
type Table struct {
	shares *datastructs.Tree[share]
	// totals adds up the shares, so that a PUBLISH need not.
	totals [Kinds]*datastructs.Tree[total]
}

// share is the subscribers of a topic on one run of one node. Its count is never 0.
type share struct {
	owner ticket.Incarnation
	topic Topic
	count int
}

type total struct {
	name    string
	count   int
	pattern *glob.Pattern // nil unless the name is one
}

// New returns a Table with no subscribers.
func New() *Table {
	t := &Table{shares: datastructs.NewTree(func(a, b share) int {
		if a.owner != b.owner || a.topic.Kind != b.topic.Kind {
			return cmp.Or(cmp.Compare(a.owner, b.owner), cmp.Compare(a.topic.Kind, b.topic.Kind))
		}
		return strings.Compare(a.topic.Name, b.topic.Name)
	})}
	for kind := range t.totals {
		t.totals[kind] = datastructs.NewTree(func(a, b total) int { return strings.Compare(a.name, b.name) })
	}
	return t
}

// Clone returns an independent copy, in constant time.
func (t *Table) Clone() *Table {
	clone := &Table{shares: t.shares.Clone()}
	for kind, totals := range t.totals {
		clone.totals[kind] = totals.Clone()
	}
	return clone
}

// Set records how many subscribers of a topic an owner has. It is safe to repeat.
func (t *Table) Set(owner ticket.Incarnation, topic Topic, count int) {
	totals := t.totals[topic.Kind]
	sum, known := totals.Get(total{name: topic.Name})
	if !known {
		if count == 0 {
			return
		}
		sum.name = strings.Clone(topic.Name)
		if topic.Kind == Pattern {
			sum.pattern = new(glob.Compile(sum.name))
		}
	}
	var old share
	if next := (share{owner, Topic{topic.Kind, sum.name}, count}); count > 0 {
		old, _ = t.shares.Put(next)
	} else {
		old, _ = t.shares.Delete(next)
	}
	sum.count += count - old.count
	if sum.count > 0 {
		totals.Put(sum)
	} else {
		totals.Delete(sum)
	}
}

// Has reports whether an owner has any subscribers.
func (t *Table) Has(owner ticket.Incarnation) bool {
	_, found := t.firstOf(owner)
	return found
}

// Drop forgets all the subscribers of an owner.
func (t *Table) Drop(owner ticket.Incarnation) {
	for first, found := t.firstOf(owner); found; first, found = t.firstOf(owner) {
		t.Set(owner, first.topic, 0)
	}
}

func (t *Table) firstOf(owner ticket.Incarnation) (first share, found bool) {
	rank := t.shares.Search(func(s share) bool { return s.owner >= owner })
	if rank == t.shares.Len() {
		return first, false
	}
	first = t.shares.At(rank)
	return first, first.owner == owner
}

// Names returns the names that have subscribers, in order.
func (t *Table) Names(kind Kind) []string {
	names := make([]string, 0, t.CountNames(kind))
	for sum := range t.totals[kind].All() {
		names = append(names, sum.name)
	}
	return names
}

// CountNames returns how many names have subscribers.
func (t *Table) CountNames(kind Kind) int { return t.totals[kind].Len() }

// CountSubscribers returns how many subscribers a name has.
func (t *Table) CountSubscribers(kind Kind, name string) int {
	sum, _ := t.totals[kind].Get(total{name: name})
	return sum.count
}

// CountMatching returns how many subscribers hear a channel by a pattern, and the
// steps that the matching took.
func (t *Table) CountMatching(channel string) (count, steps int) {
	if t.CountNames(Pattern) == 0 {
		return 0, 0
	}
	for sum := range t.totals[Pattern].All() {
		steps += sum.pattern.Steps(channel)
		if Hears(*sum.pattern, channel) {
			count += sum.count
		}
	}
	return count, steps
}

// Encode writes the table. Equal tables give equal bytes.
func (t *Table) Encode(e *wire.Encoder) {
	e.Count(t.shares.Len())
	for s := range t.shares.All() {
		e.Uint(uint64(s.owner))
		e.Uint(uint64(s.topic.Kind))
		e.Text(s.topic.Name)
		e.Uint(uint64(s.count))
	}
}

// Decode reads what Encode wrote.
func Decode(d *wire.Decoder) *Table {
	t := New()
	for range d.Items() {
		t.Set(ticket.Incarnation(d.Uint()), Topic{Kind(d.Below(int(Kinds))), d.Text()}, d.Below(math.MaxInt32))
	}
	return t
}
