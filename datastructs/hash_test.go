package datastructs

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

type plainField struct{ name, value string }

// checkHash compares a hash with its fields in the order in which they were added.
func checkHash(t *rapid.T, h LiveHash, model []plainField) {
	var all, scanned, ranked []plainField
	for name, value := range h.All() {
		all = append(all, plainField{name, value})
	}
	visit := func(name, value string) { scanned = append(scanned, plainField{name, value}) }
	for cursor := h.Scan(0, 7, visit); cursor != 0; cursor = h.Scan(cursor, 7, visit) {
		if len(model) <= SmallLen {
			t.Fatal("a small hash took more than one page")
		}
	}
	for rank := range h.Len() {
		name, value := h.At(rank)
		if got, found := h.Get(name); !found || got != value {
			t.Fatalf("Get(%q) = %q, %v, want %q", name, got, found, value)
		}
		ranked = append(ranked, plainField{name, value})
	}
	sorted := func(fields []plainField) []plainField {
		return slices.SortedFunc(slices.Values(fields), func(a, b plainField) int { return strings.Compare(a.name, b.name) })
	}
	if len(model) > SmallLen && h.TimedLen() > 0 { // a scan goes by another order then
		all, scanned = sorted(all), sorted(scanned)
	}
	if want := sorted(model); !slices.Equal(sorted(all), want) || !slices.Equal(sorted(ranked), want) || !slices.Equal(scanned, all) {
		t.Fatal("the fields differ from the model")
	}
	if len(model) <= SmallLen && !slices.Equal(all, model) {
		t.Fatal("a small hash is not in the order of arrival")
	}
}

func TestHashAgreesWithASlice(t *testing.T) {
	values := rapid.SampledFrom([]string{"", "a", "b", "\x00", strings.Repeat("v", packedTextBytes), strings.Repeat("v", packedTextBytes+1)})
	rapid.Check(t, func(t *rapid.T) {
		h, frozen := NewHash(1), NewHash(1)
		var model, frozenModel []plainField
		// eachName gives a run of names, each with its place in the model or -1.
		eachName := func(t *rapid.T, do func(name string, at int)) {
			from := rapid.IntRange(0, 200).Draw(t, "from")
			for i := range rapid.IntRange(1, 100).Draw(t, "length") {
				name := strings.TrimPrefix(strconv.Itoa(from+i), "0")
				h.TakeChanged()
				do(name, slices.IndexFunc(model, func(f plainField) bool { return f.name == name }))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				value, overwrites, set := values.Draw(t, "value"), rapid.Bool().Draw(t, "overwrites"), h.SetIfAbsent
				if overwrites {
					set = h.Set
				}
				eachName(t, func(name string, at int) {
					if set(name, value) != (at < 0) || h.TakeChanged() != (at < 0 || overwrites) {
						t.Fatalf("setting %q, which is at %d", name, at)
					} else if at < 0 {
						model = append(model, plainField{name, value})
					} else if overwrites {
						model[at].value = value
					}
				})
			},
			"delete": func(t *rapid.T) {
				eachName(t, func(name string, at int) {
					if h.Delete(name) != (at >= 0) || h.TakeChanged() != (at >= 0) {
						t.Fatalf("deleting %q, which is at %d", name, at)
					} else if at >= 0 {
						model = slices.Delete(model, at, at+1)
					}
				})
			},
			"check":   func(t *rapid.T) { checkHash(t, h.Whole(), model) },
			"restore": func(t *rapid.T) { h = restored(t, h, func(d *wire.Decoder) *Hash { return DecodeHash(d, 1) }) },
			"clone":   func(*rapid.T) { frozen, frozenModel = h.Clone(), slices.Clone(model) },
			"swap":    func(*rapid.T) { h, frozen, model, frozenModel = frozen, h, frozenModel, model },
		})
		checkHash(t, h.Whole(), model)
		checkHash(t, frozen.Whole(), frozenModel)
	})
}

func TestHashKnowsItsSize(t *testing.T) {
	checkBytesEstimate(t, func() interface{ Bytes() int64 } {
		h := NewHash(1)
		for i := range 100_000 {
			h.Set("field:"+strconv.Itoa(1e7+i), "a short value")
		}
		return h
	})
}
