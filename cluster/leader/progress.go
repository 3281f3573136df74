package leader

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// liveWithin is how recently a follower must have answered to count as up.
const liveWithin = 3 * peer.ProbeInterval

// progress probes the followers, and keeps their answers. Each probe is numbered by the
// age of the leadership, so an answer shows that the follower was in this term since then.
type progress struct {
	self  string
	term  fsm.Term
	began time.Time
	links Members
	// reading is the time that probes carry.
	reading func() logical.Time
	// acked is raised at each answer.
	acked sched.Signal

	mu        sync.Mutex
	followers []follower
	quorum    int // of the voters, this node included
	lastProbe time.Duration
}

// follower is another member, with its latest answer.
type follower struct {
	members.Member
	ack     peer.Ack
	ackedAt time.Time
}

// age is what a probe that was sent now would be numbered.
func (p *progress) age() time.Duration { return time.Since(p.began) }

func (p *progress) setMembers(all members.Configuration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var followers []follower
	for _, m := range all {
		f := *p.find(m.ID)
		if f.Nonce != m.Nonce {
			f = follower{}
		}
		f.Member = m
		if m.ID != p.self {
			followers = append(followers, f)
		}
	}
	p.followers, p.quorum = followers, all.Quorum()
}

// find must be called with p.mu held. For a stranger it returns a blank.
func (p *progress) find(id string) *follower {
	for i := range p.followers {
		if p.followers[i].ID == id {
			return &p.followers[i]
		}
	}
	return &follower{}
}

func (p *progress) get(id string) follower {
	p.mu.Lock()
	defer p.mu.Unlock()
	return *p.find(id)
}

func (p *progress) list() []follower {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.followers)
}

// voters returns the followers that vote, and how many make a majority with this node among them.
func (p *progress) voters() (_ []follower, quorum int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.followers), func(f follower) bool { return !f.Voter }), p.quorum
}

func (p *progress) isLive(id string) bool {
	return p.links.Remote(id) != nil && time.Since(p.get(id).ackedAt) < liveWithin
}

// record keeps an answer, and reports whether it is a member's latest.
func (p *progress) record(from identity.Identity, ack peer.Ack) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.find(from.Node)
	if f.Nonce != from.Nonce || ack.Sent <= f.ack.Sent {
		return false
	}
	f.ack, f.ackedAt = ack, time.Now()
	p.acked.Raise()
	return true
}

// heardFrom reports whether the sender of a proposal is a member. One that has just come
// back is probed at once. If its request were applied before it had answered, it would
// still count as silent, and what the request has left would be dropped.
func (p *progress) heardFrom(from identity.Identity) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.find(from.Node)
	if f.Nonce == from.Nonce && time.Since(f.ackedAt) >= liveWithin {
		p.links.Send(f.ID, p.nextProbe())
	}
	return f.Nonce == from.Nonce
}

// probeAll returns the probe's number.
func (p *progress) probeAll() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	probe := p.nextProbe()
	for _, f := range p.followers {
		p.links.Send(f.ID, probe)
	}
	return probe.Sent
}

// probeEnough probes as many voters as a majority needs beside this node and one with a
// nonce, which halves the traffic of reads. They are the ones that have kept up best. It
// returns the number of the last probe before, and whether any voter is needed.
func (p *progress) probeEnough(except string) (before time.Duration, isNeeded bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before = p.lastProbe
	count := p.missing(before, except)
	if count <= 0 {
		return before, false
	}
	slices.SortFunc(p.followers, func(a, b follower) int {
		return cmp.Or(cmp.Compare(b.ack.Sent, a.ack.Sent), a.ackedAt.Compare(b.ackedAt))
	})
	probe := p.nextProbe()
	for _, f := range p.followers {
		if count > 0 && f.Voter && f.Nonce != except && p.links.Remote(f.ID) != nil {
			p.links.Send(f.ID, probe)
			count--
		}
	}
	return before, true
}

// hasMajority reports whether a majority has answered probes that were sent after one.
// This node and the one with a nonce count without an answer.
func (p *progress) hasMajority(after time.Duration, except string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.missing(after, except) <= 0
}

func (p *progress) missing(after time.Duration, except string) int {
	missing := p.quorum - 1
	for _, f := range p.followers {
		if f.Voter && ((except != "" && f.Nonce == except) || f.ack.Sent > after) {
			missing--
		}
	}
	return missing
}

func (p *progress) nextProbe() peer.Probe {
	p.lastProbe = max(p.age(), p.lastProbe+1)
	return peer.Probe{Term: p.term, Sent: p.lastProbe, Time: p.reading()}
}
