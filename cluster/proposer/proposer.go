// Package proposer takes a node's writes to the leader, in batches, until they have been
// applied on that node.
//
// One batch is in flight, and the next is whatever gathers meanwhile. The state machine
// applies a batch only if its sequence is higher than any before. So it is always safe to
// send one again, and one that was given up can never overtake a later one.
//
// Renewals have a lane of their own, with the same rules, so that they never wait behind
// a batch that is slow to apply.
package proposer

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// Config is what a Proposer needs of its node.
type Config struct {
	// Hello announces the node. The Proposer draws its nonce.
	Hello  fsm.Hello
	Route  func() (peer.Route, bool)
	Level  func() level.Level
	Random func() uint64
	// Renewing is raised whenever a batch of renewals is sent.
	Renewing sched.Signal
	// Committed is told of each batch, and of the time from its packing to its apply.
	Committed func(commands, bytes int, took time.Duration)
}

// Proposer is the proposer of one run of a node.
type Proposer struct {
	config Config
	wake   sched.Signal

	mu             sync.Mutex
	data, renewals lane
	hello          fsm.Hello
	incarnation    ticket.Incarnation // 0 until that hello is applied
	closed         bool
}

// New returns a Proposer, which sends nothing until it is Run.
func New(config Config) *Proposer {
	p := &Proposer{config: config, wake: sched.NewSignal(), hello: config.Hello, renewals: lane{ofRenewals: true}}
	p.hello.Nonce = config.Random()
	return p
}

// Submit runs a request through the log. Requests take effect in the order in which they
// are submitted, but for renewals and those with much Work. It never waits.
//
// done is called once, on any goroutine, and must not wait either. Its error is nil if
// request.Ran steps have their replies, and else peer.ErrTryAgain or peer.ErrUncertain. Steps are
// left only if the request's own work has ended its batch.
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
	l := &p.data
	if s.request.OnlyRenews() && p.config.Level().Has(level.EarlyRenewals) {
		l = &p.renewals
	}
	p.mu.Lock()
	closed := p.closed
	maySend := !closed && l.add(s)
	p.mu.Unlock()
	if closed {
		s.fail(false)
	} else if maySend {
		p.Wake()
	}
}

func (p *Proposer) lanes() [2]*lane { return [...]*lane{&p.renewals, &p.data} }

// laneWith returns the lane in which a batch is in flight, or nil.
func (p *Proposer) laneWith(id fsm.BatchID) *lane {
	for _, l := range p.lanes() {
		if l.inFlight != nil && l.inFlight.id == id {
			return l
		}
	}
	return nil
}

// IsRenewing reports whether a batch of renewals is in flight.
func (p *Proposer) IsRenewing() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.renewals.inFlight != nil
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
		if route, ok := p.config.Route(); ok {
			p.send(&p.renewals, route)
			p.send(&p.data, route)
		}
	}
}

func (p *Proposer) send(l *lane, route peer.Route) {
	proposal, sent, unsent := p.next(l, route)
	if proposal != nil {
		route.Propose(proposal)
	}
	if proposal != nil && l.ofRenewals {
		p.config.Renewing.Raise()
	}
	failAll(sent, true)
	for _, s := range unsent {
		s.done(ErrWithdrawn)
	}
}

// next returns what is to be sent by a route now, if anything. It also returns the
// submissions that are given up because their clients have left.
func (p *Proposer) next(l *lane, route peer.Route) (_ fsm.Proposal, sent, unsent []submission) {
	p.mu.Lock()
	defer p.mu.Unlock()
	sent, unsent = l.withdraw(route)
	if p.incarnation != 0 {
		l.pack(p.incarnation, p.wake)
	} else if l.inFlight == nil && !l.ofRenewals {
		l.inFlight = &batch{proposal: fsm.Propose(p.hello)}
	}
	if l.inFlight == nil || !l.inFlight.schedule(route, time.Now()) {
		return nil, sent, unsent
	}
	return l.inFlight.proposal, sent, unsent
}

// Claim returns the requests of a batch that is about to be applied, or nil unless this node is
// waiting for it. They must all be taken, and Applied must follow. A request cannot time out
// between being taken and the taking of the next.
func (p *Proposer) Claim(id fsm.BatchID) iter.Seq[*fsm.Request] {
	return p.ClaimEarly(id, func(*fsm.Request) bool { return true })
}

// ClaimEarly is Claim for an fsm.Forecast. A renewal that this is not sure of would hold up its
// lane until it is applied. It is safe to repeat, so it is sent again among the data.
func (p *Proposer) ClaimEarly(id fsm.BatchID, isSure func(*fsm.Request) bool) iter.Seq[*fsm.Request] {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.laneWith(id)
	if l == nil || l.inFlight.isClaimed() {
		return nil
	}
	b := l.inFlight
	b.taken = 1
	for i, s := range b.submissions {
		if s.done != nil && !isSure(s.request) {
			s.wasSent, b.submissions[i] = true, s.standIn()
			p.data.add(s)
			p.Wake()
		}
	}
	return func(yield func(*fsm.Request) bool) {
		for request := p.take(b, 0); request != nil && yield(request); request = p.take(b, b.taken) {
		}
	}
}

// take returns a request of a claimed batch, or nil after the last.
func (p *Proposer) take(b *batch, i int) *fsm.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i == len(b.submissions) {
		return nil
	}
	b.taken = i + 1
	return b.submissions[i].request
}

// Woken is told of each waiting client that an entry answers.
func (p *Proposer) Woken() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b := p.data.inFlight; b != nil && b.isClaimed() {
		b.woken++
	}
}

// Applied answers the requests that were claimed. Those that the batch had no room for go in the next.
func (p *Proposer) Applied(id fsm.BatchID) {
	now := time.Now()
	p.mu.Lock()
	l := p.laneWith(id)
	b := l.inFlight
	answered, again := b.settle()
	if !b.isFull && len(again) == 0 { // else the next may well be full already
		l.linger.applied(freed(answered)+b.woken, len(l.queue), now.Sub(b.packedAt), now)
	}
	l.queue = slices.Insert(l.queue, 0, again...)
	p.mu.Unlock()
	p.config.Committed(b.commands, len(b.proposal), now.Sub(b.packedAt))
	answerAll(answered)
	p.mu.Lock()
	l.inFlight = nil
	hasMore := len(l.queue) > 0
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
	record, before := members[i], p.incarnation
	switch isThisRun := record.Nonce == p.hello.Nonce; {
	case isThisRun:
		p.incarnation = record.Incarnation
	case p.incarnation != 0: // a delayed hello from an earlier run has displaced this one
		p.hello.Nonce, p.incarnation = p.config.Random(), 0
	}
	for _, l := range p.lanes() {
		// A batch that was applied within a snapshot has no replies.
		if b := l.inFlight; p.incarnation != before || (b != nil && before != 0 && record.HasPassed(b.id)) {
			lost = append(lost, l.abandon()...)
		}
	}
	p.mu.Unlock()
	failAll(lost, true)
	p.Wake()
}

// Expire ends the waits that have gone on too long, and has the rest sent again if need be.
func (p *Proposer) Expire(now time.Time) {
	for _, l := range p.lanes() {
		p.mu.Lock()
		applied, sent, unsent := l.expire(now)
		isBusy := l.isBusy() || p.incarnation == 0
		p.mu.Unlock()
		answerAll(applied)
		failAll(sent, true)
		failAll(unsent, false)
		if isBusy {
			p.Wake()
		}
	}
}

// Close fails every request. It is called once nothing is being applied any more.
func (p *Proposer) Close() {
	for _, l := range p.lanes() {
		p.mu.Lock()
		sent := l.abandon()
		unsent := l.queue
		l.queue, p.closed = nil, true
		p.mu.Unlock()
		failAll(sent, true)
		failAll(unsent, false)
	}
}
