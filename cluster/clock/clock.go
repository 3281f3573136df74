// Package clock is a node's view of the cluster's logical time, which only a leader
// advances. It has the rules by which a new leader decides where to go on from.
package clock

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

const (
	// firstTime is where a new cluster's clock starts, clear of logical.Never.
	firstTime logical.Time = 1000

	// Wall clocks agree if they are within wallAgreement of each other. Two
	// majorities share a clock, so what they agree on is within downtimeMargin.
	wallAgreement  = 500
	downtimeMargin = 2 * wallAgreement
)

// Reading is a leader's clock, which goes on by this node's monotonic clock. The time
// that it took to get here is lost, so it is a little late, and never early.
type Reading struct {
	Leader string
	Term   fsm.Term

	time      logical.Time
	takenAt   time.Duration
	monotonic func() time.Duration
}

// Age returns how long ago the reading was taken. The zero Reading is as old as can be.
func (r Reading) Age() time.Duration {
	if r.monotonic == nil {
		return math.MaxInt64
	}
	return r.monotonic() - r.takenAt
}

// Now returns what the leader's clock says by now.
func (r Reading) Now() logical.Time { return r.time.Add(r.Age().Milliseconds()) }

// Clock holds a node's latest Reading.
type Clock struct {
	monotonic func() time.Duration

	mu     sync.Mutex
	latest Reading
}

// New returns a Clock that has no reading yet.
func New(monotonic func() time.Duration) *Clock { return &Clock{monotonic: monotonic} }

// Start returns a reading that goes on from a time, and does not record it.
func (c *Clock) Start(from logical.Time) Reading {
	return Reading{time: from, takenAt: c.monotonic(), monotonic: c.monotonic}
}

// Record takes a reading, and reports whether it is the first of a new term.
func (c *Clock) Record(leader string, term fsm.Term, now logical.Time) (isNewTerm bool) {
	r := c.Start(now)
	r.Leader, r.Term = leader, term
	c.mu.Lock()
	defer c.mu.Unlock()
	isNewTerm = term > c.latest.Term
	if isNewTerm || (term == c.latest.Term && now >= c.latest.time) {
		c.latest = r
	}
	return isNewTerm
}

// Latest returns the latest reading, whose Term is 0 if there is none.
func (c *Clock) Latest() Reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

// Resume returns the time from which a new leader goes on. last is its replica
// with the whole log applied, and wall is what a majority of wall clocks agree
// on, if they do. Every choice errs towards late.
func Resume(last fsm.Progress, latest Reading, wall logical.Unix, agreed bool) logical.Time {
	switch {
	case last.Term == 0:
		return firstTime
	case latest.Term == last.Term:
		// An older term's clock may be ahead of the one that granted today's leases.
		return max(last.Time, latest.Now())
	case agreed && last.Clock.Verified:
		return max(last.Time, logical.Time(wall)-logical.Time(last.Clock.Offset)-downtimeMargin)
	}
	return last.Time
}

// AgreeOnWall returns a time on which a majority of wall clocks agree: this
// node's own if it is one of them, since that is read with no delay.
func AgreeOnWall(own logical.Unix, others []logical.Unix, quorum int) (wall logical.Unix, agreed bool) {
	all := append(slices.Clone(others), own)
	slices.Sort(all)
	for wall = own; len(all) >= quorum; all = all[1:] {
		low, high := all[0], all[quorum-1]
		if max(high, own)-min(low, own) <= wallAgreement {
			return own, true
		}
		if high-low <= wallAgreement {
			wall, agreed = all[quorum/2], true
		}
	}
	return wall, agreed
}
