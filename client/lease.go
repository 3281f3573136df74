package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

var (
	errNotRenewed = fmt.Errorf("%w: its lease could not be renewed in time", ErrLost)
	errEnded      = fmt.Errorf("%w: it was broken, or its lease ran out", ErrLost)
)

// Lease is a held lock. It renews itself until Unlock. Any number of goroutines
// may use one.
type Lease struct {
	client  *Client
	request *request
	token   int64

	ctx     context.Context
	end     context.CancelCauseFunc
	renewed sched.Signal
	doubt   sched.Signal // asks for a renewal now
	// renewing has a value in it while a renewal is under way.
	renewing chan struct{}

	unlocking sync.Once
	unlocked  error // the result

	mu     sync.Mutex
	expiry bootclock.Instant
	// reported is the last result of Expiry.
	reported time.Time
}

func (c *Client) startLease(r *request, token int64, began bootclock.Instant) (*Lease, error) {
	l := &Lease{
		client: c, request: r, token: token, expiry: began.Add(r.trusted()),
		renewed: sched.NewSignal(), doubt: sched.NewSignal(), renewing: make(chan struct{}, 1),
	}
	l.ctx, l.end = context.WithCancelCause(c.life)
	l.checkClock()

	c.mu.Lock() // so that Close either waits for the goroutines or prevents them
	defer c.mu.Unlock()
	if l.ctx.Err() != nil {
		return nil, context.Cause(l.ctx)
	}
	c.background.Go(func() { l.keep(began) })
	c.background.Go(l.watchClock)
	if r.watchBreaks {
		c.background.Go(l.watchBreaks)
	}
	return l, nil
}

// Token returns the fencing token, which is higher than that of every earlier
// grant. Hand it to whatever the lock protects.
func (l *Lease) Token() int64 { return l.token }

// Context returns a context that is cancelled before the lease can have run out,
// and once it is known to be broken. Its context.Cause is then ErrLost, or else
// ErrUnlocked or ErrClosed.
func (l *Lease) Context() context.Context { return leaseContext{l.ctx, l} }

// Expiry returns when Context will be cancelled unless a renewal succeeds first.
// That is nine tenths of the TTL after the last successful one was sent. The result
// does not count a later suspension of the machine, so ask again and do not keep it.
func (l *Lease) Expiry() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Two clocks cannot be read at one instant, and the result should not jitter.
	if expiry := time.Now().Add(l.expiry.Sub(l.client.now())); expiry.Sub(l.reported).Abs() > time.Millisecond {
		l.reported = expiry
	}
	return l.reported
}

func (l *Lease) deadline() bootclock.Instant {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.expiry
}

// Renewed returns a channel that has a value when Expiry has moved since the
// last one was taken.
func (l *Lease) Renewed() <-chan struct{} { return l.renewed }

// Unlock cancels Context and releases the lock. It gives ErrLost if the lease is
// known to have ended before. After ErrUnavailable the lease runs out by itself.
// Later calls do nothing, and give the same result.
func (l *Lease) Unlock() error { return l.UnlockAfter(0) }

// UnlockAfter is Unlock, but leaves the lock taken for d more. It does not wait for d,
// and the process may exit. That keeps a short job from being run again by a machine
// that comes a little later. A cluster at level 1 cannot shorten a lease, so there the
// lock also stays taken for what is left of that.
func (l *Lease) UnlockAfter(d time.Duration) error {
	l.unlocking.Do(func() { l.unlocked = l.release(d) })
	return l.unlocked
}

func (l *Lease) release(after time.Duration) error {
	if after > 0 {
		// A renewal that arrived after the release would make the lease its full length
		// again. So one that is under way must finish, and no other may begin.
		l.renewing <- struct{}{}
	}
	l.checkClock()
	l.end(ErrUnlocked)
	var outcome error
	if cause := context.Cause(l.ctx); !errors.Is(cause, ErrUnlocked) {
		outcome = cause
	}
	for _, name := range l.request.names {
		a, err := l.releaseOne(name, after)
		if err != nil {
			return cmp.Or(outcome, err)
		}
		if (a.Val() == int64(0) || a.isNil()) && !a.resent {
			outcome = cmp.Or(outcome, errEnded)
		}
	}
	return outcome
}

func (l *Lease) releaseOne(name string, after time.Duration) (answer, error) {
	ctx, r := context.Background(), l.request
	release := []any{r.owner, "HOLD", r.hold, "TOKEN", l.token}
	if after <= 0 {
		return l.client.call(ctx, "LOCK.RELEASE", name, release...)
	}
	a, err := l.client.call(ctx, "LOCK.RELEASE", name, append(release, "AFTER", millis(after))...)
	if isReply(err, "ERR syntax error") { // the cluster is at level 1
		return l.client.call(ctx, "LOCK.RENEW", name, r.owner, millis(after))
	}
	return a, err
}

// keep renews the lease until it ends.
func (l *Lease) keep(began bootclock.Instant) {
	for failed := 0; ; {
		due := began.Add(l.request.renewEvery())
		select {
		case <-l.ctx.Done():
			return
		case <-l.doubt:
		case <-l.nextLook(due):
			if l.client.now() < due {
				continue
			}
		}
		select {
		case <-l.ctx.Done():
			return
		case l.renewing <- struct{}{}:
		}
		sent, err := l.client.renew(l.Context(), l.request, l.token)
		<-l.renewing
		switch {
		case err == nil:
			began, failed = sent, 0
			l.extend(sent.Add(l.request.trusted()))
		case errors.Is(err, ErrLost):
			l.end(err)
		default:
			sched.Sleep(l.ctx, backoff(failed))
			failed++
			l.doubt.Raise()
		}
	}
}

// renew returns a time from which every lock of a request is held for its TTL.
func (c *Client) renew(ctx context.Context, r *request, token int64) (began bootclock.Instant, err error) {
	for i, name := range r.names {
		a, err := c.retry(ctx, c.topology.toLock(name), r.retryPolicy(), command("LOCK.RENEW", name, r.owner, r.ttl.Milliseconds()))
		if err != nil {
			return 0, err
		}
		// Another token is a later grant, to an acquire that was held up on its way.
		if a.Val() != token {
			return 0, errEnded
		}
		if i == 0 {
			began = a.began
		}
	}
	return began, nil
}

func (l *Lease) extend(expiry bootclock.Instant) {
	l.checkClock()
	if l.ctx.Err() != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.expiry = expiry
	l.renewed.Raise()
}

// watchClock ends the lease on time, for whoever is waiting on its context.
func (l *Lease) watchClock() {
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.nextLook(l.deadline()):
			l.checkClock()
		}
	}
}

// nextLook returns a channel that fires at an instant, or sooner. Go's timers do
// not count a suspension, so the caller must look at the clock and wait again.
func (l *Lease) nextLook(at bootclock.Instant) <-chan time.Time {
	return time.After(min(at.Sub(l.client.now()), bootclock.PollEvery))
}

func (l *Lease) checkClock() {
	if l.client.now() >= l.deadline() {
		l.end(errNotRenewed)
	}
}

// watchBreaks lets a renewal find out the truth whenever a break may have come.
func (l *Lease) watchBreaks() {
	broken := fmt.Sprintf("broken %d ", l.token)
	l.client.follow(l.ctx, l.request.names, func(event string) {
		if event == missedEvents || strings.HasPrefix(event, broken) {
			l.doubt.Raise()
		}
	})
}

// leaseContext looks at the clock whenever it is asked. In a process that has
// been paused, the holder may well run again before watchClock does.
type leaseContext struct {
	context.Context
	lease *Lease
}

func (c leaseContext) Done() <-chan struct{} {
	c.lease.checkClock()
	return c.Context.Done()
}

func (c leaseContext) Err() error {
	c.lease.checkClock()
	return c.Context.Err()
}
