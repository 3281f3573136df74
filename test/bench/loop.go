package main

// The etcd driver has a link to this file, so that one loop times every store. It
// may import only the standard library.

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	valueBytes = 64
	// keys is how many keys a workload spreads over, unless it is about scale.
	keys = 100_000
)

var value = strings.Repeat("x", valueBytes)

// keyName names keys as redis-benchmark does.
func keyName(i int) string { return fmt.Sprintf("key:%012d", i) }

func randomKey() string { return keyName(rand.IntN(keys)) }

// step is what one client does again and again: a request, or a cycle of a lock.
type step func() error

// result is the steps a second of one run, and how long they took.
type result struct {
	Rate              float64
	P50, P99, Slowest time.Duration
}

func repeatFor(length time.Duration, clients []step) (result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), length)
	defer cancel()
	return repeat(ctx, clients)
}

// repeat has each client take its step at least once, and until ctx ends or one
// fails. Steps that have begun by then are finished, and count.
func repeat(ctx context.Context, clients []step) (result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	took, errs := make([][]time.Duration, len(clients)), make([]error, len(clients))
	var running sync.WaitGroup
	start := time.Now()
	for i, take := range clients {
		running.Go(func() {
			defer cancel()
			for more := true; more; more = errs[i] == nil && ctx.Err() == nil {
				sent := time.Now()
				errs[i] = take()
				took[i] = append(took[i], time.Since(sent))
			}
		})
	}
	running.Wait()
	elapsed := time.Since(start)
	return summarize(slices.Concat(took...), elapsed), cmp.Or(errs...)
}

func summarize(took []time.Duration, elapsed time.Duration) result {
	slices.Sort(took)
	n := len(took)
	return result{float64(n) / elapsed.Seconds(), took[n/2], took[n*99/100], took[n-1]}
}
