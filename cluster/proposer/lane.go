package proposer

import (
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// lane is one sequence of batches, with the submissions that wait for the next. The
// Proposer's mutex guards it.
type lane struct {
	ofRenewals bool
	queue      []submission
	inFlight   *batch
	linger     linger
	sequence   uint64
}

func (l *lane) isBusy() bool { return l.inFlight != nil || len(l.queue) > 0 }

// add reports whether a batch may now be due.
func (l *lane) add(s submission) (maySend bool) {
	l.queue = append(l.queue, s)
	return l.inFlight == nil && (len(l.queue) == 1 || len(l.queue) == l.linger.wanted)
}

// withdraw gives up the submissions whose clients have left, as far as they would be sent by a route now.
func (l *lane) withdraw(route peer.Route) (sent, unsent []submission) {
	if b := l.inFlight; b != nil && !b.isClaimed() && b.route != route && b.isDeserted() {
		sent = l.abandon()
	}
	if l.inFlight == nil {
		unsent = l.dequeue(submission.isDeserted)
	}
	return sent, unsent
}

// dequeue takes the submissions that match out of the queue.
func (l *lane) dequeue(matches func(submission) bool) (taken []submission) {
	l.queue = slices.DeleteFunc(l.queue, func(s submission) bool {
		isTaken := matches(s)
		if isTaken {
			taken = append(taken, s)
		}
		return isTaken
	})
	return taken
}

// pack makes the next batch, if there is none in flight and one is due.
func (l *lane) pack(incarnation ticket.Incarnation, wake sched.Signal) {
	if l.inFlight != nil || len(l.queue) == 0 || l.linger.holds(len(l.queue), time.Now(), wake) {
		return
	}
	l.sequence++
	ready := takeTurns(l.queue)
	l.inFlight = newBatch(fsm.BatchID{Incarnation: incarnation, Sequence: l.sequence, OfRenewals: l.ofRenewals}, l.queue[:ready])
	packed := len(l.inFlight.submissions)
	for i := packed; i < ready; i++ {
		l.queue[i].hadTurn = true
	}
	l.queue = slices.Delete(l.queue, 0, packed)
}

// abandon gives up the batch in flight, and returns the submissions that fail with it.
func (l *lane) abandon() (lost []submission) {
	b := l.inFlight
	if b == nil || b.isClaimed() {
		return nil
	}
	var again []submission
	for _, s := range b.submissions {
		if s.untilApplied {
			again = append(again, s)
		} else {
			lost = append(lost, s)
		}
	}
	l.queue, l.inFlight = append(again, l.queue...), nil
	return lost
}

// expire returns the submissions whose time is up: those that have been applied, though the rest
// of their batch has not, those that may yet be, and those that have not been sent.
func (l *lane) expire(now time.Time) (applied, sent, unsent []submission) {
	unsent = l.dequeue(func(s submission) bool { return s.isLate(now) })
	if b := l.inFlight; b != nil {
		applied, sent = b.detachLate(now)
		if len(sent) > 0 && !b.isAwaited() {
			l.abandon()
		}
	}
	return applied, sent, unsent
}
