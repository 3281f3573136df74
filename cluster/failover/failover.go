// Package failover has the voters agree that their leader is gone, and on which of them stands first.
//
// A voter that has lost the leader tells the others, and says where its log ends. Once a majority
// has said so of one term, the voter with the best log stands. So one bad link deposes nobody,
// and two candidates do not split the vote. None of this bears on safety: Raft checks the term,
// the vote and the log as ever, and its own timer remains for when the voters do not agree.
package failover

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

// stragglerWait is how long a majority waits for the other connected voters. Two voters
// that had each heard a different majority could choose different candidates.
const stragglerWait = 10 * time.Millisecond

// Members is what the node knows of the members. See members.View.
type Members interface {
	Remote(id string) *peer.Remote
	Send(id string, message peer.Message)
}

// Config is what an Agreement needs of its node.
type Config struct {
	Self    identity.Identity
	Latest  func() members.Configuration
	Members Members
	// Lifetime is how long a suspicion counts. One that still holds is repeated.
	Lifetime time.Duration
	// Stand is called, on any goroutine, whenever this node is found to be the one that follows the leader of a term.
	Stand func(fsm.Term)
}

// Agreement is one voter's part.
type Agreement struct {
	config Config

	mu sync.Mutex
	// heard has the latest suspicion of each voter, this one included, by id.
	heard map[string]suspicion
}

type suspicion struct {
	peer.Suspicion
	voter string
	// since is when the voter began to suspect, and at when it last said so.
	since, at time.Time
}

// New returns an Agreement that suspects nobody.
func New(config Config) *Agreement { return &Agreement{config: config, heard: map[string]suspicion{}} }

// Suspect tells the voters that this one has lost the leader of a term.
func (a *Agreement) Suspect(own peer.Suspicion) {
	if !a.isVoter(a.config.Self) {
		return
	}
	a.mu.Lock()
	if earlier, holds := a.current(a.config.Self.Node, own.Term); holds {
		own.IsBusy = earlier.IsBusy // another may have stood by it
	}
	a.mu.Unlock()
	for _, m := range a.config.Latest() {
		if m.Voter && a.canTell(m.ID) {
			a.config.Members.Send(m.ID, own)
		}
	}
	a.Receive(a.config.Self, own)
}

// Receive takes another node's suspicion.
func (a *Agreement) Receive(from identity.Identity, said peer.Suspicion) {
	if !a.isVoter(from) {
		return
	}
	latest := suspicion{said, from.Node, time.Now(), time.Now()}
	a.mu.Lock()
	if earlier, isRepeat := a.current(from.Node, said.Term); isRepeat {
		latest.since = earlier.since
	} else {
		time.AfterFunc(stragglerWait, func() { a.decide(said.Term) })
	}
	a.heard[from.Node] = latest
	a.mu.Unlock()
	a.decide(said.Term)
}

func (a *Agreement) isVoter(node identity.Identity) bool {
	m, _ := a.config.Latest().Find(node.Node)
	return m.Voter && m.Nonce == node.Nonce
}

func (a *Agreement) canTell(id string) bool {
	remote := a.config.Members.Remote(id)
	return remote != nil && remote.HearsSuspicions()
}

// current must be called with a.mu held.
func (a *Agreement) current(voter string, term fsm.Term) (_ suspicion, holds bool) {
	s, found := a.heard[voter]
	return s, found && s.Term == term && time.Since(s.at) < a.config.Lifetime
}

func (a *Agreement) decide(term fsm.Term) {
	configuration := a.config.Latest()
	agreeing, isComplete := a.gather(configuration, term)
	quorum := configuration.Quorum()
	if len(agreeing) < quorum {
		return
	}
	slices.SortFunc(agreeing, func(x, y suspicion) int { return x.since.Compare(y.since) })
	hasWaited := isComplete || time.Since(agreeing[quorum-1].since) >= stragglerWait
	if hasWaited && choose(agreeing, quorum) == a.config.Self.Node {
		a.config.Stand(term)
	}
}

// gather returns the suspicions of a term's leader, and whether every voter that is connected has one.
func (a *Agreement) gather(configuration members.Configuration, term fsm.Term) (agreeing []suspicion, isComplete bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	isComplete = true
	for _, m := range configuration {
		switch s, holds := a.current(m.ID, term); {
		case !m.Voter:
		case holds:
			agreeing = append(agreeing, s)
		case a.canTell(m.ID):
			isComplete = false
		}
	}
	return agreeing, isComplete
}

// choose returns the voter with the best log, and then the lowest id. It passes over a busy
// one if another can win, as any can whose log is at least as good as those of a majority.
func choose(agreeing []suspicion, quorum int) (voter string) {
	slices.SortFunc(agreeing, func(x, y suspicion) int { return cmp.Or(compareLogs(y, x), cmp.Compare(x.voter, y.voter)) })
	least := agreeing[len(agreeing)-quorum]
	ready := slices.IndexFunc(agreeing, func(s suspicion) bool { return !s.IsBusy && compareLogs(s, least) >= 0 })
	return agreeing[max(ready, 0)].voter
}

func compareLogs(x, y suspicion) int {
	return cmp.Or(cmp.Compare(x.LastTerm, y.LastTerm), cmp.Compare(x.LastIndex, y.LastIndex))
}
