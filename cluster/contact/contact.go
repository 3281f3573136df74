// Package contact measures how long a node has been unable to serve, and so decides when
// it fails its health checks and when it sends its clients away.
package contact

import (
	"sync/atomic"
	"time"
)

// DefaultRequestTimeout is below the 3 s and the 5 s after which releases of go-redis
// give up on a reply, and send the command again.
const DefaultRequestTimeout = 2500 * time.Millisecond

const (
	// longestStep is the most that one Update counts for, so that a pause of this process is
	// not taken for a silence of the others.
	longestStep = 500 * time.Millisecond
	// longestGapStep is the same for a gap, which may be as short as the request timeout.
	longestGapStep = 100 * time.Millisecond
)

// State is how a node stands with its leader at one moment.
type State struct {
	IsRemoved, HasLeader bool
	// CanServe means that it has a leader, has caught up after its start, and its disk answers.
	CanServe bool
	// Silence is how long ago the leader and the node last heard each other.
	Silence time.Duration
}

// Change is what an Update has found.
type Change struct {
	// Step is how much time it has counted.
	Step time.Duration
	// CutOff means that IsCutOff has just become true.
	CutOff bool
	// Gap means that the node has just been without a leader for the request timeout.
	Gap bool
}

// Monitor is updated by one goroutine, and may be read by any.
type Monitor struct {
	// CutOffTime is how long the node may be unable to serve before it is cut off.
	CutOffTime     time.Duration
	requestTimeout time.Duration

	// lost is the Duration since the node was last able to serve.
	lost atomic.Int64
	// leaderless is the sum of all the time that it has had no leader, and streak the present stretch.
	leaderless atomic.Int64
	streak     time.Duration
	updatedAt  time.Time
}

// NewMonitor returns the Monitor of a node that starts now. Its cut-off time is at least
// the default timeout, since only pings prove contact, twice a second. It is also long
// enough that an election takes well under half of it.
func NewMonitor(requestTimeout, electionTimeout time.Duration) *Monitor {
	cutOffTime := max(requestTimeout, DefaultRequestTimeout, 8*electionTimeout)
	return &Monitor{CutOffTime: cutOffTime, requestTimeout: requestTimeout, updatedAt: time.Now()}
}

// IsCutOff reports whether the node has been unable to serve for its cut-off time.
func (m *Monitor) IsCutOff() bool { return time.Duration(m.lost.Load()) > m.CutOffTime }

// IsOutOfContact reports whether the node is half way to being cut off, which is longer
// than an election takes. A load balancer needs the other half for its checks.
func (m *Monitor) IsOutOfContact() bool { return time.Duration(m.lost.Load()) > m.CutOffTime/2 }

// Leaderless returns for how long, in all, the node has had no leader.
func (m *Monitor) Leaderless() time.Duration { return time.Duration(m.leaderless.Load()) }

// Update counts the time since the last call.
func (m *Monitor) Update(now time.Time, state State) Change {
	step := min(now.Sub(m.updatedAt), longestStep)
	m.updatedAt = now
	wasCutOff, hadGap := m.IsCutOff(), m.streak > m.requestTimeout
	lost := time.Duration(m.lost.Load()) + step
	switch {
	case state.IsRemoved:
		lost += m.CutOffTime // no leader will come
	case !state.HasLeader:
		m.leaderless.Add(int64(step))
	case state.CanServe:
		lost = min(lost, state.Silence)
	}
	m.lost.Store(int64(min(lost, 2*m.CutOffTime)))
	m.streak += min(step, longestGapStep)
	if state.HasLeader {
		m.streak = 0
	}
	return Change{Step: step, CutOff: m.IsCutOff() && !wasCutOff, Gap: m.streak > m.requestTimeout && !hadGap}
}
