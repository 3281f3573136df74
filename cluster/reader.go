package cluster

import (
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// readResend is how long a request for a read point waits before it is repeated.
const readResend = 250 * time.Millisecond

// reader gets read points for this node's reads. One request is in flight, and
// the reads that arrive meanwhile share the next: an answer is good only for
// reads that were there before it was asked for.
type reader struct {
	node *Node

	mu      sync.Mutex
	rounds  []*round // oldest first
	lastID  uint64
	route   route     // of the request in flight
	askedAt time.Time // zero if there is none
	closed  bool
}

// round is reads that arrived together.
type round struct {
	began time.Time
	// askedID is the first request sent after they arrived, or 0.
	askedID uint64
	// point has an ID once the leader has answered.
	point peer.ReadPoint
	err   error
	done  chan struct{}
}

// ReadPoint waits until this replica has every write that was acknowledged
// anywhere before the call, and returns the time at which to Read.
func (n *Node) ReadPoint() (logical.Time, error) { return n.ReadPointWithin(n.config.RequestTimeout) }

// ReadPointWithin is ReadPoint for a caller that may have less than the request timeout left.
func (n *Node) ReadPointWithin(timeout time.Duration) (logical.Time, error) {
	round, opened := n.reader.join()
	if opened {
		n.reader.ask()
	}
	if timeout < n.config.RequestTimeout { // else the round's own deadline spares a timer
		select {
		case <-round.done:
		case <-time.After(timeout):
			return 0, ErrTryAgain
		}
	}
	if <-round.done; opened && round.err == nil {
		n.config.Meter.Confirmed(time.Since(round.began))
	}
	return round.point.Time, round.err
}

// StalePoint is ReadPoint for reads that may be stale. It waits only until the
// node has caught up once, so that a restart never shows less than before it.
func (n *Node) StalePoint() (at logical.Time, _ error) {
	if n.proposer.currentIncarnation() == 0 {
		return n.ReadPoint()
	}
	n.Inspect(func(_ *fsm.Machine, now logical.Time) { at = now })
	return at, nil
}

func (r *reader) join() (_ *round, opened bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// A round's reads share a deadline, so with no leader it must not stay open.
	if n := len(r.rounds); n > 0 && r.rounds[n-1].askedID == 0 && time.Since(r.rounds[n-1].began) < pulse {
		return r.rounds[n-1], false
	}
	next := &round{began: time.Now(), done: make(chan struct{})}
	if r.closed {
		next.end(ErrTryAgain)
	} else {
		r.rounds = append(r.rounds, next)
	}
	return next, true
}

func (rd *round) end(err error) {
	rd.err = err
	close(rd.done)
}

// ask sends a request if some round needs one and none is in flight.
func (r *reader) ask() {
	r.mu.Lock()
	// The route is read after the rounds were joined: the leader counts its term
	// as this node's vote of confidence.
	route, ok := r.node.route()
	now := time.Now()
	needed := len(r.rounds) > 0 && r.rounds[len(r.rounds)-1].point.ID == 0
	if !ok || !needed || (route == r.route && now.Sub(r.askedAt) < readResend) {
		r.mu.Unlock()
		return
	}
	r.lastID++
	r.route, r.askedAt = route, now
	for _, round := range r.rounds {
		if round.askedID == 0 {
			round.askedID = r.lastID
		}
	}
	request := peer.ReadRequest{ID: r.lastID, Term: route.term}
	r.mu.Unlock()
	if route.local != nil {
		route.local.confirm(request, nil)
	} else {
		route.channel.Send(request)
	}
}

func (r *reader) answered(point peer.ReadPoint) {
	r.mu.Lock()
	for _, round := range r.rounds {
		if round.askedID != 0 && round.askedID <= point.ID && round.point.ID == 0 {
			round.point = point
		}
	}
	if point.ID == r.lastID {
		r.askedAt = time.Time{}
	}
	r.mu.Unlock()
	r.ask()
	r.release()
}

// release ends the rounds whose read points have been applied.
func (r *reader) release() {
	applied := fsm.Index(r.node.replica.applied.Load())
	r.endRounds(nil, func(rd *round) bool { return rd.point.ID != 0 && rd.point.Index <= applied })
}

// expire fails the rounds that have waited too long, and asks again for the rest.
func (r *reader) expire(now time.Time) {
	r.endRounds(ErrTryAgain, func(rd *round) bool { return now.Sub(rd.began) > r.node.config.RequestTimeout })
	r.ask()
}

func (r *reader) close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.endRounds(ErrTryAgain, func(*round) bool { return true })
}

func (r *reader) endRounds(err error, isOver func(*round) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rounds = slices.DeleteFunc(r.rounds, func(rd *round) bool {
		over := isOver(rd)
		if over {
			rd.end(err)
		}
		return over
	})
}
