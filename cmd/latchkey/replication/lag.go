package replication

import (
	"slices"
	"sync"
	"time"
)

// Reading is where a source said that it was, at some time between Asked and Answered.
type Reading struct {
	Position
	Asked, Answered time.Time
}

// Lag compares how far a source has got with how far its changes have been applied.
// The zero Lag is ready to use, from any goroutine.
type Lag struct {
	mu      sync.Mutex
	applied Position
	// ahead has the readings that have not been reached, oldest first.
	ahead []Reading
	asOf  time.Time
}

// Observe takes a reading.
func (l *Lag) Observe(r Reading) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.ahead) - 1; last >= 0 && l.ahead[last].Position == r.Position {
		l.ahead[last].Asked = r.Asked
	} else {
		l.ahead = append(l.ahead, r)
	}
	l.settle()
}

// Reach records that all up to a position is applied.
func (l *Lag) Reach(p Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applied = p
	l.settle()
}

// settle forgets the readings of another history, whose offsets mean nothing in this one.
func (l *Lag) settle() {
	l.ahead = slices.DeleteFunc(l.ahead, func(r Reading) bool {
		isReached := r.History == l.applied.History && r.Offset <= l.applied.Offset
		if isReached {
			l.asOf = r.Asked
		}
		return isReached || r.History != l.applied.History
	})
}

// AsOf returns a time up to which all of the source's writes are applied, or the zero Time.
func (l *Lag) AsOf() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.asOf
}

// Bytes returns how much of the source's stream is known to be waiting.
func (l *Lag) Bytes() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.ahead) == 0 {
		return 0
	}
	return l.ahead[len(l.ahead)-1].Offset - l.applied.Offset
}

// Waiting returns for how long the oldest of those bytes has been known of.
func (l *Lag) Waiting() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.ahead) == 0 {
		return 0
	}
	return time.Since(l.ahead[0].Answered)
}

// Age returns how long ago, at least, the source made a change that is not yet applied.
func (l *Lag) Age(c Change) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	age := time.Since(c.Received)
	if i := slices.IndexFunc(l.ahead, func(r Reading) bool { return r.Offset >= c.End.Offset }); i >= 0 {
		age = max(age, time.Since(l.ahead[i].Answered))
	}
	return age
}
