package datastructs

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestHashChainsAgreeWithAMap(t *testing.T) {
	forSeeds(t, func(t *testing.T, random *rand.Rand, size int) {
		var chains hashChains
		model, place := map[uint32][]int{}, 0
		for range 3 {
			run, shift := make([]uint32, random.IntN(size+1)), random.IntN(24)
			for i := range run {
				run[i] = random.Uint32() >> shift
			}
			if random.IntN(4) > 0 {
				slices.Sort(run)
			}
			for _, hash := range run {
				if got := slices.Sorted(chains.placesOf(hash)); !slices.Equal(got, model[hash]) {
					t.Fatalf("%d is at %v, not %v", hash, got, model[hash])
				}
				chains.add(hash)
				model[hash] = append(model[hash], place)
				place++
			}
		}
	})
}
