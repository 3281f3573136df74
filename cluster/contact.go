package cluster

import (
	"sync/atomic"
	"time"
)

// DefaultRequestTimeout is below the 3 s and the 5 s after which releases of go-redis
// give up on a reply, and send the command again.
const DefaultRequestTimeout = 2500 * time.Millisecond

// longestStep is the most that one turn of watch counts for, so that a pause of this
// process is not taken for a silence of the others.
const longestStep = 5 * beat

// contact measures how long this node has been unable to serve. Only watch changes it.
type contact struct {
	// lost is the Duration since the node was last able to.
	lost atomic.Int64
	// leaderless is the sum of all the time that it has had no leader.
	leaderless atomic.Int64
	checkedAt  time.Time
}

// RequestTimeout returns how long a request waits for a leader and a majority.
func (n *Node) RequestTimeout() time.Duration { return n.config.RequestTimeout }

// cutOffTime has one floor because contact is proved only by pings, twice a second, and
// another so that an election takes well under half of it.
func (n *Node) cutOffTime() time.Duration {
	const electionTimeouts = 8
	return max(n.config.RequestTimeout, DefaultRequestTimeout, electionTimeouts*n.config.ElectionTimeout)
}

// IsCutOff reports whether the node has been unable to serve for as long as a request waits.
// When that begins it fails every request and tells its Observer, and soon afterwards
// the others may name another master.
func (n *Node) IsCutOff() bool { return time.Duration(n.contact.lost.Load()) > n.cutOffTime() }

// IsOutOfContact reports whether the node is half way to being cut off, which is longer
// than an election takes. A load balancer needs the other half for its checks.
func (n *Node) IsOutOfContact() bool {
	return time.Duration(n.contact.lost.Load()) > n.cutOffTime()/2
}

// Leaderless returns for how long, in all, this run of the node has had no leader.
func (n *Node) Leaderless() time.Duration { return time.Duration(n.contact.leaderless.Load()) }

func (n *Node) checkContact(now time.Time) {
	step := min(now.Sub(n.contact.checkedAt), longestStep)
	n.contact.checkedAt = now
	wasCutOff := n.IsCutOff()
	lost := time.Duration(n.contact.lost.Load()) + step
	switch route, led := n.route(); {
	case n.isRemoved():
		lost += n.cutOffTime() // no leader will come
	case !led:
		n.contact.leaderless.Add(int64(step))
	case n.proposer.currentIncarnation() != 0 && !n.core.Load().isStalled():
		lost = min(lost, n.silenceOn(route))
	}
	n.contact.lost.Store(int64(min(lost, 2*n.cutOffTime())))

	if n.IsCutOff() && !wasCutOff {
		n.config.Logger.Warn("this node cannot serve, and is closing its clients' connections so that they try another")
		n.config.Observer.CutOff()
		afterEveryDeadline := now.Add(n.config.RequestTimeout + time.Hour)
		n.proposer.expire(afterEveryDeadline)
		n.reader.expire(afterEveryDeadline)
	}
	n.retireIfStuck(step)
}

// silenceOn returns how long ago the leader and this node last heard each other. A
// reading shows only that this node hears the leader.
func (n *Node) silenceOn(route route) time.Duration {
	silence := time.Since(n.clock.get().at)
	if route.channel != nil {
		silence = max(silence, time.Since(route.channel.AnsweredAt()))
	}
	return silence
}

func (n *Node) isRemoved() bool {
	select {
	case <-n.Removed():
		return true
	default:
		return false
	}
}
