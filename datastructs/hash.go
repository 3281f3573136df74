package datastructs

import "github.com/latchkey-kv/latchkey/internal/wire"

// SmallLen is the size up to which a collection iterates in a fixed, natural
// order and is scanned in one page. Programs written for Redis rely on that.
const SmallLen = 128

// tableEntryBytes is what one entry of a Dict costs beyond its text.
const tableEntryBytes = 48

// Hash maps fields to values. Up to SmallLen fields, it iterates in the order
// in which they were added.
//
// A field may have a deadline, and stays until it is deleted. The methods of a Hash
// ignore the time, and those of its LiveHash do not.
type Hash struct {
	ChangeMark
	seed   uint32      // half of a Seed, so that a Hash takes 32 bytes and not 48
	packed packedPairs // the contents while table is nil
	table  *hashTable
}

type hashTable struct {
	fields    Dict[arrival] // those with no deadline
	timed     *timedFields
	next      arrival
	textBytes int64
	journal   *Journal
}

// arrival numbers the fields of a hash as they are added.
type arrival uint64

// NewHash returns an empty Hash.
func NewHash(seed Seed) *Hash { return &Hash{seed: uint32(seed)} }

// Clone returns an independent copy, in constant time.
func (h *Hash) Clone() *Hash {
	clone := &Hash{packed: h.packed, seed: h.seed}
	if t := h.table; t != nil {
		clone.table = &hashTable{fields: *t.fields.Clone(), timed: t.timed.clone(), next: t.next, textBytes: t.textBytes}
	}
	return clone
}

// Record has later changes noted in a journal, or with nil in none.
func (h *Hash) Record(j *Journal) {
	if !h.IsPacked() {
		h.table.journal = j
	} else if j != nil {
		packed := h.packed
		j.Add(len(packed), func() { h.packed, h.table = packed, nil })
	}
}

// IsPacked reports whether the hash still has its compact form.
func (h *Hash) IsPacked() bool { return h.table == nil }

// Len returns the number of fields.
func (h *Hash) Len() int {
	if h.IsPacked() {
		return h.packed.len()
	}
	return h.table.fields.Len() + h.table.timed.len()
}

// Bytes estimates the memory that the hash takes, from its contents alone.
func (h *Hash) Bytes() int64 {
	if h.IsPacked() {
		return int64(len(h.packed))
	}
	return h.table.textBytes + int64(h.table.fields.Len())*tableEntryBytes + h.table.timed.bytes()
}

// Get returns the value of a field.
func (h *Hash) Get(field string) (string, bool) {
	if h.IsPacked() {
		return h.packed.get(field)
	}
	return h.table.get(field)
}

// Set gives a field a value and no deadline, and reports whether the field is new.
func (h *Hash) Set(field, value string) (added bool) {
	h.MarkChanged()
	if h.IsPacked() {
		if packed, fits := h.packed.with(field, value); fits {
			added = packed.len() > h.packed.len()
			h.packed = packed
			return added
		}
		h.unpack()
	}
	return h.table.set(field, value)
}

// SetIfAbsent is Set for a field that is not there yet.
func (h *Hash) SetIfAbsent(field, value string) (added bool) {
	_, found := h.Get(field)
	return !found && h.Set(field, value)
}

// Delete removes a field, and reports whether it was there.
func (h *Hash) Delete(field string) (found bool) {
	if h.IsPacked() {
		h.packed, found = h.packed.without(field)
	} else {
		found = h.table.delete(field)
	}
	if found {
		h.MarkChanged()
	}
	return found
}

// The forms of an encoded hash. The numbers are part of the format.
const (
	hashInTable = iota
	hashPacked
	hashWithDeadlines
	hashForms
)

// Encode writes the hash.
func (h *Hash) Encode(e *wire.Encoder) {
	switch {
	case h.IsPacked():
		e.Uint(hashPacked)
		e.Text(string(h.packed))
		return
	case h.table.timed == nil:
		e.Uint(hashInTable)
	default:
		e.Uint(hashWithDeadlines)
	}
	e.Uint(uint64(h.table.next))
	e.Count(h.table.fields.Len())
	for entry := range h.table.fields.All() {
		e.Text(entry.Key())
		e.Text(entry.Text())
		e.Uint(uint64(entry.Value))
	}
	if h.table.timed != nil {
		h.table.timed.encode(e)
	}
}

// DecodeHash reads what Encode wrote.
func DecodeHash(d *wire.Decoder, seed Seed) *Hash {
	h, form := NewHash(seed), d.Below(hashForms)
	if form == hashPacked {
		h.packed = decodePackedPairs(d)
		return h
	}
	h.table = &hashTable{fields: *NewDict[arrival](Seed(h.seed)), next: arrival(d.Uint())}
	fields := h.table.fields.Loader()
	for range d.TransientItems() {
		stored, _, _ := fields.Put(d.Text(), d.Text(), arrival(d.Uint()))
		h.table.textBytes += int64(len(stored.data))
	}
	fields.Finish()
	if form == hashWithDeadlines {
		h.table.decodeTimed(d)
	}
	return h
}

func (h *Hash) unpack() {
	h.table = &hashTable{fields: *NewDict[arrival](Seed(h.seed))}
	for field, value := range h.packed.all() {
		h.table.set(field, value)
	}
	h.packed = ""
}

func (t *hashTable) get(field string) (string, bool) {
	if e, found := t.fields.Get(field); found {
		return e.Text(), true
	}
	e, found := t.timed.get(field)
	return e.Text(), found
}

func (t *hashTable) set(field, value string) (added bool) {
	number := t.next
	timed, wasTimed := t.removeTimed(field)
	if wasTimed {
		number = timed.Value.arrival
	}
	stored, old, replaced := t.fields.Put(field, value, number)
	t.textBytes += int64(len(stored.data) - len(old.data))
	if replaced {
		t.fields.Update(stored, old.Value)
	} else {
		t.next++
	}
	switch {
	case t.journal == nil:
	case replaced:
		t.recordEntry(old)
	default:
		field := stored.Key()
		t.journal.Add(0, func() {
			t.delete(field)
			t.next--
		})
	}
	return !replaced && !wasTimed
}

func (t *hashTable) delete(field string) bool {
	old, found := t.fields.Delete(field)
	if found {
		t.noteDeleted(old)
	} else {
		_, found = t.removeTimed(field)
	}
	return found
}

func (t *hashTable) deleteAt(rank int) (field string) {
	old := t.fields.deleteAt(rank)
	t.noteDeleted(old)
	return old.Key()
}

func (t *hashTable) noteDeleted(old Entry[arrival]) {
	t.textBytes -= int64(len(old.data))
	if t.journal != nil {
		t.recordEntry(old)
	}
}

// recordEntry notes an entry that has been replaced or deleted.
func (t *hashTable) recordEntry(old Entry[arrival]) {
	t.journal.Add(len(old.data), func() {
		current, _ := t.fields.Get(old.Key())
		t.fields.Update(old, old.Value)
		t.textBytes += int64(len(old.data) - len(current.data))
	})
}
