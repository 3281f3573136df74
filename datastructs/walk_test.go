package datastructs

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestLongWalksKeepTheirOrderAndStopWhenTold(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, size int) {
		z, h := NewSortedSet(7), NewHash(7)
		for _, member := range randomMembers(random, size) {
			z.Set(member, randomScore(random))
			h.Set(member, "")
		}
		last, rank := random.IntN(size+size/2+1), 0
		for item := range z.Range(0, size, true) {
			if item != z.At(size-1-rank) {
				t.Fatalf("the sorted set yields %v at %d", item, rank)
			}
			rank++
			if rank > last {
				break
			}
		}
		var fields []string
		for field := range h.Whole().All() {
			if size > SmallLen && field != h.table.fields.At(len(fields)).Key() {
				t.Fatalf("the hash yields %q at %d", field, len(fields))
			}
			if fields = append(fields, field); len(fields) > last {
				break
			}
		}
		if want := min(last+1, size); rank != want || len(fields) != want {
			t.Fatalf("the walks yield %d and %d items, not %d", rank, len(fields), want)
		}
	})
}

func TestTextBytesAddUp(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, size int) {
		z, h, s, d := NewSortedSet(7), NewHash(7), NewSet(7), NewDeque()
		var members []string
		for _, member := range randomMembers(random, size) {
			if s.Add(member) {
				z.Set(member, float64(len(members)))
				h.Set(member, "abc")
				d.Insert(d.Len(), member)
				members = append(members, member)
			}
		}
		from := random.IntN(size + 1)
		to := from + random.IntN(size-from+1)
		all, some := len(strings.Join(members, "")), len(strings.Join(members[from:to], ""))
		fields, values := h.Whole().TextBytes()
		got := []int{s.TextBytes(), fields, values, d.TextBytes(0, size), d.TextBytes(from, to), z.TextBytes(from, to)}
		if want := []int{all, all, 3 * size, all, some, some}; !slices.Equal(got, want) {
			t.Fatalf("got %v, not %v", got, want)
		}
	})
}
