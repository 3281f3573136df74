package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

const (
	// hedgeDelay is how soon all followers are probed, if those tried first have
	// not confirmed a read.
	hedgeDelay = 10 * time.Millisecond
	// maxConfirmations bounds what a leader without a majority holds on to.
	maxConfirmations = 256
)

// confirmation is a read point that waits for a majority to confirm the term.
//
// If a majority is each seen in this term at some moment after a read arrived,
// no later leader had been elected when it arrived, and this leader's commit
// index covered every write acknowledged by then. No clock comes into it. Raft's
// VerifyLeader cannot serve: it counts answers that were sent before the call.
type confirmation struct {
	point peer.ReadPoint
	// from is the follower that asked, or nil. Its request shows its term.
	from *peer.Channel
	// after is the last probe sent before the request. Only later ones count.
	after time.Duration
}

// confirm answers a request for a read point, of a follower's or of this node's.
func (l *leadership) confirm(request peer.ReadRequest, from *peer.Channel) {
	// Every entry after the term's first reaches the replica, so readers can wait
	// for the commit index itself. It is this term's if the term is still current.
	index := fsm.Index(l.core.CommitIndex())
	if request.Term != l.term || !l.core.leadsIn(l.term) {
		return
	}
	l.mu.Lock()
	c := &confirmation{
		point: peer.ReadPoint{ID: request.ID, Term: l.term, Index: index, Time: l.clock.now()},
		from:  from,
		after: l.lastProbe,
	}
	if from != nil {
		f := l.follower(from.Node)
		f.showInterest()
		l.noticeCommit(f)
	}
	missing := l.missing(c)
	if missing > 0 && len(l.confirmations) < maxConfirmations {
		l.confirmations = append(l.confirmations, c)
		l.probeQuickest(c, missing)
	}
	l.mu.Unlock()
	if missing <= 0 {
		l.answer(c)
	}
}

func (c *confirmation) isFrom(f *follower) bool { return c.from != nil && c.from.Nonce == f.nonce }

// missing returns how many more voters must confirm.
func (l *leadership) missing(c *confirmation) int {
	missing := l.quorum - 1
	for _, f := range l.followers {
		if f.voter && (c.isFrom(f) || f.ack.Sent > c.after) {
			missing--
		}
	}
	return missing
}

func (l *leadership) answer(c *confirmation) {
	if c.from != nil {
		c.from.Send(c.point)
	} else {
		l.node.reader.answered(c.point)
	}
}

// probeQuickest probes no more followers than are needed, which halves the
// traffic of reads. They are the ones that have kept up best.
func (l *leadership) probeQuickest(c *confirmation, count int) {
	slices.SortFunc(l.followers, func(a, b *follower) int {
		return cmp.Or(cmp.Compare(b.ack.Sent, a.ack.Sent), a.ackedAt.Compare(b.ackedAt))
	})
	probe := l.nextProbe()
	for _, f := range l.followers {
		if channel := f.link.Channel(); count > 0 && f.voter && channel != nil && !c.isFrom(f) {
			channel.Send(probe)
			count--
		}
	}
	if !l.hedging {
		l.hedging = true
		time.AfterFunc(hedgeDelay, l.hedge)
	}
}

func (l *leadership) hedge() {
	l.mu.Lock()
	waiting := len(l.confirmations) > 0
	l.hedging = false
	l.mu.Unlock()
	if waiting {
		l.probeAll()
	}
}

// probeAll also gives every follower a reading.
func (l *leadership) probeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	probe := l.nextProbe()
	for _, f := range l.followers {
		f.link.Channel().Send(probe)
	}
}

func (l *leadership) nextProbe() peer.Probe {
	l.lastProbe = max(time.Since(l.began), l.lastProbe+1)
	probe := peer.Probe{Term: l.term, Sent: l.lastProbe}
	if l.ready.Load() {
		probe.Time = l.clock.now()
	}
	return probe
}

func (l *leadership) acknowledged(from *peer.Channel, ack peer.Ack) {
	var confirmed []*confirmation
	l.mu.Lock()
	if f := l.follower(from.Node); f.nonce == from.Nonce && ack.Sent > f.ack.Sent {
		f.ack, f.ackedAt = ack, time.Now()
	}
	l.confirmations = slices.DeleteFunc(l.confirmations, func(c *confirmation) bool {
		if l.missing(c) > 0 {
			return false
		}
		confirmed = append(confirmed, c)
		return true
	})
	l.mu.Unlock()
	l.acked.raise()
	for _, c := range confirmed {
		l.answer(c)
	}
}
