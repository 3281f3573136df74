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
	// taken is 0 until the replica claims it, and then counts the submissions that it has come to.
	taken    int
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
	case b.isClaimed() || (route == b.route && now.Before(b.resendAt)):
		return false
	case route == b.route:
		b.backoff = min(2*b.backoff, longestResend)
	default:
		b.route, b.backoff = route, firstResend
	}
	b.resendAt = now.Add(b.backoff + time.Duration(len(b.proposal))*(time.Second/resendBytesPerSecond))
	return true
}

func (b *batch) isClaimed() bool { return b.taken > 0 }

// settle empties a batch that has been applied. again has the submissions that it had no room for.
func (b *batch) settle() (answered, again []submission) {
	answered = slices.DeleteFunc(b.submissions, func(s submission) bool {
		if !s.hasRun() && (s.done != nil || s.untilApplied) {
			again = append(again, s)
		}
		return !s.hasRun()
	})
	b.submissions = nil
	return answered, again
}

// freed counts the clients that are free to write again.
func freed(answered []submission) (count int) {
	for _, s := range answered {
		if steps := s.request.Steps; s.done != nil && steps[len(steps)-1].Blocked == nil {
			count++
		}
	}
	return count
}

// detachLate returns the submissions whose time is up, but for the one that is being applied.
func (b *batch) detachLate(now time.Time) (applied, unapplied []submission) {
	for i, s := range b.submissions {
		switch {
		case !s.isLate(now), i == b.taken-1:
			continue
		case i < b.taken && s.hasRun():
			applied = append(applied, s)
		default:
			unapplied = append(unapplied, s)
		}
		b.submissions[i] = s.standIn()
	}
	return applied, unapplied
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
