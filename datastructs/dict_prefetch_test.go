package datastructs

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestPrefetchTakesAnyKeysAndChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, prefetchLeastLen, 6 * prefetchLeastLen} { // in the last, many leaves are empty
		dict := NewDict[int](Seed(size))
		dict.Put("", "", -1)
		for i := range size {
			dict.Put(strconv.Itoa(i), "", i)
		}
		before := dictContents(dict)
		for range 2000 {
			keys := []string{"", strings.Repeat("k", prefetchKeyBytes+1)}
			for range 2 * PrefetchLen {
				keys = append(keys, strconv.Itoa(random.IntN(2*size+1)))
			}
			keys = keys[random.IntN(3):][:random.IntN(2*PrefetchLen)]
			dict.Prefetch(len(keys), func(i int) string { return keys[i] })
		}
		if !maps.Equal(dictContents(dict), before) {
			t.Errorf("a Dict of %d keys has changed", size)
		}
	}
}
