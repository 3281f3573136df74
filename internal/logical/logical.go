// Package logical defines the replicated clock that all deadlines are set on.
// It holds types and arithmetic only: the leader, in package cluster, is what
// makes the clock advance.
package logical

import "math"

// Time is a point on the replicated clock, in milliseconds. It never goes back
// and never runs faster than real time.
type Time int64

// Never is the deadline of something that does not expire. It is the zero
// Time, which no running clock shows.
const Never Time = 0

// Add returns the time millis later, or the last time there is.
func (t Time) Add(millis int64) Time {
	if t > 0 && millis > math.MaxInt64-int64(t) {
		return math.MaxInt64
	}
	return t + Time(millis)
}

// Earliest returns the sooner of two deadlines, either of which may be Never.
func Earliest(a, b Time) Time {
	if a == Never || (b != Never && b < a) {
		return b
	}
	return a
}

// Unix is a Unix time in milliseconds.
type Unix int64

// Offset is what must be added to a Time to get Unix time.
type Offset int64

// Instant is the moment at which one command runs.
type Instant struct {
	// Now is the time that the command sees.
	Now Time
	// Committed is the stamp of the last entry applied. It equals Now for a
	// write, and may be earlier for a read.
	Committed Time
	// Offset converts to and from Unix time.
	Offset Offset
	// Premature is set once the command has relied on a deadline that only Now
	// has passed. Its result must not be shown: the next leader's clock could
	// be a little behind Now, and what had expired would come back.
	Premature bool
}

// Passed reports whether a deadline is over. The millisecond of the deadline
// itself is not: stamps are rounded down, and this makes up for it.
func (i *Instant) Passed(deadline Time) bool {
	if deadline == Never || deadline >= i.Now {
		return false
	}
	if deadline >= i.Committed {
		i.Premature = true
	}
	return true
}

// Unix returns the Unix time at t.
func (i *Instant) Unix(t Time) Unix {
	return Unix(t.Add(int64(i.Offset)))
}

// At returns the logical time at u. A time before the clock began comes out as
// its first millisecond, so that it is never mistaken for Never.
func (i *Instant) At(u Unix) Time {
	if u <= Unix(i.Offset) {
		return 1
	}
	return Time(u).Add(-int64(i.Offset))
}
