package fault

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	semaphoreLimit = 2
	// ledger is a list to which the holders of ledgerLock append their tokens.
	ledger, ledgerLock = leasesTag + "ledger", leasesTag + "mutex"

	// The locks share a slot, so that their tokens compare on shards too.
	leasesTag                = "{leases}"
	readWriteLock, semaphore = leasesTag + "read-write", leasesTag + "semaphore"
)

// claim is a way to take locks.
type claim struct {
	names []string
	limit int // as in a hold
	// reenters has the owner take the lock again, and release the first hold.
	reenters bool
}

var claims = []claim{
	{names: []string{ledgerLock}, limit: 1},
	{names: []string{ledgerLock}, limit: 1, reenters: true},
	{names: []string{readWriteLock}, limit: 1},
	{names: []string{readWriteLock}},
	{names: []string{readWriteLock}},
	{names: []string{semaphore}, limit: semaphoreLimit},
	{names: []string{semaphore}, limit: semaphoreLimit},
	{names: []string{semaphore}, limit: semaphoreLimit},
	{names: []string{ledgerLock, readWriteLock}, limit: 1},
	{names: []string{readWriteLock, ledgerLock}, limit: 1},
}

// leases takes locks in every mode through the Go client.
type leases struct {
	*round
	resource resource
	// written has, for each token, whether its guarded write was acknowledged or refused.
	written sync.Map
}

func newLeases(r *round) workload { return &leases{round: r} }

func (l *leases) start() {
	addrs := l.addrs()
	for i, claim := range claims {
		first := i % len(addrs)
		options := client.Options{Addrs: slices.Concat(addrs[first:], addrs[:first]), Timeout: 2 * time.Second, Dialer: l.cluster.Dialer()}
		l.spawn(func(random *mathrand.Rand) {
			for l.think(random, 2) {
				if c, err := client.Dial(l.ctx, options); err == nil {
					for l.think(random, 4) && l.take(c, claim, random) {
					}
					c.Close()
				}
			}
		})
	}
}

// take holds a lock for a while, and reports whether the client lives on.
func (l *leases) take(c *client.Client, claim claim, random *mathrand.Rand) bool {
	ttl := between(random, 300*time.Millisecond, 2*time.Second)
	options := []client.LockOption{client.TTL(ttl), client.Wait(oneOf(random, 0, 200*time.Millisecond, 3*time.Second))}
	switch {
	case claim.limit == 0:
		options = append(options, client.Shared())
	case claim.limit > 1:
		options = append(options, client.Limit(claim.limit))
	case claim.reenters:
		options = append(options, client.Owner(rand.Text()))
	}
	h := hold{limit: claim.limit, asked: l.now()}
	lease, err := c.LockAll(l.ctx, claim.names, options...)
	if err != nil {
		l.expect(err, client.ErrHeld, client.ErrUnavailable, context.Canceled)
		return true
	}
	h.token, h.from = lease.Token(), l.now()
	if claim.reenters {
		lease = l.reenter(c, lease, claim, options)
	}

	sched.Sleep(lease.Context(), between(random, 0, oneOf(random, l.Pace, l.Pace, l.Pace, ttl)))
	if claim.names[0] == ledgerLock {
		l.write(lease)
	}
	dies := random.IntN(12) == 0
	if dies { // its lease must still last as long as it was told
		c.Close()
		h.until = lease.Expiry().Sub(l.began)
	} else {
		h.until = min(l.now(), lease.Expiry().Sub(l.began))
		l.expect(lease.Unlock(), nil, client.ErrLost, client.ErrUnavailable)
	}
	for _, h.name = range claim.names {
		l.resource.used(h)
		l.journal.note(h.from, "held %v", h)
	}
	if dies && claim.names[0] == ledgerLock {
		l.haunt(h, ttl, random)
	}
	return !dies
}

// reenter returns a second lease on the same grant, or failing that the first.
func (l *leases) reenter(c *client.Client, first *client.Lease, claim claim, options []client.LockOption) *client.Lease {
	second, err := c.LockAll(first.Context(), claim.names, options...)
	if err != nil {
		return first
	}
	if second.Token() != first.Token() {
		if first.Context().Err() == nil {
			l.violated("tokens", "the holder of token %d took its lock again, and got %d", first.Token(), second.Token())
		}
		_ = second.Unlock()
		return first
	}
	_ = first.Unlock()
	return second
}

func (l *leases) expect(err error, allowed ...error) {
	if !slices.ContainsFunc(allowed, func(target error) bool { return errors.Is(err, target) }) {
		l.violated("replies", "the Go client gave %v", err)
	}
}

func (l *leases) write(lease *client.Lease) {
	err := lease.Do(context.Background(), "RPUSH", ledger, lease.Token()).Err()
	l.expect(err, nil, client.ErrLost, client.ErrUnavailable, client.ErrUncertain)
	if !errors.Is(err, client.ErrUncertain) {
		l.written.Store(lease.Token(), err == nil)
	}
}

// haunt is a holder that was paused, and writes about when its lease ends.
func (l *leases) haunt(h hold, ttl time.Duration, random *mathrand.Rand) {
	sched.Sleep(l.ctx, between(random, ttl/2, 2*ttl))
	c, token := l.client(oneOf(random, l.nodes...), patient), strconv.FormatInt(h.token, 10)
	defer c.close()
	c.record([]string{"LOCK.GUARD", ledgerLock, token, "RPUSH", ledger, "-" + token})
}

func (l *leases) check() int {
	for _, overlap := range l.resource.overlaps() {
		l.violated("exclusion", "%s", overlap)
	}
	for _, regression := range l.resource.regressions() {
		l.violated("tokens", "%s", regression)
	}
	counts, highest := map[int64]int{}, int64(0)
	for _, item := range l.inspector().retry("LRANGE", ledger, "0", "-1").Items {
		entry := int64(number(item.Text)) // negative from a holder that was paused
		token := max(entry, -entry)
		if counts[entry]++; token < highest || counts[entry] > 1 {
			l.violated("fencing", "a write under token %d took effect after one under %d", token, highest)
		}
		highest = max(highest, token)
	}
	for token, acknowledged := range l.written.Range {
		if found := counts[token.(int64)] > 0; found != acknowledged {
			l.violated("fencing", "the write under token %d: acknowledged is %v, but applied is %v", token, acknowledged, found)
		}
	}
	return len(l.resource.holds)
}
