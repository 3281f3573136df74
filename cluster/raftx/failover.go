package raftx

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/failover"
	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

// Raft waits out a timeout even for a leader whose process is known to have ended, and its
// candidates can split the vote, which costs another. So the voters first agree on one
// candidate, in package failover. If that one is still a follower, it is handed the request
// with which a leader would hand over. If its timeout has passed, it goes on to its pre-vote,
// while the others hold theirs back.

// candidacy is this node's part in that.
type candidacy struct {
	agreement *failover.Agreement

	mu          sync.Mutex
	suspectedAt time.Time
	// stoodAfter is the last term whose leader this node has been chosen to follow.
	stoodAfter fsm.Term
	// chosen is closed, and replaced, each time that it is chosen.
	chosen chan struct{}
}

func (r *Raft) newCandidacy(self identity.Identity) *candidacy {
	config := failover.Config{Self: self, Latest: r.Configuration, Members: r.config.Members, Lifetime: r.agreementTime(), Stand: r.stand}
	return &candidacy{agreement: failover.New(config), chosen: make(chan struct{})}
}

// agreementTime covers how far apart the followers' timeouts can pass.
func (r *Raft) agreementTime() time.Duration { return r.config.ElectionTimeout / 2 }

// NoteEnded is told, again and again, of a member whose process seems to have ended.
func (r *Raft) NoteEnded(id string) {
	if term := r.Term(); r.LeaderID() == id && r.Term() == term {
		r.suspect(term)
	}
}

// TakeSuspicion passes on what another voter says of a leader.
func (r *Raft) TakeSuspicion(from identity.Identity, suspicion peer.Suspicion) {
	r.candidacy.agreement.Receive(from, suspicion)
}

func (r *Raft) suspect(term fsm.Term) {
	c, last := r.candidacy, r.LastEntry()
	c.mu.Lock()
	c.suspectedAt = time.Now()
	c.mu.Unlock()
	c.agreement.Suspect(peer.Suspicion{
		Term: term, LastTerm: fsm.Term(last.Term), LastIndex: fsm.Index(last.Index),
		IsBusy: r.isFarFrom(fsm.Index(last.Index)), // after a start, what is committed is not known
	})
}

// awaitTurn returns once this node is chosen to stand, or has waited long enough for another.
func (r *Raft) awaitTurn(term fsm.Term) (isChosen bool) {
	c := r.candidacy
	c.mu.Lock()
	chosen := c.chosen
	c.mu.Unlock()
	r.suspect(term)
	select {
	case <-chosen:
		return true
	case <-time.After(r.agreementTime()):
	case <-r.ctx.Done():
	}
	return false
}

func (r *Raft) stand(term fsm.Term) {
	if r.Term() != term {
		return
	}
	c := r.candidacy
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.chosen)
	c.chosen = make(chan struct{})
	// Raft obeys this request in any term and any state, and then skips the pre-vote.
	isStillSuspected := !r.raft.LastContact().After(c.suspectedAt)
	if term > c.stoodAfter && r.raft.State() == raft.Follower && isStillSuspected {
		c.stoodAfter = term
		r.offer(&raft.TimeoutNowRequest{RPCHeader: headerOf(r.config.ID)})
	}
}
