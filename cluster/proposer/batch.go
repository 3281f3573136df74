package proposer

import (
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

const (
	// batchBytes caps a batch, but for a single request that is larger.
	batchBytes = limits.MiB

	// A batch that has not been applied is sent again after firstResend, and then at
	// doubling intervals. A large one is also given time to travel and be synced.
	firstResend          = 250 * time.Millisecond
	longestResend        = 2 * time.Second
	resendBytesPerSecond = 16 * limits.MiB
)

// batch is a proposal that has left the node, and has not been applied here.
type batch struct {
	id          fsm.BatchID // zero for a hello
	proposal    fsm.Proposal
	submissions []submission
	// claimed is set once the replica is applying it.
	claimed  bool
	isFull   bool
	commands int
	packedAt time.Time
	// woken counts this node's waiting clients whom applying it has answered.
	woken int

	route    peer.Route
	backoff  time.Duration
	resendAt time.Time
}

// newBatch packs a batch from the front of a queue.
func newBatch(id fsm.BatchID, queue []submission) *batch {
	body := &fsm.Batch{ID: id, Commands: make([]fsm.Command, 0, len(queue))}
	size, count := 0, 0
	for ; count < len(queue); count++ {
		before := len(body.Commands)
		body.Commands = appendLogged(body.Commands, queue[count].request)
		for i := before; i < len(body.Commands); i++ {
			size += body.Commands[i].Bytes()
		}
		if size > batchBytes && count > 0 {
			body.Commands = body.Commands[:before]
			break
		}
	}
	return &batch{
		id: id, proposal: fsm.Propose(body), submissions: slices.Clone(queue[:count]),
		isFull: size > batchBytes, commands: len(body.Commands), packedAt: time.Now(),
	}
}

// schedule reports whether the batch is to be sent by a route now, and if so when it is due again.
func (b *batch) schedule(route peer.Route, now time.Time) bool {
	switch {
	case b.claimed || (route == b.route && now.Before(b.resendAt)):
		return false
	case route == b.route:
		b.backoff = min(2*b.backoff, longestResend)
	default:
		b.route, b.backoff = route, firstResend
	}
	b.resendAt = now.Add(b.backoff + time.Duration(len(b.proposal))*(time.Second/resendBytesPerSecond))
	return true
}

func (b *batch) requests() []*fsm.Request {
	requests := make([]*fsm.Request, len(b.submissions))
	for i, s := range b.submissions {
		requests[i] = s.request
	}
	return requests
}

// answered counts the clients that applying the batch has left free to write again.
func (b *batch) answered() int {
	count := b.woken
	for _, s := range b.submissions {
		if steps := s.request.Steps; s.done != nil && steps[len(steps)-1].Blocked == nil {
			count++
		}
	}
	return count
}

// detachLate returns the submissions whose time is up. Stand-ins keep their
// places, since the batch may still be applied and must not touch them then.
func (b *batch) detachLate(now time.Time) (late []submission) {
	for i, s := range b.submissions {
		if s.isLate(now) {
			late = append(late, s)
			b.submissions[i] = submission{request: unanswered(appendLogged(nil, s.request)...)}
		}
	}
	return late
}

func (b *batch) isAwaited() bool {
	return slices.ContainsFunc(b.submissions, func(s submission) bool { return s.done != nil })
}

// isDeserted reports whether the batch is awaited only for clients that have left, with
// no other command of theirs. It is given up whole or not at all: a copy may yet be applied.
func (b *batch) isDeserted() bool {
	isWanted := func(s submission) bool { return s.done != nil && (len(s.request.Steps) > 1 || !s.isDeserted()) }
	return b.isAwaited() && !slices.ContainsFunc(b.submissions, isWanted)
}
