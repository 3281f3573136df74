package quota

import (
	"cmp"
	"slices"
	"time"
)

const (
	watchInterval = 25 * time.Millisecond
	// stallTime is how long a client may neither send nor read before it counts as
	// stalled. The clients that wait for its memory then get it within their usual timeout of 3 s.
	stallTime = 2 * time.Second
	// starvationTime is how long the queue may stand still, whatever holds it up.
	starvationTime = 10 * time.Second
)

// watch evicts clients for as long as the pool is under pressure.
func (p *Pool) watch() {
	for began := time.Now(); p.look(began); {
		time.Sleep(watchInterval)
	}
}

func (p *Pool) look(began time.Time) (again bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isWatched.Store(false) // first, so that pressure which comes meanwhile starts another watch
	if !p.isUnderPressure() {
		return false
	}
	p.isWatched.Store(true)

	holders, used := p.holders()
	var stalled []holder
	var stalledBytes int64
	for _, h := range holders {
		if h.isStalled(began) && !h.isProtected {
			stalled, stalledBytes = append(stalled, h), stalledBytes+h.bytes
		}
	}
	switch {
	case p.isOverrun(used):
		for ; len(holders) > 0 && p.isOverrun(used); holders = holders[1:] {
			holders[0].evict()
			used -= holders[0].bytes
		}
	case len(stalled) > 0 && stalledBytes >= p.Limit()/2: // else they are not the cause
		stalled[0].evict()
	case len(p.queue) > 0 && len(holders) > 0 && time.Since(p.grantedAt) > starvationTime:
		slices.MaxFunc(holders, func(a, b holder) int { return cmp.Compare(a.bytes, b.bytes) }).evict()
		p.grantedAt = time.Now()
	}
	return true
}

// holder is an Account as it was at one look.
type holder struct {
	*Account
	bytes       int64
	isProtected bool
}

// holders returns the accounts that could be evicted, and what they hold. The protected
// come last, and otherwise the largest come first.
func (p *Pool) holders() (all []holder, used int64) {
	for a := range p.accounts {
		if bytes := a.held.Load(); bytes >= Granule && !a.isEvicted {
			all, used = append(all, holder{a, bytes, a.client.IsProtected()}), used+bytes
		}
	}
	slices.SortFunc(all, func(a, b holder) int {
		switch {
		case a.isProtected == b.isProtected:
			return cmp.Compare(b.bytes, a.bytes)
		case a.isProtected:
			return 1
		}
		return -1
	})
	return all, used
}

// isStalled reports whether the client has made no progress for stallTime, all of it since the watch began.
func (a *Account) isStalled(began time.Time) bool {
	isHeldUp := a.Input.wanted+a.Reply.wanted > 0 && !a.isBehind() // it waits for the node, so the stall is not its fault
	if progress := a.client.Progress(); progress != a.progress || isHeldUp || a.progressAt.Before(began) {
		a.progress, a.progressAt = progress, time.Now()
	}
	return time.Since(a.progressAt) > stallTime
}

func (a *Account) evict() {
	a.isEvicted = true
	a.client.Evict()
}
