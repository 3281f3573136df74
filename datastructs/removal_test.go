package datastructs

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestTreeIsBuiltAndCutInBulk(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model := make([]treeItem, rapid.SampledFrom([]int{0, 1, 57, 900, 3137, 9000, 180_000}).Draw(t, "count"))
		for i := range model {
			model[i].key = i
		}
		tree := treeOf(compareTreeItems, len(model), func(rank int) treeItem { return model[rank] })
		frozen, frozenModel := tree.Clone(), slices.Clone(model)
		for range 4 {
			checkTreeShape(t, &tree.root, 0)
			from := rapid.IntRange(0, len(model)).Draw(t, "from")
			to := rapid.IntRange(from, len(model)).Draw(t, "to")
			if rapid.Bool().Draw(t, "counts from the end") {
				to = len(model) - (to - from)
			}
			tree.DeleteRanks(from, to)
			model = slices.Delete(model, from, to)
		}
		checkTreeShape(t, &tree.root, 0)
		checkTreeShape(t, &frozen.root, 0)
		if !slices.Equal(slices.Collect(tree.All()), model) || !slices.Equal(slices.Collect(frozen.All()), frozenModel) {
			t.Fatal("the tree or its clone differs from the model")
		}
	})
}

func TestDeleteRanksAgreesWithDeleteAndIsUndone(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, size int) {
		z, model := NewSortedSet(7), NewSortedSet(7)
		set := func(members []string) {
			for _, member := range members {
				score := randomScore(random)
				z.Set(member, score)
				model.Set(member, score)
			}
		}
		set(randomMembers(random, size))
		original := model.Clone()
		var journal Journal
		for range 8 {
			count := random.IntN(model.Len()+1) >> random.IntN(7)
			from := random.IntN(model.Len() - count + 1)
			frozen, frozenModel := original, original
			if random.IntN(2) == 0 {
				frozen, frozenModel = z.Clone(), model.Clone()
			}
			z.Record(&journal)
			z.DeleteRanks(from, from+count)
			if count == model.Len() && count > 0 {
				model = NewSortedSet(7)
			} else {
				for range count {
					model.Delete(model.At(from).Member)
				}
			}
			set(randomMembers(random, 3))
			z.Record(nil)
			requireSameIndex(t, "the set", z, model)
			requireSameIndex(t, "its clone", frozen, frozenModel)
		}
		journal.Undo()
		requireSameIndex(t, "the set after an undo", z, original)
	})
}

func TestDeleteAtAgreesWithDeleteAndIsUndone(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, size int) {
		s, model := NewSet(7), NewSet(7)
		for _, member := range randomMembers(random, size) {
			s.Add(member)
			model.Add(member)
		}
		frozen, original := s.Clone(), model.Clone()
		var journal Journal
		s.Record(&journal)
		for range size - random.IntN(size+1)/8 {
			rank := random.IntN(model.Len())
			want := model.At(rank)
			model.Delete(want)
			if got := s.DeleteAt(rank); got != want || !s.TakeChanged() {
				t.Fatalf("rank %d had %q, not %q", rank, got, want)
			}
		}
		s.Record(nil)
		requireSame(t, "the set", s, model)
		requireSame(t, "its clone", frozen, original)
		journal.Undo()
		requireSame(t, "the set after an undo", s, original)
	})
}

func TestASortedSetShrinksAsARangeIsCut(t *testing.T) {
	checkBytesEstimate(t, func() interface{ Bytes() int64 } {
		builder := NewSortedSet(1).Builder()
		for i, member := range randomMembers(rand.New(rand.NewPCG(1, 0)), 200_000) {
			builder.Add(Scored{"a longer name:" + member, float64(i)})
		}
		z := builder.Finish()
		z.DeleteRanks(10_000, z.Len()-10_000)
		return z
	})
}
