package leader

import (
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

const (
	// hedgeDelay is how soon all followers are probed, if those tried first have
	// not confirmed a read.
	hedgeDelay = 10 * time.Millisecond
	// maxConfirmations bounds what a leader without a majority holds on to.
	maxConfirmations = 256
)

// readIndex answers requests for a read index, once a majority has confirmed the term.
//
// If a majority is each seen in this term at some moment after a read arrived,
// no later leader had been elected when it arrived, and this leader's commit
// index covered every write acknowledged by then. No clock comes into it. Raft's
// VerifyLeader cannot serve: it counts answers that were sent before the call.
type readIndex struct {
	log      Log
	progress *progress
	now      func() logical.Time

	mu        sync.Mutex
	waiting   []confirmation
	isHedging bool
}

// confirmation is an answer that waits for a majority.
type confirmation struct {
	answer peer.ReadIndex
	asker  Asker
	// from is the nonce of the follower that asked, if one did. Its request shows its term.
	from string
	// after is the last probe sent before the request. Only later ones count.
	after time.Duration
}

func (r *readIndex) confirm(request peer.ReadRequest, from string, asker Asker) {
	// Every entry after the term's first reaches the replica, so readers can wait
	// for the commit index itself. It is this term's if the term is still current.
	answer := peer.ReadIndex{ID: request.ID, Term: r.log.Term(), Index: r.log.CommitIndex(), Time: r.now()}
	if request.Term != answer.Term || !r.log.IsCurrent() {
		return
	}
	r.mu.Lock()
	after, mustWait := r.progress.probeEnough(from)
	if mustWait && len(r.waiting) < maxConfirmations {
		r.waiting = append(r.waiting, confirmation{answer, asker, from, after})
	}
	if mustWait && !r.isHedging {
		r.isHedging = true
		time.AfterFunc(hedgeDelay, r.hedge)
	}
	r.mu.Unlock()
	if !mustWait {
		asker.Answer(answer)
	}
}

func (r *readIndex) hedge() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isHedging = false
	if len(r.waiting) > 0 {
		r.progress.probeAll()
	}
}

// release sends the answers that now have their majority.
func (r *readIndex) release() {
	var confirmed []confirmation
	r.mu.Lock()
	r.waiting = slices.DeleteFunc(r.waiting, func(c confirmation) bool {
		isConfirmed := r.progress.hasMajority(c.after, c.from)
		if isConfirmed {
			confirmed = append(confirmed, c)
		}
		return isConfirmed
	})
	r.mu.Unlock()
	for _, c := range confirmed {
		c.asker.Answer(c.answer)
	}
}
