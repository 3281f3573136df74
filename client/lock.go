package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// probeEvery is how often a waiter makes sure that its node still serves.
	probeEvery = 400 * time.Millisecond
	// withdrawTimeout bounds the tidying up after a Lock that failed.
	withdrawTimeout = time.Second
)

// Lock waits its turn for a lock, until ctx ends or the Wait option runs out.
// The lease does not end with ctx.
func (c *Client) Lock(ctx context.Context, name string, options ...LockOption) (*Lease, error) {
	return c.LockAll(ctx, []string{name}, options...)
}

// TryLock takes a lock if it is free and nobody waits, and else gives ErrHeld.
func (c *Client) TryLock(ctx context.Context, name string, options ...LockOption) (*Lease, error) {
	return c.Lock(ctx, name, append(slices.Clip(options), Wait(0))...)
}

// LockAll is Lock for several names, which it takes all at once under one token.
// Such calls cannot deadlock. The lease is lost if any one of its locks is.
func (c *Client) LockAll(ctx context.Context, names []string, options ...LockOption) (*Lease, error) {
	r, err := newRequest(names, options)
	if err != nil {
		return nil, err
	}
	for waitEnd := time.Now().Add(max(r.wait, 0)); ; {
		lease, err := c.acquire(ctx, r, waitEnd)
		if err == nil || isReply(err, "ERR") {
			return lease, err
		}
		if errors.Is(err, errRefused) {
			return nil, ErrHeld
		}
		c.withdraw(ctx, r)
		if !errors.Is(err, ErrLost) {
			return nil, err
		}
		if time.Now().After(waitEnd.Add(c.timeout)) {
			return nil, fmt.Errorf("%w within a lease of %v", ErrUnavailable, r.ttl)
		}
		// The withdrawal may have failed, or may yet arrive. Under a new owner or hold,
		// the next try neither meets what it has left nor is released by it.
		r, _ = newRequest(names, options)
	}
}

// errRefused is ErrHeld from a call's only attempt, which leaves nothing behind.
var errRefused = errors.New("refused")

// acquire gives ErrLost if the grant ended before it could be handed over.
func (c *Client) acquire(ctx context.Context, r *request, waitEnd time.Time) (*Lease, error) {
	grant, err := c.queue(ctx, r, waitEnd)
	if err != nil {
		return nil, err
	}
	token, err := grant.Int64()
	if err != nil {
		return nil, err
	}
	// All that is known of the lease is that it began after the call did.
	began := grant.began
	if time.Since(began) > r.renewEvery() {
		if began, err = c.renew(ctx, r, token); err != nil {
			return nil, err
		}
	}
	return c.startLease(r, token, began)
}

// queue returns the attempt that was granted. Whenever the client moves to another
// node it asks again there, and so takes over its own place. Earlier attempts
// stay open meanwhile, since hanging up would give that place away.
func (c *Client) queue(ctx context.Context, r *request, waitEnd time.Time) (*attempt, error) {
	race := c.newRace(ctx)
	defer race.end()
	race.running.Go(func() { c.probe(race.ctx, r.names[0]) })
	var (
		failures         = make(troubles, len(c.nodes))
		started, setback int
		latest           time.Time // attempts that began before it have been replaced
		moved            <-chan struct{}
		next             = time.After(0)
		timeout          = time.After(max(time.Until(waitEnd), 0) + c.timeout)
	)
	for {
		select {
		case <-next:
			var n *node
			n, moved = c.preferred()
			next, latest = nil, time.Now()
			race.start(n, r.acquire(time.Until(waitEnd)))
			started++
		case <-moved:
			moved, next = nil, time.After(0)
		case a := <-race.finished:
			switch {
			case a.isAnswered() && !a.isNil():
				return a, a.Err()
			case a.began.Before(latest):
				continue
			case !a.isAnswered():
				failures[a.node.index] = a.failure()
				c.failed(a.node)
			case time.Now().Before(waitEnd):
				// An attempt that was held up has taken the place over.
			case started == 1:
				return nil, errRefused
			default:
				return nil, ErrHeld
			}
			moved, next = nil, time.After(backoff(setback/len(c.nodes)))
			setback++
		case <-timeout:
			return nil, failures.unavailable()
		case <-race.ctx.Done():
			return nil, context.Cause(race.ctx)
		}
	}
}

// probe keeps the client on a node that can reach the leader. A node that is
// paused or cut off closes no connection, so only a confirmed read finds it out.
func (c *Client) probe(ctx context.Context, name string) {
	for sleep(ctx, probeEvery) {
		if !c.servedWithin(probeEvery / 2) {
			_, _ = c.call(ctx, "LOCK.CHECK", name, 0) // it is made for the move that it may cause
		}
	}
}

// withdraw gives up a place, or a grant whose reply was on its way. If that fails
// too, the node cancels the call, or at worst the lease runs out.
func (c *Client) withdraw(ctx context.Context, r *request) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	for _, name := range r.names {
		_, _ = c.call(ctx, "LOCK.RELEASE", name, r.owner, "HOLD", r.hold)
	}
}
