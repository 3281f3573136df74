package datastructs

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// BenchmarkDict uses keys and values like those of redis-benchmark, in a random order.
func BenchmarkDict(b *testing.B) {
	const text = "0123456789012345678901234567890123456789012345678901234567890123"
	for _, size := range []int{1000, 100_000, 1_000_000} {
		dict, keys := NewDict[*int](1), make([]string, 1<<20)
		for i := range size {
			dict.Put(fmt.Sprintf("key:%012d", i), text, nil)
		}
		for i := range keys {
			keys[i] = fmt.Sprintf("key:%012d", rand.N(size))
		}
		run := func(name string, prefetches bool, use func(key string)) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for i := rand.N(len(keys)); b.Loop(); i = (i + 1) % len(keys) {
					if prefetches && i%PrefetchLen == 0 {
						dict.Prefetch(PrefetchLen, func(j int) string { return keys[i+j] })
					}
					use(keys[i])
				}
			})
		}
		run("Get", false, func(key string) { dict.Get(key) })
		run("PrefetchedGet", true, func(key string) { dict.Get(key) })
		run("Put", false, func(key string) { dict.Put(key, text, nil) })
		run("PrefetchedPut", true, func(key string) { dict.Put(key, text, nil) })
	}
}
