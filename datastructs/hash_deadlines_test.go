package datastructs

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"testing"
	"unsafe"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// timedModel is a hash's fields in the order in which they were added, and their deadlines.
type timedModel struct {
	fields    []plainField
	deadlines map[string]logical.Time
}

func (m timedModel) clone() timedModel {
	return timedModel{slices.Clone(m.fields), maps.Clone(m.deadlines)}
}

func (m timedModel) check(t *rapid.T, h *Hash, at *logical.Instant) {
	live, end := h.Live(at), logical.Never
	var left []plainField
	for _, field := range m.fields {
		want := m.deadlines[field.name]
		if deadline, found := live.Deadline(field.name); found == at.Passed(want) || (found && deadline != want) {
			t.Fatalf("%q has the deadline %d, %v at %d, not %d", field.name, deadline, found, at.Now, want)
		} else if found {
			left = append(left, field)
		}
		if len(m.deadlines) == len(m.fields) {
			end = max(end, want)
		}
	}
	checkHash(t, live, left)
	first := logical.Never
	for _, deadline := range m.deadlines {
		first = logical.Earliest(first, deadline)
	}
	if field, deadline := h.FirstDue(); deadline != first || (first != logical.Never && m.deadlines[field] != first) {
		t.Fatalf("the first due is %q at %d, not one at %d", field, deadline, first)
	}
	if h.End() != end || h.TimedLen() != len(m.deadlines) || h.Len() != len(m.fields) {
		t.Fatalf("the hash ends at %d, with %d deadlines on %d fields", h.End(), h.TimedLen(), h.Len())
	}
}

// change does one thing to a run of fields, in the model and in the hash.
func (m *timedModel) change(t *rapid.T, h *Hash) {
	from, length := rapid.IntRange(0, 200).Draw(t, "from"), rapid.SampledFrom([]int{1, 3, 60, 400}).Draw(t, "length")
	action := rapid.SampledFrom([]string{"set", "keep", "delete", "expire", "expire", "persist"}).Draw(t, "action")
	value, soonest := rapid.SampledFrom([]string{"", "a", "bb"}).Draw(t, "value"), rapid.IntRange(1, 10).Draw(t, "soonest")
	for i := range length {
		name := strconv.Itoa((from + i) % 400)
		at := slices.IndexFunc(m.fields, func(f plainField) bool { return f.name == name })
		switch action {
		case "set", "keep":
			if action == "keep" {
				h.SetKeepingDeadline(name, value)
			} else if delete(m.deadlines, name); h.Set(name, value) != (at < 0) {
				t.Fatalf("setting %q, which is at %d", name, at)
			}
			if at < 0 {
				m.fields = append(m.fields, plainField{name, value})
			} else {
				m.fields[at].value = value
			}
		case "delete":
			if delete(m.deadlines, name); h.Delete(name) != (at >= 0) {
				t.Fatalf("deleting %q, which is at %d", name, at)
			} else if at >= 0 {
				m.fields = slices.Delete(m.fields, at, at+1)
			}
		case "expire":
			deadline := logical.Time(soonest + i%3)
			if h.SetDeadline(name, deadline); at >= 0 {
				m.deadlines[name] = deadline
			}
		case "persist":
			h.SetDeadline(name, logical.Never)
			delete(m.deadlines, name)
		}
	}
}

func TestAHashWithDeadlinesAgreesWithAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, frozen := NewHash(1), NewHash(1)
		model := timedModel{deadlines: map[string]logical.Time{}}
		frozenModel := model.clone()
		someInstant := func(t *rapid.T) *logical.Instant {
			return &logical.Instant{Now: logical.Time(rapid.IntRange(1, 14).Draw(t, "now"))}
		}
		t.Repeat(map[string]func(*rapid.T){
			"change":       func(t *rapid.T) { model.change(t, h) },
			"change again": func(t *rapid.T) { model.change(t, h) },
			"undo": func(t *rapid.T) {
				var journal Journal
				before, size, scratch := encoded(h), h.Bytes(), model.clone()
				h.Record(&journal)
				scratch.change(t, h)
				scratch.change(t, h)
				h.Record(nil)
				if journal.Undo(); !bytes.Equal(encoded(h), before) || h.Bytes() != size {
					t.Fatal("the hash is not as it was")
				}
			},
			"check":   func(t *rapid.T) { model.check(t, h, someInstant(t)) },
			"restore": func(t *rapid.T) { h = restored(t, h, func(d *wire.Decoder) *Hash { return DecodeHash(d, 1) }) },
			"clone":   func(*rapid.T) { frozen, frozenModel = h.Clone(), model.clone() },
		})
		model.check(t, h, someInstant(t))
		frozenModel.check(t, frozen, someInstant(t))
	})
}

func TestAHashWithoutDeadlinesPaysNothingForThem(t *testing.T) {
	if hash, table := unsafe.Sizeof(Hash{}), unsafe.Sizeof(hashTable{}); hash > 32 || table > unsafe.Sizeof(Dict[arrival]{})+32 {
		t.Errorf("a hash takes %d bytes, and its table %d", hash, table)
	}
	h := NewHash(1)
	for i := range 2 * SmallLen {
		h.Set(strconv.Itoa(i), "v")
	}
	before := h.Bytes()
	h.SetDeadline("0", 5)
	if h.SetDeadline("0", logical.Never); h.Bytes() != before || h.table.timed != nil {
		t.Errorf("%d bytes became %d", before, h.Bytes())
	}
}

func TestAHashWithDeadlinesKnowsItsSize(t *testing.T) {
	checkBytesEstimate(t, func() interface{ Bytes() int64 } {
		h := NewHash(1)
		for i := range 50_000 {
			field := "field:" + strconv.Itoa(1e7+i)
			h.Set(field, "a short value")
			h.SetDeadline(field, logical.Time(1+i))
		}
		return h
	})
}
