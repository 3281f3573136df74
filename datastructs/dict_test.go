package datastructs

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func dictContents(d *Dict[int]) map[string]int {
	contents := map[string]int{}
	for e := range d.All() {
		contents[e.Key()] = e.Value
	}
	return contents
}

func TestDictAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed := Seed(rapid.Uint64().Draw(t, "seed"))
		dict, model := NewDict[int](seed), map[string]int{}
		frozen, frozenModel := dict.Clone(), map[string]int{}
		span := func(t *rapid.T) (int, int) {
			from := rapid.IntRange(0, 2000).Draw(t, "from")
			return from, from + rapid.IntRange(1, 1500).Draw(t, "length")
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				from, to := span(t)
				for i := from; i < to; i++ {
					key := strconv.Itoa(i)
					want, had := model[key]
					if _, old, replaced := dict.Put(key, "text", from); replaced != had || old.Value != want {
						t.Fatalf("Put(%s) replaced %v, %v; want %v, %v", key, old.Value, replaced, want, had)
					}
					model[key] = from
				}
			},
			"delete": func(t *rapid.T) {
				from, to := span(t)
				for i := from; i < to; i++ {
					key := strconv.Itoa(i)
					_, had := model[key]
					if _, found := dict.Delete(key); found != had {
						t.Fatalf("Delete(%s) = %v, want %v", key, found, had)
					}
					delete(model, key)
				}
			},
			"clone": func(*rapid.T) { frozen, frozenModel = dict.Clone(), maps.Clone(model) },
			"swap":  func(*rapid.T) { dict, frozen, model, frozenModel = frozen, dict, frozenModel, model },
		})
		if !maps.Equal(dictContents(dict), model) || !maps.Equal(dictContents(frozen), frozenModel) {
			t.Fatal("contents differ from the model")
		}
		rebuilt := NewDict[int](seed)
		for key, value := range model {
			if e, ok := dict.Get(key); !ok || e.Value != value || e.Text() != "text" {
				t.Fatalf("Get(%s) = %+v, %v", key, e, ok)
			}
			rebuilt.Put(key, "text", value)
		}
		for rank, e := range slices.Collect(rebuilt.All()) {
			if dict.At(rank) != e {
				t.Fatalf("rank %d depends on the order of insertion", rank)
			}
		}
	})
}

func TestDictScanMeetsEachLastingKeyOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dict := NewDict[int](Seed(rapid.Uint64().Draw(t, "seed")))
		lasting := rapid.IntRange(0, 500).Draw(t, "lasting")
		for i := range lasting {
			dict.Put("lasting"+strconv.Itoa(i), "", 1)
		}
		seen := 0
		for cursor := uint64(0); ; {
			next := dict.Scan(cursor, rapid.IntRange(20, 200).Draw(t, "count"), func(e Entry[int]) { seen += e.Value })
			if next == 0 {
				break
			}
			if next <= cursor {
				t.Fatalf("cursor went from %d to %d", cursor, next)
			}
			cursor = next
			grow := rapid.Bool().Draw(t, "grow")
			for i := range 1000 {
				if grow {
					dict.Put(strconv.Itoa(i), "", 0)
				} else {
					dict.Delete(strconv.Itoa(i))
				}
			}
		}
		if seen != lasting {
			t.Fatalf("met %d of %d keys", seen, lasting)
		}
	})
}

func TestDictKeepsKeysWhoseHashesCollide(t *testing.T) {
	var root dictNode[int]
	o := new(owner)
	const keys = 3 * dictLeafMax
	for i := range keys {
		key := strconv.Itoa(i)
		root.put(Entry[int]{Value: i, hash: 7, keyLen: uint32(len(key)), data: key}, 0, o)
	}
	for i := range keys {
		if e, found := root.delete(7, strconv.Itoa(i), 0, o); !found || e.Value != i {
			t.Fatalf("key %d: got %v, %v", i, e.Value, found)
		}
	}
}

func TestShortKeysHashAsTheLibraryHasThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed, text := rapid.Uint64().Draw(t, "seed"), string(rapid.SliceOfN(rapid.Byte(), 2*xxStripeBytes, 2*xxStripeBytes).Draw(t, "text"))
		for length := range len(text) {
			if got, want := xxh64(text[:length], seed), streamedXXH64(text[:length], seed); got != want {
				t.Fatalf("%d bytes give %x, want %x", length, got, want)
			}
		}
	})
}
