package datastructs

import (
	"cmp"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// setModel lists the members in the order that a small Set promises.
type setModel struct {
	members  []string
	unsorted bool
}

func (m *setModel) add(member string) bool {
	if slices.Contains(m.members, member) {
		return false
	}
	n, err := strconv.Atoi(member)
	m.unsorted = m.unsorted || err != nil || strconv.Itoa(n) != member || len(m.members) == SortedIntegers
	at := len(m.members)
	if !m.unsorted {
		at, _ = slices.BinarySearchFunc(m.members, n, func(member string, n int) int {
			other, _ := strconv.Atoi(member)
			return cmp.Compare(other, n)
		})
	}
	m.members = slices.Insert(m.members, at, member)
	return true
}

func (m *setModel) check(t *rapid.T, s *Set) {
	var ranked, scanned []string
	for rank := range s.Len() {
		ranked = append(ranked, s.At(rank))
	}
	pages := 0
	for cursor := uint64(0); pages == 0 || cursor != 0; pages++ {
		cursor = s.Scan(cursor, 10, func(member string) { scanned = append(scanned, member) })
	}
	all := slices.Collect(s.All())
	if ordered := !m.unsorted || len(all) <= SmallLen; ordered && (pages != 1 || !slices.Equal(all, m.members)) {
		t.Fatalf("got %q in %d pages, want %q in one", all, pages, m.members)
	}
	want := slices.Sorted(slices.Values(m.members))
	for _, got := range [][]string{all, ranked, scanned} {
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestSetAgreesWithAList(t *testing.T) {
	odd := []string{"", "a", "-0", "01", "+1", "9223372036854775807", "-9223372036854775808", "9223372036854775808", string(make([]byte, 65))}
	members := rapid.Custom(func(t *rapid.T) (members []string) {
		from, length := rapid.IntRange(-300, 300).Draw(t, "from"), rapid.SampledFrom([]int{1, 3, 20, 130, 400, 0}).Draw(t, "length")
		if length == 0 {
			return []string{rapid.SampledFrom(odd).Draw(t, "odd")}
		}
		for i := range length {
			members = append(members, strconv.Itoa(from-i))
		}
		return members
	})
	rapid.Check(t, func(t *rapid.T) {
		seed := Seed(rapid.Uint64().Draw(t, "seed"))
		set, frozen := NewSet(seed), NewSet(seed)
		var model, frozenModel setModel
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for _, member := range members.Draw(t, "members") {
					if added := model.add(member); set.Add(member) != added || set.TakeChanged() != added || !set.Has(member) {
						t.Fatalf("Add(%q) should give %v", member, added)
					}
				}
			},
			"delete": func(t *rapid.T) {
				for _, member := range members.Draw(t, "members") {
					i := slices.Index(model.members, member)
					if found := i >= 0; set.Delete(member) != found || set.TakeChanged() != found || set.Has(member) {
						t.Fatalf("Delete(%q) should give %v", member, found)
					} else if found {
						model.members = slices.Delete(model.members, i, i+1)
					}
				}
			},
			"clone": func(*rapid.T) {
				frozen, frozenModel = set.Clone(), setModel{slices.Clone(model.members), model.unsorted}
			},
			"swap": func(*rapid.T) { set, frozen, model, frozenModel = frozen, set, frozenModel, model },
			"decode": func(t *rapid.T) {
				var e wire.Encoder
				set.Encode(&e)
				d := wire.NewDecoder(e.Encoded())
				decoded := DecodeSet(d, seed)
				if err := d.Close(); err != nil || decoded.Bytes() != set.Bytes() {
					t.Fatalf("decoding gave %d bytes for %d, and error %v", decoded.Bytes(), set.Bytes(), err)
				}
				set = decoded
			},
		})
		model.check(t, set)
		frozenModel.check(t, frozen)
	})
}
