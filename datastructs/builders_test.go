package datastructs

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// forSeeds runs a test with sizes on both sides of each change of form.
func forSeeds(t *testing.T, test func(t *testing.T, random *rand.Rand, size int)) {
	sizes := []int{0, 1, 2, 56, 57, 64, 65, SmallLen, SmallLen + 1, 200, SortedIntegers, SortedIntegers + 1, 900, 4097, 7000}
	for seed := range 4 * len(sizes) {
		t.Run(strconv.Itoa(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(uint64(seed), 0)), sizes[seed%len(sizes)]) })
	}
}

// randomMembers returns so many distinct strings, and some of them again. They begin
// with some integers, and may have one that is too long to be packed.
func randomMembers(random *rand.Rand, size int) (members []string) {
	integers, long := random.IntN(2*size+1), random.IntN(3*size+1)
	for i, n := range random.Perm(size) {
		member := strconv.Itoa(n - size/2)
		if i == long {
			member += strings.Repeat("x", packedTextBytes-random.IntN(5))
		} else if i >= integers {
			member = "member:" + member
		}
		members = append(members, member)
		if random.IntN(4) == 0 {
			members = append(members, members[random.IntN(len(members))])
		}
	}
	return members
}

func randomScore(random *rand.Rand) float64 {
	return [...]float64{0, math.Copysign(0, -1), math.Inf(-1), float64(random.IntN(9)), random.NormFloat64()}[random.IntN(5)]
}

type container interface {
	Bytes() int64
	Encode(*wire.Encoder)
}

// stateOf returns all that replicas must agree on.
func stateOf(c container) string {
	var e wire.Encoder
	e.Int(c.Bytes())
	c.Encode(&e)
	return string(e.Encoded())
}

func requireSame(t *testing.T, what string, got, want container) {
	t.Helper()
	if stateOf(got) != stateOf(want) {
		t.Fatalf("%s differs from the model", what)
	}
}

// requireSameIndex also looks at the part of a sorted set that is not encoded.
func requireSameIndex(t *testing.T, what string, got, want *SortedSet) {
	t.Helper()
	requireSame(t, what, got, want)
	if !want.IsPacked() && (got.index.scores.Len() != want.Len() ||
		!slices.Equal(slices.Collect(got.index.scores.All()), slices.Collect(want.index.scores.All()))) {
		t.Fatalf("the scores of %s differ from the model", what)
	}
}

func TestHashBuilderAgreesWithSet(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, size int) {
		builder, model, fields := NewHash(7).Builder(), NewHash(7), randomMembers(random, size)
		for _, field := range fields {
			value := fields[random.IntN(len(fields))]
			if builder.Add(field, value) != model.SetIfAbsent(field, value) || builder.Bytes() != model.Bytes() {
				t.Fatalf("the builder differs at %q", field)
			}
		}
		built := builder.Finish()
		requireSame(t, "the hash", built, model)
		frozen, frozenModel := built.Clone(), model.Clone()
		for _, field := range fields[:len(fields)/2] {
			if built.Delete(field) != model.Delete(field) || built.Set(field+"'", "") != model.Set(field+"'", "") {
				t.Fatalf("the hash differs at %q", field)
			}
		}
		requireSame(t, "the changed hash", built, model)
		requireSame(t, "its clone", frozen, frozenModel)
	})
}

func TestSetBuilderAgreesWithAdd(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, size int) {
		builder, model := NewSet(7).Builder(), NewSet(7)
		for _, member := range randomMembers(random, size) {
			if builder.Add(member) != model.Add(member) || builder.Bytes() != model.Bytes() {
				t.Fatalf("the builder differs at %q", member)
			}
		}
		built := builder.Finish()
		requireSame(t, "the set", built, model)
		if built.TakeChanged() != model.TakeChanged() {
			t.Fatal("the change mark is wrong")
		}
	})
}

func TestSortedSetBuilderAgreesWithAScoreFiller(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, size int) {
		builder, model, members := NewSortedSet(7).Builder(), NewSortedSet(7), randomMembers(random, size)
		var filler ScoreFiller
		for _, member := range members {
			item := Scored{member, randomScore(random)}
			_, had := model.Score(member)
			if !had {
				filler.Add(model, item)
			}
			if builder.Add(item) == had || builder.Bytes() != model.Bytes() {
				t.Fatalf("the builder differs at %v", item)
			}
		}
		built := builder.Finish()
		requireSameIndex(t, "the set", built, model)
		frozen, frozenModel := built.Clone(), model.Clone()
		for _, member := range members[:len(members)/2] {
			score := randomScore(random)
			built.Set(member, score)
			model.Set(member, score)
		}
		requireSameIndex(t, "the changed set", built, model)
		requireSameIndex(t, "its clone", frozen, frozenModel)
	})
}

func TestDequeBuilderAgreesWithInsert(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, size int) {
		builder, model := NewDeque().Builder(), NewDeque()
		for _, element := range randomMembers(random, size)[:size] {
			builder.Add(element)
			model.Insert(model.Len(), element)
		}
		built := builder.Finish()
		requireSame(t, "the deque", built, model)
		frozen, frozenModel := built.Clone(), model.Clone()
		for range 20 {
			from := random.IntN(model.Len() + 1)
			to := from + random.IntN(model.Len()-from+1)/4
			for _, d := range []*Deque{built, model} {
				d.Delete(from, to)
				d.Insert(from, "new")
			}
		}
		requireSame(t, "the changed deque", built, model)
		requireSame(t, "its clone", frozen, frozenModel)
	})
}
