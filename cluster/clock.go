package cluster

import (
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

// reading is a leader's clock, as it was at a moment of this node's monotonic
// clock. The time that it took to get here is lost, so a clock that goes on from
// a reading is a little late, and never early.
type reading struct {
	leader string
	term   fsm.Term
	time   logical.Time
	at     time.Time
}

func (r reading) now() logical.Time { return r.time.Add(time.Since(r.at).Milliseconds()) }

// clock holds this node's latest reading.
type clock struct {
	mu     sync.Mutex
	latest reading
}

// set records a reading, and reports whether it is the first of a new term.
func (c *clock) set(r reading) (newTerm bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	newTerm = r.term > c.latest.term
	if newTerm || (r.term == c.latest.term && r.time >= c.latest.time) {
		c.latest = r
	}
	return newTerm
}

func (c *clock) get() reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

func (c *clock) isSet() bool { return c.get().term > 0 }

// resume returns the time from which a new leader goes on. last is its replica
// with the whole log applied, and wall is what a majority of wall clocks agree
// on, if they do. Every choice errs towards late.
func resume(last fsm.Progress, latest reading, wall logical.Unix, agreed bool) logical.Time {
	switch {
	case last.Term == 0:
		return firstTime
	case latest.term == last.Term:
		// An older term's clock may be ahead of the one that granted today's leases.
		return max(last.Time, latest.now())
	case agreed && last.Clock.Verified:
		return max(last.Time, logical.Time(wall)-logical.Time(last.Clock.Offset)-downtimeMargin)
	}
	return last.Time
}

// agreeOnWall returns a time on which a majority of wall clocks agree: this
// node's own if it is one of them, since that is read with no delay.
func agreeOnWall(own logical.Unix, others []logical.Unix, quorum int) (wall logical.Unix, agreed bool) {
	all := append(slices.Clone(others), own)
	slices.Sort(all)
	for ; len(all) >= quorum; all = all[1:] {
		low, high := all[0], all[quorum-1]
		if max(high, own)-min(low, own) <= wallAgreement {
			return own, true
		}
		if high-low <= wallAgreement {
			wall, agreed = all[quorum/2], true
		}
	}
	if !agreed {
		return own, false
	}
	return wall, true
}
