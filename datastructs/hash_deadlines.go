package datastructs

import (
	"cmp"

	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// What it costs a hash to have deadlines at all, and what each costs beyond tableEntryBytes.
const (
	timedFieldsBytes = 400
	deadlineBytes    = 56
)

// timedFields holds the fields of a hash that have deadlines, apart from the others. The
// fields that are due are then a prefix of byDeadline, and a LiveHash skips them by rank.
// It is never empty: nil stands for that.
type timedFields struct {
	byName     *Dict[timing]
	byDeadline *Tree[timedField]
	textBytes  int64
}

type timing struct {
	arrival  arrival
	deadline logical.Time
}

type timedField = Entry[timing]

func compareDeadlines(a, b timedField) int {
	if a.Value.deadline != b.Value.deadline {
		return cmp.Compare(a.Value.deadline, b.Value.deadline)
	}
	return a.compare(b.hash, b.Key())
}

// withValue returns an entry for another Dict of the same seed. The two share their text.
func withValue[V, W any](e Entry[V], value W) Entry[W] {
	return Entry[W]{Value: value, hash: e.hash, keyLen: e.keyLen, data: e.data}
}

func withoutDeadline(e timedField) Entry[arrival] { return withValue(e, e.Value.arrival) }

// TimedLen returns the number of fields that have deadlines.
func (h *Hash) TimedLen() int { return h.timed().len() }

// Deadline returns a field's deadline, which is Never if it has none or is missing.
func (h *Hash) Deadline(field string) logical.Time {
	e, _ := h.timed().get(field)
	return e.Value.deadline
}

// FirstDue returns the field that is due first. The deadline is Never if there is none.
func (h *Hash) FirstDue() (field string, deadline logical.Time) {
	if h.timed() == nil {
		return "", logical.Never
	}
	first, _ := h.timed().byDeadline.First()
	return first.Key(), first.Value.deadline
}

// End returns the deadline after which no field is left, or Never.
func (h *Hash) End() logical.Time {
	if h.timed() == nil || h.table.fields.Len() > 0 {
		return logical.Never
	}
	last, _ := h.timed().byDeadline.Last()
	return last.Value.deadline
}

// SetDeadline gives a field a deadline, or with Never takes it away. It does nothing to a missing field.
func (h *Hash) SetDeadline(field string, deadline logical.Time) {
	value, found := h.Get(field)
	if !found || (deadline == logical.Never && h.Deadline(field) == logical.Never) {
		return
	}
	h.MarkChanged()
	if h.IsPacked() {
		h.unpack()
	}
	t := h.table
	if deadline == logical.Never {
		t.set(field, value)
	} else if old, wasTimed := t.removeTimed(field); wasTimed {
		t.addTimed(withValue(old, timing{old.Value.arrival, deadline}))
	} else {
		old, _ := t.fields.Delete(field)
		t.noteDeleted(old)
		t.addTimed(withValue(old, timing{old.Value, deadline}))
	}
}

// SetKeepingDeadline is Set, but a field that has a deadline keeps it.
func (h *Hash) SetKeepingDeadline(field, value string) {
	if h.Deadline(field) == logical.Never {
		h.Set(field, value)
		return
	}
	h.MarkChanged()
	old, _ := h.table.removeTimed(field)
	h.table.addTimed(newEntry(old.hash, field, value, old.Value))
}

func (h *Hash) timed() *timedFields {
	if h.IsPacked() {
		return nil
	}
	return h.table.timed
}

// addTimed stores a field that the hash does not have.
func (t *hashTable) addTimed(e timedField) {
	if t.timed == nil {
		t.timed = &timedFields{byName: NewDict[timing](t.fields.seed), byDeadline: NewTree(compareDeadlines)}
	}
	t.timed.byName.Update(e, e.Value)
	t.timed.byDeadline.Put(e)
	t.timed.textBytes += int64(len(e.data))
	if t.journal != nil {
		t.journal.Add(0, func() { t.removeTimed(e.Key()) })
	}
}

func (t *hashTable) removeTimed(field string) (timedField, bool) {
	if t.timed == nil {
		return timedField{}, false
	}
	old, found := t.timed.byName.Delete(field)
	if !found {
		return timedField{}, false
	}
	t.timed.byDeadline.Delete(old)
	t.timed.textBytes -= int64(len(old.data))
	if t.timed.len() == 0 {
		t.timed = nil
	}
	if t.journal != nil {
		t.journal.Add(len(old.data), func() { t.addTimed(old) })
	}
	return old, true
}

func (f *timedFields) len() int {
	if f == nil {
		return 0
	}
	return f.byName.Len()
}

func (f *timedFields) bytes() int64 {
	if f == nil {
		return 0
	}
	return timedFieldsBytes + f.textBytes + int64(f.len())*(tableEntryBytes+deadlineBytes)
}

func (f *timedFields) get(field string) (timedField, bool) {
	if f == nil {
		return timedField{}, false
	}
	return f.byName.Get(field)
}

func (f *timedFields) clone() *timedFields {
	if f == nil {
		return nil
	}
	return &timedFields{f.byName.Clone(), f.byDeadline.Clone(), f.textBytes}
}

func (f *timedFields) encode(e *wire.Encoder) {
	e.Count(f.len())
	for field := range f.byDeadline.All() {
		e.Text(field.Key())
		e.Text(field.Text())
		e.Uint(uint64(field.Value.arrival))
		e.Int(int64(field.Value.deadline))
	}
}

func (t *hashTable) decodeTimed(d *wire.Decoder) {
	for range d.TransientItems() {
		field, value := d.Text(), d.Text()
		e := newEntry(t.fields.hash(field), field, value, timing{arrival(d.Uint()), logical.Time(d.Int())})
		if _, twice := t.get(field); twice || e.Value.deadline == logical.Never {
			d.Failf("a field of a hash is there twice, or lacks its deadline")
			return
		}
		t.addTimed(e)
	}
}
