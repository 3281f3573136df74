package datastructs

import (
	"cmp"
	"iter"
	"slices"

	"github.com/latchkey-kv/latchkey/internal/logical"
)

// LiveHash is a Hash at one instant, without the fields whose deadlines have passed. However
// many those are, they add only logarithmic time to any call but Scan.
type LiveHash struct {
	hash *Hash
	at   *logical.Instant
}

// Live returns what the hash holds at an instant.
func (h *Hash) Live(at *logical.Instant) LiveHash { return LiveHash{h, at} }

// beforeAnyDeadline is never written to, since no deadline has passed at it.
var beforeAnyDeadline logical.Instant

// Whole returns all that the hash holds, with the fields that are due.
func (h *Hash) Whole() LiveHash { return h.Live(&beforeAnyDeadline) }

// Len returns the number of fields.
func (l LiveHash) Len() int { return l.hash.Len() - l.countDue() }

// TimedLen returns the number of fields that have deadlines.
func (l LiveHash) TimedLen() int { return l.hash.TimedLen() - l.countDue() }

// Get returns the value of a field.
func (l LiveHash) Get(field string) (string, bool) {
	if l.at.Passed(l.hash.Deadline(field)) {
		return "", false
	}
	return l.hash.Get(field)
}

// Deadline returns a field's deadline, which is Never if it has none.
func (l LiveHash) Deadline(field string) (deadline logical.Time, found bool) {
	if _, found := l.Get(field); !found {
		return logical.Never, false
	}
	return l.hash.Deadline(field), true
}

// TextBytes returns the length of all the fields together, and that of all the values.
func (l LiveHash) TextBytes() (fields, values int) {
	if t := l.hash.table; t != nil && t.timed == nil {
		for e := range t.fields.All() {
			fields += int(e.keyLen)
		}
		return fields, int(t.textBytes) - fields
	}
	for field, value := range l.All() {
		fields, values = fields+len(field), values+len(value)
	}
	return fields, values
}

// At returns the field that has a rank from 0 to Len()-1. Ranks are for drawing
// at random: they need not follow the order of All.
func (l LiveHash) At(rank int) (field, value string) {
	t := l.hash.table
	switch {
	case t == nil:
		return l.hash.packed.at(rank)
	case rank < t.fields.Len():
		e := t.fields.At(rank)
		return e.Key(), e.Text()
	}
	e := t.timed.byDeadline.At(l.countDue() + rank - t.fields.Len())
	return e.Key(), e.Text()
}

// All yields each field and its value. The hash must not change meanwhile.
func (l LiveHash) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if l.hash.IsPacked() {
			l.hash.packed.all()(yield)
		} else {
			l.walk(func(e Entry[arrival]) bool { return yield(e.Key(), e.Text()) })
		}
	}
}

// Scan is Dict.Scan, but a small hash is one page whatever the cursor.
func (l LiveHash) Scan(cursor uint64, count int, visit func(field, value string)) (next uint64) {
	t := l.hash.table
	switch {
	case l.Len() <= SmallLen:
		for field, value := range l.All() {
			visit(field, value)
		}
		return 0
	case t.timed == nil:
		return t.fields.Scan(cursor, count, func(e Entry[arrival]) { visit(e.Key(), e.Text()) })
	}
	// A cursor means the same in both tables. The page ends where the shorter of their pages does.
	next = t.fields.Scan(cursor, count, func(Entry[arrival]) {})
	if other := t.timed.byName.Scan(cursor, count, func(timedField) {}); next == 0 || (other != 0 && other < next) {
		next = other
	}
	offer := func(e Entry[arrival], deadline logical.Time) {
		if (next == 0 || uint64(e.hash) < next) && !l.at.Passed(deadline) {
			visit(e.Key(), e.Text())
		}
	}
	t.fields.Scan(cursor, count, func(e Entry[arrival]) { offer(e, logical.Never) })
	t.timed.byName.Scan(cursor, count, func(e timedField) { offer(withoutDeadline(e), e.Value.deadline) })
	return next
}

func (l LiveHash) countDue() int {
	if _, first := l.hash.FirstDue(); !l.at.Passed(first) {
		return 0
	}
	return l.hash.timed().byDeadline.Search(func(e timedField) bool { return !l.at.Passed(e.Value.deadline) })
}

func (l LiveHash) walk(yield func(Entry[arrival]) bool) {
	switch count := l.Len(); {
	case count <= SmallLen:
		byArrival := func(a, b Entry[arrival]) int { return cmp.Compare(a.Value, b.Value) }
		slices.Values(slices.SortedFunc(l.entries, byArrival))(yield)
	case count < prefetchLeastLen:
		l.entries(yield)
	default:
		var ahead fetchAhead[Entry[arrival]]
		l.entries(func(e Entry[arrival]) bool { return ahead.add(e, e.data, yield) })
		ahead.flush(yield)
	}
}

// entries yields the fields of a hash that is not packed, in the order of their ranks.
func (l LiveHash) entries(yield func(Entry[arrival]) bool) {
	t := l.hash.table
	if t.fields.root.walk(0, 0, yield) && t.timed != nil {
		t.timed.byDeadline.Ascend(l.countDue())(func(e timedField) bool { return yield(withoutDeadline(e)) })
	}
}
