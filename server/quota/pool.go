// Package quota bounds the memory that all the clients of a node hold together.
//
// A client may take more while the others hold less than the limit. So the total
// passes the limit by at most the largest client's part, that client can always go on,
// and clients that each have half of a large request cannot wait for each other for ever.
//
// A client that has not read its replies is slowed sooner, which keeps a quarter of the
// limit for those that have. If slowing is not enough, the largest client is evicted.
//
// Buffers count in whole granules, so a client with small requests and replies never
// touches the Pool, and never waits.
package quota

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Granule is the unit in which buffers are counted.
const Granule = 32 << 10

// Pool is the memory of all clients. It is safe for concurrent use.
type Pool struct {
	isOverrun   func(used int64) bool
	limit, used atomic.Int64
	// hasWaiters and isWatched are set with mu held.
	hasWaiters, isWatched atomic.Bool

	mu       sync.Mutex
	accounts map[*Account]struct{}
	slowed   []*Account
	// queue has the reservations that wait for room, oldest first, and grantedAt is when it last moved.
	queue     []*Reservation
	grantedAt time.Time
}

// New returns an empty Pool. Messages, and the replies to writes, cannot wait for room.
// isOverrun says whether they have taken so much that the node is in danger.
func New(limit int64, isOverrun func(used int64) bool) *Pool {
	p := &Pool{isOverrun: isOverrun, accounts: map[*Account]struct{}{}}
	p.limit.Store(limit)
	return p
}

// Limit returns the limit.
func (p *Pool) Limit() int64 { return p.limit.Load() }

// SetLimit changes it.
func (p *Pool) SetLimit(bytes int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit.Store(bytes)
	p.review()
}

// Used returns what the clients hold.
func (p *Pool) Used() int64 { return p.used.Load() }

// IsTight reports whether clients that have not read their replies are being slowed.
func (p *Pool) IsTight() bool { return p.Used() >= p.Limit()-p.Limit()/4 }

// review resumes the waiting clients for which there is room, and starts the watch if the pool is under pressure.
// It must be called with p.mu held.
func (p *Pool) review() {
	// This is set first, so bytes that are released meanwhile are seen here or bring another review.
	p.hasWaiters.Store(true)
	p.queue = slices.DeleteFunc(p.queue, func(r *Reservation) bool {
		if !r.account.hasRoom() {
			return false
		}
		r.grant(r.wanted)
		p.grantedAt = time.Now()
		r.account.client.Interrupt()
		return true
	})
	p.slowed = slices.DeleteFunc(p.slowed, func(a *Account) bool {
		a.isSlowed = a.mustSlow()
		if !a.isSlowed {
			a.client.Interrupt()
		}
		return !a.isSlowed
	})
	p.hasWaiters.Store(len(p.queue)+len(p.slowed) > 0)
	if p.isUnderPressure() && !p.isWatched.Swap(true) {
		go p.watch()
	}
}

func (p *Pool) isUnderPressure() bool { return p.hasWaiters.Load() || p.Used() > p.Limit() }
