// Package impure is what the purity test must catch, beside what it must allow.
package impure

import (
	secure "crypto/rand"
	"fmt"
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"sync"
	. "time"
)

type table map[string]int

func clock(then Time) {
	_ = Now()     // want: reads the clock
	read := Since // want: reads the clock
	_ = read(then) + 3*Second
}

func randomness() {
	_ = rand.IntN(6)       // want: draws randomness
	_ = secure.Text()      // want: draws randomness
	_ = maphash.MakeSeed() // want: draws randomness
	_ = rand.New(rand.NewPCG(1, 2)).IntN(6)
}

func goroutines(group *sync.WaitGroup) {
	go randomness()      // want: starts a goroutine
	group.Go(randomness) // want: starts a goroutine
}

func inputAndOutput() {
	_ = os.Getenv("TZ") // want: does I/O
	fmt.Println()       // want: does I/O
	println()           // want: does I/O
	_ = fmt.Sprint(1)
}

func order[M ~map[string]int](named table, generic M) {
	for range named { // want: shows a map's order
	}
	for range generic { // want: shows a map's order
	}
	for range maps.All(named) { // want: shows a map's order
	}
	_ = slices.Collect(maps.Values(named)) // want: shows a map's order
	_ = reflect.ValueOf(named).MapKeys()   // want: shows a map's order
	for range slices.Sorted(maps.Keys(named)) {
	}
	_ = maps.Clone(named)
}
