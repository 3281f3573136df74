// Package reader gets a read index from the leader for a node's reads, and holds them
// until the node has applied it.
//
// One request is in flight, and the reads that arrive meanwhile share the next: an answer
// is good only for reads that were there before it was asked for.
package reader

import (
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// resendInterval is how long a request waits for its answer before it is repeated.
	resendInterval = 250 * time.Millisecond
	// roundInterval is how long a round takes more reads. They share its deadline.
	roundInterval = 50 * time.Millisecond
)

// Config is what a Reader needs of its node.
type Config struct {
	Route func() (peer.Route, bool)
	// Timeout is the longest that any read waits.
	Timeout time.Duration
	// LoggingIn is raised whenever a login begins to wait.
	LoggingIn sched.Signal
	// Confirmed is told how long each round has waited.
	Confirmed func(took time.Duration)
}

// Reader is a node's reader.
type Reader struct {
	config Config

	mu      sync.Mutex
	rounds  []*round // oldest first
	applied fsm.Index
	// usersKnown is an index at which the users will be as the replica has them, or has had them.
	usersKnown fsm.Index
	lastID     uint64
	route      peer.Route // of the request in flight
	askedAt    time.Time  // zero if there is none
	closed     bool
}

// round is reads that arrived together.
type round struct {
	began time.Time
	// ofLogins means that they need only the users to be up to date.
	ofLogins bool
	// askedID is the first request sent after they arrived, or 0.
	askedID uint64
	// answer has an ID once the leader has answered.
	answer peer.ReadIndex
	err    error
	done   chan struct{}
}

// New returns a Reader.
func New(config Config) *Reader { return &Reader{config: config} }

// Await waits until the node has applied every write that was acknowledged anywhere
// before the call, and returns the time at which to read. Its error is peer.ErrTryAgain.
func (r *Reader) Await(timeout time.Duration) (logical.Time, error) { return r.await(timeout, false) }

// AwaitUsers is Await for the changes to users alone, so it need not wait for a slow entry.
func (r *Reader) AwaitUsers(timeout time.Duration) error {
	_, err := r.await(timeout, true)
	return err
}

func (r *Reader) await(timeout time.Duration, isLogin bool) (logical.Time, error) {
	round, isNew := r.join(isLogin)
	if isNew {
		r.Ask()
	}
	if isNew && isLogin {
		r.config.LoggingIn.Raise()
	}
	if timeout < r.config.Timeout { // else the round's own deadline saves a timer
		select {
		case <-round.done:
		case <-time.After(timeout):
			return 0, peer.ErrTryAgain
		}
	}
	<-round.done
	if isNew && round.err == nil {
		r.config.Confirmed(time.Since(round.began))
	}
	return round.answer.Time, round.err
}

func (r *Reader) join(isLogin bool) (_ *round, isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, open := range slices.Backward(r.rounds) {
		if open.askedID != 0 || time.Since(open.began) >= roundInterval {
			break
		}
		if open.ofLogins == isLogin {
			return open, false
		}
	}
	next := &round{began: time.Now(), ofLogins: isLogin, done: make(chan struct{})}
	r.rounds = append(r.rounds, next)
	if r.closed {
		r.end(peer.ErrTryAgain, everyRound)
	}
	return next, true
}

// Ask sends a request if some round needs one, and none is in flight on the present route.
func (r *Reader) Ask() {
	if route, request, isDue := r.nextRequest(); isDue {
		route.AskReadIndex(request)
	}
}

func (r *Reader) nextRequest() (peer.Route, peer.ReadRequest, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The route is read after the reads have arrived, since the leader counts the
	// request's term as this node's confirmation.
	route, ok := r.config.Route()
	now := time.Now()
	isNeeded := len(r.rounds) > 0 && r.rounds[len(r.rounds)-1].answer.ID == 0
	if !ok || !isNeeded || (route == r.route && now.Sub(r.askedAt) < resendInterval) {
		return route, peer.ReadRequest{}, false
	}
	r.lastID++
	r.route, r.askedAt = route, now
	for _, round := range r.rounds {
		if round.askedID == 0 {
			round.askedID = r.lastID
		}
	}
	return route, peer.ReadRequest{ID: r.lastID, Term: route.Term}, true
}

// Answer takes the leader's answer.
func (r *Reader) Answer(answer peer.ReadIndex) {
	r.mu.Lock()
	for _, round := range r.rounds {
		if round.askedID != 0 && round.askedID <= answer.ID && round.answer.ID == 0 {
			round.answer = answer
		}
	}
	if answer.ID == r.lastID {
		r.askedAt = time.Time{}
	}
	r.mu.Unlock()
	r.Ask()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end(nil, r.isApplied)
}

// Applied releases the reads whose index the node has applied.
func (r *Reader) Applied(index fsm.Index) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.applied = index
	r.end(nil, r.isApplied)
}

// UsersKnown releases the logins up to an index, as no entry before that is left to change the users.
func (r *Reader) UsersKnown(index fsm.Index) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.usersKnown = index
	r.end(nil, r.isApplied)
}

// HasLogins reports whether any login is waiting.
func (r *Reader) HasLogins() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.rounds, func(rd *round) bool { return rd.ofLogins })
}

func (r *Reader) isApplied(rd *round) bool {
	return rd.answer.ID != 0 && (rd.answer.Index <= r.applied || (rd.ofLogins && rd.answer.Index <= r.usersKnown))
}

// Expire fails the reads that have waited too long, and asks again for the rest.
func (r *Reader) Expire(now time.Time) {
	r.mu.Lock()
	r.end(peer.ErrTryAgain, func(rd *round) bool { return now.Sub(rd.began) > r.config.Timeout })
	r.mu.Unlock()
	r.Ask()
}

// Close fails every read, now and from now on.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.end(peer.ErrTryAgain, everyRound)
}

func everyRound(*round) bool { return true }

// end must be called with r.mu held.
func (r *Reader) end(err error, isOver func(*round) bool) {
	r.rounds = slices.DeleteFunc(r.rounds, func(rd *round) bool {
		if !isOver(rd) {
			return false
		}
		rd.err = err
		close(rd.done)
		return true
	})
}
