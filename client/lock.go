package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// withdrawTimeout bounds each of the two steps of tidying up after a Lock that failed:
// recall and withdraw.
const withdrawTimeout = time.Second

// Lock waits its turn for a lock, until ctx ends or the Wait option runs out.
// The lease does not end with ctx. If ctx ends first, Lock takes up to 2 s more to
// make sure that it leaves no place or grant behind.
func (c *Client) Lock(ctx context.Context, name string, options ...LockOption) (*Lease, error) {
	return c.LockAll(ctx, []string{name}, options...)
}

// TryLock takes a lock if it is free and nobody waits, and else gives ErrHeld.
func (c *Client) TryLock(ctx context.Context, name string, options ...LockOption) (*Lease, error) {
	return c.Lock(ctx, name, append(slices.Clip(options), Wait(0))...)
}

// LockAll is Lock for several names, which it takes all at once under one token.
// Such calls cannot deadlock. The lease is lost if any one of its locks is.
// On shards the names need the same {tag}.
func (c *Client) LockAll(ctx context.Context, names []string, options ...LockOption) (*Lease, error) {
	r, err := newRequest(names, options)
	if err != nil {
		return nil, err
	}
	for waitEnd := time.Now().Add(max(r.wait, 0)); ; {
		lease, err := c.acquire(ctx, r, waitEnd)
		if err == nil || isReply(err, "ERR") || isReply(err, "CROSSSLOT") {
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
	if c.now().Sub(began) > r.renewEvery() {
		if began, err = c.renew(ctx, r, token); err != nil {
			return nil, err
		}
	}
	return c.startLease(r, token, began)
}

// withdraw gives up a place, or a grant whose reply was on its way. If that fails
// too, the node cancels the call, or at worst the lease runs out.
func (c *Client) withdraw(ctx context.Context, r *request) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	c.releaseAll(ctx, r)
}

func (c *Client) releaseAll(ctx context.Context, r *request) {
	for _, name := range r.names {
		_, _ = c.call(ctx, "LOCK.RELEASE", name, r.owner, "HOLD", r.hold)
	}
}
