package datastructs

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// shapeOf lists a trie's nodes, by their counts.
func shapeOf(n *dictNode[int]) []int {
	shape := []int{n.count}
	if n.children != nil {
		for i := range n.children {
			shape = append(shape, shapeOf(&n.children[i])...)
		}
	}
	return shape
}

func TestALoadedDictIsTheOneThatPutBuilds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed := Seed(rapid.Uint64().Draw(t, "seed"))
		source := NewDict[int](seed)
		for i := range rapid.SampledFrom([]int{0, 1, dictLeafMax, dictLeafMax + 1, dictFanout * dictLeafMax, 3000}).Draw(t, "keys") {
			source.Put(strconv.Itoa(i), "", 0)
		}
		entries := slices.Collect(source.All())
		for range min(len(entries), rapid.IntRange(0, 2).Draw(t, "repeats")) {
			place := rapid.IntRange(0, len(entries)-1)
			entries = slices.Insert(entries, place.Draw(t, "to"), entries[place.Draw(t, "from")])
		}

		loaded, plain := NewDict[int](seed), NewDict[int](seed)
		loader := loaded.Loader()
		for i, e := range entries {
			stored, old, replaced := loader.Put(e.Key(), "text", i)
			if wantStored, wantOld, wantReplaced := plain.Put(e.Key(), "text", i); stored != wantStored || old != wantOld || replaced != wantReplaced {
				t.Fatalf("Put(%s) = %v, %v, %v; want %v, %v, %v", e.Key(), stored, old, replaced, wantStored, wantOld, wantReplaced)
			}
		}
		loader.Finish()
		frozen := loaded.Clone()
		for i := range 500 {
			loaded.Delete(strconv.Itoa(i))
			loaded.Put("new"+strconv.Itoa(i), "", i)
		}
		for rank, want := range slices.Collect(plain.All()) {
			if got, _ := frozen.Get(want.Key()); got != want || frozen.At(rank) != want {
				t.Fatalf("rank %d has %v, and its key has %v; want %v", rank, frozen.At(rank), got, want)
			}
		}
		isInOrder := len(entries) == source.Len()
		if frozen.Len() != plain.Len() || isInOrder && !slices.Equal(shapeOf(&frozen.root), shapeOf(&source.root)) {
			t.Fatal("the tries differ")
		}
	})
}

func TestALoaderKeepsKeysWhoseHashesAreCloseOrCollide(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		source := NewDict[int](0)
		for _, hash := range rapid.SliceOfN(rapid.Uint32(), 1, 6).Draw(t, "hashes") {
			for i := range rapid.IntRange(1, 2*dictLeafMax).Draw(t, "keys") {
				key := strconv.Itoa(i)
				source.root.put(Entry[int]{hash: hash, keyLen: uint32(len(key)), data: key}, 0, source.owner)
			}
		}
		loaded := NewDict[int](0)
		loader := loaded.Loader()
		for e := range source.All() {
			loader.add(e)
		}
		loader.Finish()
		for rank, e := range slices.Collect(source.All()) {
			if loaded.At(rank) != e {
				t.Fatalf("rank %d has %v, want %v", rank, loaded.At(rank), e)
			}
		}
		for e := range source.All() {
			if _, found := loaded.root.delete(e.hash, e.Key(), 0, loaded.owner); !found {
				t.Fatalf("%v is not on its path", e)
			}
		}
	})
}
