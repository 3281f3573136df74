package cluster

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

const (
	// batchBytes caps a batch, but for a single request that is larger.
	batchBytes = limits.MiB
	// linkBytes is the largest proposal that travels on the link.
	linkBytes = 256 * limits.KiB
)

// proposer takes this node's writes to the leader. One batch is in flight, and
// the next is whatever gathers meanwhile. The state machine applies a batch only
// if its sequence is higher than any before, so sending one again is always
// safe, and one that was given up can never overtake a later one.
type proposer struct {
	node *Node
	wake signal

	mu          sync.Mutex
	queue       []submission
	flight      *flight
	linger      linger
	nonce       uint64
	incarnation ticket.Incarnation // 0 until the hello with this nonce is applied
	sequence    uint64
	closed      bool
}

func newProposer(n *Node) *proposer {
	return &proposer{node: n, wake: newSignal(), nonce: rand.Uint64()}
}

// Submit runs a request through the log. Requests take effect in the order in
// which they are submitted. It never waits, and may be called by an Observer.
//
// done is called once, on any goroutine, and must not wait either. Its error is
// nil if the request has its replies, and else ErrTryAgain or ErrUncertain.
func (n *Node) Submit(request *fsm.Request, done func(error)) {
	n.SubmitWithin(n.config.RequestTimeout, nil, request, done)
}

// ErrWithdrawn means that a request's client left before the request left the node.
var ErrWithdrawn = errors.New("the request was withdrawn")

// SubmitUnless is Submit for a request that must not run for a client that has left.
// hasLeft is asked just before the request is sent, on any goroutine. It must not
// wait, or call the Node. If it says yes, done gets ErrWithdrawn, or ErrUncertain if
// the request has been sent before.
func (n *Node) SubmitUnless(hasLeft func() bool, request *fsm.Request, done func(error)) {
	n.SubmitWithin(n.config.RequestTimeout, hasLeft, request, done)
}

// SubmitWithin is SubmitUnless with a timeout of the caller's. hasLeft may be nil.
func (n *Node) SubmitWithin(timeout time.Duration, hasLeft func() bool, request *fsm.Request, done func(error)) {
	deadline := time.Now().Add(timeout + travelTime(request))
	n.proposer.enqueue(submission{request: request, done: done, hasLeft: hasLeft, deadline: deadline})
}

// travelTime is added to the timeout of a large request, which has to reach several nodes
// and their disks. The largest gets 2 s, which keeps the sum under go-redis's 5 s.
func travelTime(request *fsm.Request) time.Duration {
	const bytesPerSecond = 32 * limits.MiB
	size := 0
	for i := range request.Steps {
		size += request.Steps[i].Bytes()
	}
	return time.Duration(size) * time.Second / bytesPerSecond
}

// Insist is Submit for a command that has no reply, is safe to apply twice, and
// must be applied however long that takes.
func (n *Node) Insist(command fsm.Command) {
	n.proposer.enqueue(submission{request: unanswered(command), insisted: true})
}

func (p *proposer) enqueue(s submission) {
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.queue = append(p.queue, s)
	}
	isNews := p.flight == nil && (len(p.queue) == 1 || len(p.queue) == p.linger.wanted)
	p.mu.Unlock()
	if closed {
		s.fail(false)
	} else if isNews {
		p.wake.raise()
	}
}

func (p *proposer) currentIncarnation() ticket.Incarnation {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.incarnation
}

func (p *proposer) run() {
	for {
		select {
		case <-p.node.ctx.Done():
			return
		case <-p.wake:
		}
		if route, ok := p.node.route(); ok {
			proposal, withdrawn := p.next(route)
			if proposal != nil {
				p.send(route, proposal)
			}
			withdrawn.report()
		}
	}
}

// next returns what is to be sent by a route now, if anything, and what will never be.
func (p *proposer) next(route route) (fsm.Proposal, withdrawals) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var withdrawn withdrawals
	if f := p.flight; f != nil && !f.claimed && f.route != route && f.isDeserted() {
		withdrawn.sent = p.abandon()
	}
	if p.flight == nil {
		withdrawn.unsent = p.withdraw()
		p.flight = p.pack()
	}
	if p.flight == nil || !p.flight.depart(route, time.Now()) {
		return nil, withdrawn
	}
	return p.flight.proposal, withdrawn
}

// withdraw takes out of the queue what was submitted for clients that have left.
func (p *proposer) withdraw() (withdrawn []submission) {
	p.queue = slices.DeleteFunc(p.queue, func(s submission) bool {
		isDeserted := s.isDeserted()
		if isDeserted {
			withdrawn = append(withdrawn, s)
		}
		return isDeserted
	})
	return withdrawn
}

func (p *proposer) pack() *flight {
	if p.incarnation == 0 {
		hello := fsm.Hello{Node: p.node.config.ID, Nonce: p.nonce, Address: p.node.config.ClientAddress, Release: p.node.config.Release}
		return &flight{proposal: fsm.Propose(hello)}
	}
	if len(p.queue) == 0 || p.linger.holds(len(p.queue), time.Now(), p.wake) {
		return nil
	}
	p.sequence++
	f := newFlight(fsm.BatchID{Incarnation: p.incarnation, Sequence: p.sequence}, p.queue)
	p.queue = slices.Delete(p.queue, 0, len(f.submissions))
	return f
}

func (p *proposer) send(route route, proposal fsm.Proposal) {
	switch {
	case route.local != nil:
		route.local.append(proposal)
	case len(proposal) <= linkBytes:
		route.channel.Send(peer.Proposal(proposal))
	default:
		p.node.running.Go(func() {
			// If this fails it is as if it had been lost, and is sent again.
			_ = p.node.mesh.Call(route.channel.Node, &peer.ProposeRequest{Proposal: peer.Proposal(proposal)}, &peer.Done{}, nil)
		})
	}
}

// claim returns the flight of a batch that is about to be applied, if this node
// is waiting for it. From then on it cannot time out, and landed must follow.
func (p *proposer) claim(id fsm.BatchID) *flight {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.flight == nil || p.flight.id != id {
		return nil
	}
	p.flight.claimed = true
	return p.flight
}

// woken is told of each waiting client that an entry answers.
func (p *proposer) woken() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.flight != nil && p.flight.claimed {
		p.flight.woken++
	}
}

func (p *proposer) landed(f *flight) {
	now := time.Now()
	p.node.config.Meter.Committed(f.commands, len(f.proposal), now.Sub(f.packedAt))
	p.mu.Lock()
	if !f.isFull { // else the next may well be full already
		p.linger.landed(f.answered(), len(p.queue), now.Sub(f.packedAt), now)
	}
	p.mu.Unlock()
	for _, s := range f.submissions {
		if s.done != nil {
			s.done(nil)
		}
	}
	p.mu.Lock()
	p.flight = nil
	waiting := len(p.queue) > 0
	p.mu.Unlock()
	if waiting {
		p.wake.raise()
	}
}

// reconcile compares this run of the node with the one that the state machine
// has on record, after a hello or a snapshot.
func (p *proposer) reconcile(members []fsm.Member) {
	i := slices.IndexFunc(members, func(m fsm.Member) bool { return m.Node == p.node.config.ID })
	if i < 0 {
		return
	}
	var lost []submission
	p.mu.Lock()
	switch record := members[i]; {
	case record.Nonce == p.nonce && record.Incarnation != p.incarnation:
		p.incarnation, lost = record.Incarnation, p.abandon()
	case record.Nonce == p.nonce && p.flight != nil && record.Sequence >= p.flight.id.Sequence:
		lost = p.abandon() // it was applied within the snapshot, which holds no replies
	case record.Nonce != p.nonce && p.incarnation != 0:
		// A delayed hello from an earlier run has displaced this one.
		p.nonce, p.incarnation, lost = rand.Uint64(), 0, p.abandon()
	}
	p.mu.Unlock()
	failAll(lost, true)
	p.wake.raise()
}

// abandon gives up the flight, and returns the submissions that fail with it.
func (p *proposer) abandon() (lost []submission) {
	if p.flight == nil {
		return nil
	}
	insisted, lost := partition(p.flight.submissions, func(s submission) bool { return s.insisted })
	p.queue, p.flight = append(insisted, p.queue...), nil
	return lost
}

// expire fails what has waited too long, and has the rest sent again if need be.
func (p *proposer) expire(now time.Time) {
	var sent, unsent []submission
	p.mu.Lock()
	isLate := func(s submission) bool { return s.isLate(now) }
	if slices.ContainsFunc(p.queue, isLate) {
		unsent, p.queue = partition(p.queue, isLate)
	}
	if f := p.flight; f != nil && !f.claimed {
		if sent = f.detachLate(now); len(sent) > 0 && !f.isAwaited() {
			p.abandon()
		}
	}
	busy := p.flight != nil || len(p.queue) > 0 || p.incarnation == 0
	p.mu.Unlock()
	failAll(sent, true)
	failAll(unsent, false)
	if busy {
		p.wake.raise()
	}
}

// close fails everything. Nothing is being applied any more.
func (p *proposer) close() {
	p.mu.Lock()
	sent := p.abandon()
	unsent := p.queue
	p.queue, p.closed = nil, true
	p.mu.Unlock()
	failAll(sent, true)
	failAll(unsent, false)
}
