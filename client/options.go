package client

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

const (
	// DefaultTTL is the length of a lease without the TTL option.
	DefaultTTL = 10 * time.Second
	// MinTTL leaves time for a renewal to reach a majority's disks. To outlast
	// the death of a leader, a lease needs a few seconds.
	MinTTL = 100 * time.Millisecond

	longest = limits.LeaseMillis * time.Millisecond
)

// LockOption changes how a lock is taken.
type LockOption func(*request)

// TTL sets the length of the lease, which is how long the lock stays taken after
// its holder dies. The holder outlasts an outage of about half of it.
func TTL(ttl time.Duration) LockOption { return func(r *request) { r.ttl = ttl } }

// FirstTTL makes the lease last at least this long from the grant, even if the holder
// dies. Unlock still ends it at once: see [Lease.UnlockAfter].
func FirstTTL(ttl time.Duration) LockOption { return func(r *request) { r.firstTTL = ttl } }

// Wait bounds the time in the queue. After it, Lock gives ErrHeld.
func Wait(wait time.Duration) LockOption { return func(r *request) { r.wait = wait } }

// Shared asks for a read lock, which excludes only holders that are not shared.
func Shared() LockOption { return func(r *request) { r.mode = append(r.mode, "SHARED") } }

// Limit makes the lock a semaphore of n holders. All must give the same n.
func Limit(n int) LockOption { return func(r *request) { r.mode = append(r.mode, "LIMIT", n) } }

// Note is shown with the holder or the waiter to whoever looks at the lock.
func Note(text string) LockOption { return func(r *request) { r.note = text } }

// Owner makes the lock re-entrant. The leases of one owner share one grant and
// one token, and the grant ends when all are unlocked. An owner has one place in
// a queue, so it must not wait for a lock twice at once.
func Owner(id string) LockOption {
	return func(r *request) { r.owner, r.hold = id, rand.Text() }
}

// WatchBreaks makes a lease learn at once that its lock was broken, and not at
// its next renewal. It takes a connection for as long as the lease lasts.
func WatchBreaks() LockOption { return func(r *request) { r.watchBreaks = true } }

// request is what one lease asks for.
type request struct {
	names               []string
	owner, hold, note   string
	mode                []any
	ttl, firstTTL, wait time.Duration
	watchBreaks         bool
}

func newRequest(names []string, options []LockOption) (*request, error) {
	r := &request{names: distinct(names), owner: rand.Text(), ttl: DefaultTTL, wait: longest}
	for _, option := range options {
		option(r)
	}
	r.ttl, r.wait = r.ttl.Truncate(time.Millisecond), min(r.wait, longest)
	switch {
	case len(names) == 0:
		return nil, errors.New("no lock was named")
	case r.ttl < MinTTL || r.ttl > longest:
		return nil, fmt.Errorf("the TTL is %v: it must be from %v to 10 years", r.ttl, MinTTL)
	}
	return r, nil
}

// distinct drops repeated names, and keeps the first one first.
func distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		repeated := seen[name]
		seen[name] = true
		return repeated
	})
}

// acquire returns the command that takes the locks.
func (r *request) acquire(wait time.Duration) []any {
	args := []any{"LOCK.ACQUIRE"}
	if len(r.names) > 1 {
		args = []any{"LOCK.ACQUIREALL", len(r.names)}
	}
	for _, name := range r.names {
		args = append(args, name)
	}
	args = append(args, r.owner, millis(max(r.ttl, r.firstTTL)), "WAIT", millis(wait), "HOLD", r.hold, "NOTE", r.note)
	return append(args, r.mode...)
}

// millis rounds a duration up to what a lock command takes.
func millis(d time.Duration) int64 {
	return (min(max(d, 0), longest) + time.Millisecond - 1).Milliseconds()
}

// renewEvery leaves two thirds of a lease in which to find a node that answers.
func (r *request) renewEvery() time.Duration { return r.ttl / 3 }

// trusted is how much of a lease the client relies on. The rest is for clocks
// that run apart, and for the holder to stop in.
func (r *request) trusted() time.Duration { return r.ttl - r.ttl/10 }

// retryPolicy gets a renewal past two silent nodes, however short the lease.
func (r *request) retryPolicy() retryPolicy {
	return retryPolicy{hedgeDelay: min(defaultHedgeDelay, r.ttl/10)}
}
