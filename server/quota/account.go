package quota

import (
	"slices"
	"sync/atomic"
	"time"
)

// Client is the connection behind an Account. Its methods must not wait, or use the Pool.
type Client interface {
	// Interrupt says that the room which the client was refused may now be granted.
	Interrupt()
	// Progress changes whenever the client sends or reads anything.
	Progress() int64
	// IsProtected reports that closing the client would do harm, and so must be a last resort.
	IsProtected() bool
	// Evict closes it.
	Evict()
}

// Account is what one client holds of a Pool.
type Account struct {
	// Input is for what has been received, and Reply for the replies being built.
	Input, Reply Reservation

	pool   *Pool
	client Client
	// held is all its bytes, and unsent those that wait for the client to read them.
	held, unsent atomic.Int64

	// The rest is guarded by the pool's mutex.
	isSlowed, isEvicted bool
	progress            int64
	progressAt          time.Time
}

// Open returns the Account of a new client.
func (p *Pool) Open(client Client) *Account {
	a := &Account{pool: p, client: client}
	a.Input.account, a.Reply.account = a, a
	p.mu.Lock()
	defer p.mu.Unlock()
	p.accounts[a] = struct{}{}
	return a
}

// Close gives back the reservations. Whoever has called Add must give those bytes back.
func (a *Account) Close() {
	a.Input.Set(0)
	a.Reply.Set(0)
	a.pool.mu.Lock()
	defer a.pool.mu.Unlock()
	delete(a.pool.accounts, a)
}

// AddUnsent is Add for the bytes that wait for the client to read them.
func (a *Account) AddUnsent(bytes int) {
	a.unsent.Add(int64(bytes))
	a.Add(bytes)
}

// Add counts bytes that cannot wait for room, or with a negative number gives them back.
// Any goroutine may call it.
func (a *Account) Add(bytes int) {
	p := a.pool
	a.add(int64(bytes))
	if bytes < 0 && p.hasWaiters.Load() || bytes > 0 && !p.isWatched.Load() && p.Used() > p.Limit() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.review()
	}
}

// MayProceed reports whether more of the client's requests may be served. If not, the
// client is interrupted once they may.
func (a *Account) MayProceed() bool {
	if !a.mustSlow() {
		return true
	}
	p := a.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if !a.isSlowed {
		a.isSlowed = true
		p.slowed = append(p.slowed, a)
		p.review()
	}
	return !a.isSlowed
}

func (a *Account) mustSlow() bool { return a.isBehind() && a.pool.IsTight() }

func (a *Account) isBehind() bool { return a.unsent.Load() >= Granule }

// hasRoom reports whether the client may take more, which it may while the others hold less than the limit.
func (a *Account) hasRoom() bool { return a.Others() < a.pool.Limit() }

// Others returns what all the other clients hold.
func (a *Account) Others() int64 { return a.pool.Used() - a.held.Load() }

func (a *Account) add(bytes int64) {
	a.held.Add(bytes)
	a.pool.used.Add(bytes)
}

// Reservation is the room for one buffer. One goroutine at a time may use it.
type Reservation struct {
	account *Account
	// settled is the size that its user knows it to have, or -1 after a refusal.
	settled int64
	// bytes is what was last granted, before it was rounded down to whole granules.
	bytes int

	// These are guarded by the pool's mutex. wanted is 0 unless it is in the queue.
	size, wanted int64
}

// Try changes the size, unless that is growth for which there is no room. Then the
// reservation is queued, and its client is interrupted once a second Try will succeed.
func (r *Reservation) Try(bytes int) bool {
	size := int64(bytes) &^ (Granule - 1)
	isGranted := size == r.settled || r.resize(size, false)
	if isGranted {
		r.bytes = bytes
	}
	return isGranted
}

// Covers reports whether a buffer of some size is within what has been granted.
func (r *Reservation) Covers(bytes int) bool { return bytes < Granule || bytes <= r.bytes }

// Set changes the size, whether there is room or not.
func (r *Reservation) Set(bytes int) {
	r.bytes = bytes
	if size := int64(bytes) &^ (Granule - 1); size != r.settled {
		r.resize(size, true)
	}
}

func (r *Reservation) resize(size int64, always bool) (done bool) {
	p := r.account.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.review()
	if !always && size > r.size && !r.account.hasRoom() {
		if len(p.queue) == 0 {
			p.grantedAt = time.Now()
		}
		if r.wanted == 0 {
			p.queue = append(p.queue, r)
		}
		r.wanted, r.settled = size, -1
		return false
	}
	if r.wanted > 0 {
		p.queue = slices.DeleteFunc(p.queue, func(other *Reservation) bool { return other == r })
	}
	r.grant(size)
	r.settled = size
	return true
}

func (r *Reservation) grant(size int64) {
	r.account.add(size - r.size)
	r.size, r.wanted = size, 0
}
