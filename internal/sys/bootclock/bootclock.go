// Package bootclock reads a clock that goes on while the machine is suspended, as
// a lease does, and that all of the machine's processes share. Go's monotonic
// clock and its timers stand still during a suspension.
package bootclock

import (
	"context"
	"time"
)

// PollEvery is the longest that a Go timer may be trusted to wait for an Instant.
// It bounds how late the waiter is after a suspension.
const PollEvery = 250 * time.Millisecond

// Instant is a reading of the clock.
type Instant time.Duration

// At converts a time. It reads this clock first, so that a pause between the two
// readings makes the result early, never late.
func At(t time.Time) Instant {
	base := Now()
	return base.Add(time.Until(t))
}

// Add returns the instant that is d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns the time from an earlier instant to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Until returns the time from now to i.
func (i Instant) Until() time.Duration { return i.Sub(Now()) }

type clockKey struct{}

// With returns a context that carries a replacement for Now. It lets a test hand a
// clock to the public client, whose options have no place for one.
func With(ctx context.Context, now func() Instant) context.Context {
	return context.WithValue(ctx, clockKey{}, now)
}

// From returns the clock that a context carries, or else Now.
func From(ctx context.Context) func() Instant {
	if now, ok := ctx.Value(clockKey{}).(func() Instant); ok {
		return now
	}
	return Now
}
