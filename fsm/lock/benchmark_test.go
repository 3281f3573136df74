package lock_test

import (
	"strconv"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/lock"
)

const hour = 3_600_000

// spread visits the numbers below n out of order, so that the cache does not help.
func spread(i, n int) int { return i * 7919 % n }

// BenchmarkLocks releases one of many held locks, and acquires it again.
func BenchmarkLocks(b *testing.B) {
	for _, held := range []int{100, 10_000, 1_000_000} {
		b.Run("held="+strconv.Itoa(held), func(b *testing.B) {
			table := lock.New(1, fsm.NoObserver{})
			r := request("", 1, hour, 0)
			for i := range held {
				r.Names[0] = strconv.Itoa(i)
				acquire(b, table, r, 1)
			}
			for i := 0; b.Loop(); i++ {
				r.Names[0] = strconv.Itoa(spread(i, held))
				if !table.Release(r.Names[0], r.Owner, "", lock.AnyToken, at(1)) || acquire(b, table, r, 1) == lock.NoToken {
					b.Fatal("the lock did not change hands")
				}
			}
		})
	}
}

// BenchmarkHandOver releases a lock to its first waiter, and queues at the back.
func BenchmarkHandOver(b *testing.B) {
	withQueues(b, func(b *testing.B, table *lock.Table, calls []lock.Request) {
		for i := 0; b.Loop(); i++ {
			r := calls[i%len(calls)]
			if table.Renew("a", r.Owner, hour, at(1)) == lock.NoToken {
				b.Fatal("the lock went out of turn")
			}
			table.Release("a", r.Owner, "", lock.AnyToken, at(1))
			acquire(b, table, r, 1)
		}
	})
}

// BenchmarkCancel takes a waiter from anywhere in a queue, and queues it again.
func BenchmarkCancel(b *testing.B) {
	withQueues(b, func(b *testing.B, table *lock.Table, calls []lock.Request) {
		waiters := calls[1:]
		for i := 0; b.Loop(); i++ {
			r := waiters[spread(i, len(waiters))]
			if table.Cancel(r, at(1)); table.Waiters() != len(waiters)-1 {
				b.Fatal("the waiter stayed")
			}
			acquire(b, table, r, 1)
		}
	})
}

// withQueues runs a benchmark on a lock that the first call holds and the rest wait for.
func withQueues(b *testing.B, run func(b *testing.B, table *lock.Table, calls []lock.Request)) {
	for _, waiters := range []int{100, 1000, 10_000, 100_000} {
		b.Run("waiters="+strconv.Itoa(waiters), func(b *testing.B) {
			table, calls := lock.New(1, fsm.NoObserver{}), make([]lock.Request, 1+waiters)
			for i := range calls {
				calls[i] = request("a", 1+i, hour, hour)
				acquire(b, table, calls[i], 1)
			}
			run(b, table, calls)
		})
	}
}
