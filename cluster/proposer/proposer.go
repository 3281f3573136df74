// Package proposer takes a node's writes to the leader, in batches, until they have been
// applied on that node.
//
// One batch is in flight, and the next is whatever gathers meanwhile. The state machine
// applies a batch only if its sequence is higher than any before. So it is always safe to
// send one again, and one that was given up can never overtake a later one.
package proposer

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// Config is what a Proposer needs of its node.
type Config struct {
	// Hello announces the node. The Proposer draws its nonce.
	Hello  fsm.Hello
	Route  func() (peer.Route, bool)
	Random func() uint64
	// Committed is told of each batch, and of the time from its packing to its apply.
	Committed func(commands, bytes int, took time.Duration)
}

// Proposer is the proposer of one run of a node.
type Proposer struct {
	config Config
	wake   sched.Signal

	mu          sync.Mutex
	queue       []submission
	inFlight    *batch
	linger      linger
	hello       fsm.Hello
	incarnation ticket.Incarnation // 0 until that hello is applied
	sequence    uint64
	closed      bool
}

// New returns a Proposer, which sends nothing until it is Run.
func New(config Config) *Proposer {
	p := &Proposer{config: config, wake: sched.NewSignal(), hello: config.Hello}
	p.hello.Nonce = config.Random()
	return p
}

// Submit runs a request through the log. Requests take effect in the order in which they
// are submitted. It never waits.
//
// done is called once, on any goroutine, and must not wait either. Its error is nil if
// the request has its replies, and else peer.ErrTryAgain or peer.ErrUncertain.
//
// hasLeft may be nil. It is asked just before the request is sent, on any goroutine, and
// must not wait or call the Proposer. If it says that the client has left, done gets
// ErrWithdrawn, or peer.ErrUncertain if the request has been sent before.
func (p *Proposer) Submit(timeout time.Duration, hasLeft func() bool, request *fsm.Request, done func(error)) {
	deadline := time.Now().Add(timeout + travelTime(request))
	p.enqueue(submission{request: request, done: done, hasLeft: hasLeft, deadline: deadline})
}

// SubmitUntilApplied is Submit for a command that has no reply, is safe to apply twice,
// and must be applied however long that takes.
func (p *Proposer) SubmitUntilApplied(command fsm.Command) {
	p.enqueue(submission{request: unanswered(command), untilApplied: true})
}

func (p *Proposer) enqueue(s submission) {
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.queue = append(p.queue, s)
	}
	maySend := p.inFlight == nil && (len(p.queue) == 1 || len(p.queue) == p.linger.wanted)
	p.mu.Unlock()
	if closed {
		s.fail(false)
	} else if maySend {
		p.Wake()
	}
}

// Incarnation names this run of the node. It is 0 until the run's hello has been applied,
// and so until the node has caught up after its start.
func (p *Proposer) Incarnation() ticket.Incarnation {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.incarnation
}

// Wake has the Proposer look whether it can send something, as when the route has changed.
func (p *Proposer) Wake() { p.wake.Raise() }

// Run sends batches until ctx ends.
func (p *Proposer) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
		route, ok := p.config.Route()
		if !ok {
			continue
		}
		proposal, sent, unsent := p.next(route)
		if proposal != nil {
			route.Propose(proposal)
		}
		failAll(sent, true)
		for _, s := range unsent {
			s.done(ErrWithdrawn)
		}
	}
}

// next returns what is to be sent by a route now, if anything. It also returns the
// submissions that are given up because their clients have left.
func (p *Proposer) next(route peer.Route) (_ fsm.Proposal, sent, unsent []submission) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b := p.inFlight; b != nil && !b.claimed && b.route != route && b.isDeserted() {
		sent = p.abandon()
	}
	if p.inFlight == nil {
		unsent = p.dequeue(submission.isDeserted)
		p.inFlight = p.pack()
	}
	if p.inFlight == nil || !p.inFlight.schedule(route, time.Now()) {
		return nil, sent, unsent
	}
	return p.inFlight.proposal, sent, unsent
}

// dequeue takes the submissions that match out of the queue.
func (p *Proposer) dequeue(matches func(submission) bool) (taken []submission) {
	p.queue = slices.DeleteFunc(p.queue, func(s submission) bool {
		isTaken := matches(s)
		if isTaken {
			taken = append(taken, s)
		}
		return isTaken
	})
	return taken
}

func (p *Proposer) pack() *batch {
	if p.incarnation == 0 {
		return &batch{proposal: fsm.Propose(p.hello)}
	}
	if len(p.queue) == 0 || p.linger.holds(len(p.queue), time.Now(), p.wake) {
		return nil
	}
	p.sequence++
	b := newBatch(fsm.BatchID{Incarnation: p.incarnation, Sequence: p.sequence}, p.queue)
	p.queue = slices.Delete(p.queue, 0, len(b.submissions))
	return b
}

// Claim returns the requests of a batch that is about to be applied, or nil unless this
// node is waiting for it. From then on they cannot time out, and Applied must follow.
func (p *Proposer) Claim(id fsm.BatchID) []*fsm.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inFlight == nil || p.inFlight.id != id {
		return nil
	}
	p.inFlight.claimed = true
	return p.inFlight.requests()
}

// Woken is told of each waiting client that an entry answers.
func (p *Proposer) Woken() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.inFlight != nil && p.inFlight.claimed {
		p.inFlight.woken++
	}
}

// Applied answers the requests that were claimed.
func (p *Proposer) Applied() {
	now := time.Now()
	p.mu.Lock()
	b := p.inFlight
	if !b.isFull { // else the next may well be full already
		p.linger.applied(b.answered(), len(p.queue), now.Sub(b.packedAt), now)
	}
	p.mu.Unlock()
	p.config.Committed(b.commands, len(b.proposal), now.Sub(b.packedAt))
	for _, s := range b.submissions {
		if s.done != nil {
			s.done(nil)
		}
	}
	p.mu.Lock()
	p.inFlight = nil
	hasMore := len(p.queue) > 0
	p.mu.Unlock()
	if hasMore {
		p.Wake()
	}
}

// Reconcile compares this run of the node with the one that the state machine
// has on record, after a hello or a snapshot.
func (p *Proposer) Reconcile(members []fsm.Member) {
	i := slices.IndexFunc(members, func(m fsm.Member) bool { return m.Node == p.config.Hello.Node })
	if i < 0 {
		return
	}
	var lost []submission
	p.mu.Lock()
	switch record, isThisRun := members[i], members[i].Nonce == p.hello.Nonce; {
	case isThisRun && record.Incarnation != p.incarnation:
		p.incarnation, lost = record.Incarnation, p.abandon()
	case isThisRun && p.inFlight != nil && record.Sequence >= p.inFlight.id.Sequence:
		lost = p.abandon() // it was applied within the snapshot, which holds no replies
	case !isThisRun && p.incarnation != 0:
		// A delayed hello from an earlier run has displaced this one.
		p.hello.Nonce, p.incarnation, lost = p.config.Random(), 0, p.abandon()
	}
	p.mu.Unlock()
	failAll(lost, true)
	p.Wake()
}

// abandon gives up the batch in flight, and returns the submissions that fail with it.
func (p *Proposer) abandon() (lost []submission) {
	if p.inFlight == nil {
		return nil
	}
	var again []submission
	for _, s := range p.inFlight.submissions {
		if s.untilApplied {
			again = append(again, s)
		} else {
			lost = append(lost, s)
		}
	}
	p.queue, p.inFlight = append(again, p.queue...), nil
	return lost
}

// Expire fails what has waited too long, and has the rest sent again if need be.
func (p *Proposer) Expire(now time.Time) {
	var sent []submission
	p.mu.Lock()
	unsent := p.dequeue(func(s submission) bool { return s.isLate(now) })
	if b := p.inFlight; b != nil && !b.claimed {
		sent = b.detachLate(now)
		if len(sent) > 0 && !b.isAwaited() {
			p.abandon()
		}
	}
	isBusy := p.inFlight != nil || len(p.queue) > 0 || p.incarnation == 0
	p.mu.Unlock()
	failAll(sent, true)
	failAll(unsent, false)
	if isBusy {
		p.Wake()
	}
}

// Close fails every request. It is called once nothing is being applied any more.
func (p *Proposer) Close() {
	p.mu.Lock()
	sent := p.abandon()
	unsent := p.queue
	p.queue, p.closed = nil, true
	p.mu.Unlock()
	failAll(sent, true)
	failAll(unsent, false)
}
