package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// maxUncommitted bounds the entries that a leader appends ahead of its commit
// index. Each node has one in flight, so only repeats of those ever reach it.
const maxUncommitted = 24

// maxUnstoredBytes bounds the entries that wait for a busy Raft to store them.
const maxUnstoredBytes = 2 * limits.RequestBytes

var errBacklog = errors.New("too many entries are waiting to be committed")

// leadership is all that this node holds as the leader of one term.
type leadership struct {
	node  *Node
	core  *core
	term  fsm.Term
	began time.Time
	ctx   context.Context
	end   context.CancelFunc

	// ready is set once the term's first entry is applied. The two fields below
	// are set before that, and do not change afterwards.
	ready atomic.Bool
	clock reading
	first fsm.Index

	// appending keeps stamps in the order of their entries.
	appending sync.Mutex
	repeats   repeats
	ticker    ticker
	// unstoredBytes counts the entries that Raft has been given and has not stored yet.
	unstoredBytes atomic.Int64

	// transferring keeps transfers apart. While paused is set by one, nothing is appended.
	transferring sync.Mutex
	paused       atomic.Bool

	// changing keeps changes to the roster apart.
	changing sync.Mutex

	mu            sync.Mutex
	followers     []*follower
	quorum        int // of the voters, this node included
	lastProbe     time.Duration
	confirmations []*confirmation
	hedging       bool
	acked         signal
}

// follower is what a leader knows of another member.
type follower struct {
	seat
	link *peer.Link

	ack     peer.Ack // the latest
	ackedAt time.Time
	// interestAt is when it last had a client that would wait for a commit.
	interestAt time.Time
	// matched is the last entry that it is known to have, and told the last that
	// it has been told is committed.
	matched, told fsm.Index

	appends
}

// leading returns this node's leadership, if it has one that is ready.
func (n *Node) leading() *leadership {
	if l := n.leadership.Load(); l != nil && l.ready.Load() {
		return l
	}
	return nil
}

// leadsIn reports whether this node is the leader of a term. Raft stops leading
// before it changes the term, so reading the term on both sides settles it.
func (c *core) leadsIn(term fsm.Term) bool {
	return fsm.Term(c.CurrentTerm()) == term && c.State() == raft.Leader && fsm.Term(c.CurrentTerm()) == term
}

// followLeadership runs a leadership for each term that this node leads in,
// until the node is closed.
func (n *Node) followLeadership(c *core) {
	changes := make(chan raft.Observation, 1)
	c.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ofLeader := o.Data.(raft.LeaderObservation)
		return ofLeader
	}))
	var current sync.WaitGroup
	defer current.Wait()
	// Observations can be dropped, so they are only a reason to look.
	for {
		l, term := n.leadership.Load(), fsm.Term(c.CurrentTerm())
		if l != nil && !c.leadsIn(l.term) {
			l.end()
			n.leadership.Store(nil)
			current.Wait()
			l = nil
		}
		if l == nil && c.leadsIn(term) {
			l = newLeadership(n, c, term)
			n.leadership.Store(l)
			current.Go(l.run)
		}
		n.routeChanged()
		select {
		case <-changes:
		case <-time.After(beat + untilBeat()):
		case <-n.ctx.Done():
			return
		}
	}
}

func newLeadership(n *Node, c *core, term fsm.Term) *leadership {
	l := &leadership{node: n, core: c, term: term, began: time.Now(), acked: newSignal()}
	l.ctx, l.end = context.WithCancel(n.ctx)
	l.ticker.wake = newSignal()
	l.seatFollowers()
	return l
}

func (l *leadership) run() {
	defer l.abandonAppends()
	for l.begin() != nil {
		if !sleep(l.ctx, pulse) {
			return
		}
	}
	l.ready.Store(true)
	l.node.config.Logger.Info("leading", "term", l.term)

	var duties sync.WaitGroup
	defer duties.Wait()
	duties.Go(l.runTicks)
	duties.Go(l.runUpkeep)
	duties.Go(l.runMembership)
	duties.Go(l.runMastership)
	for running := true; running; running = nextBeat(l.ctx) {
		l.probeAll()
		l.node.takeReading(reading{leader: l.node.config.ID, term: l.term, time: l.clock.now(), at: time.Now()})
	}
}

// append stamps a proposal and appends it, without waiting. If it is lost on the
// way, for whatever reason, its proposer will send it again.
func (l *leadership) append(proposal fsm.Proposal) raft.ApplyFuture {
	if proposal.Level() > l.node.Level() { // some member may be unable to read it
		return nil
	}
	l.appending.Lock()
	defer l.appending.Unlock()
	if l.ready.Load() && l.core.LastIndex() >= l.core.CommitIndex()+maxUncommitted {
		return nil
	}
	if l.paused.Load() || l.unstoredBytes.Load() >= maxUnstoredBytes || !l.repeats.admit(proposal) {
		return nil
	}
	entry := proposal.Stamped(fsm.Stamp{Term: l.term, Time: l.clock.now(), Seed: rand.Uint64()})
	l.unstoredBytes.Add(int64(len(entry)))
	return l.core.Apply(entry, 0)
}

// commit appends an entry of the leader's own, and waits until it is applied.
func (l *leadership) commit(body fsm.Body) (fsm.Index, error) {
	future := l.append(fsm.Propose(body))
	if future == nil {
		return 0, errBacklog
	}
	if err := await(l.ctx, future); err != nil {
		return 0, err
	}
	if !l.core.leadsIn(l.term) { // it may have been appended in a later term, and ignored
		return 0, raft.ErrLeadershipLost
	}
	return fsm.Index(future.Index()), nil
}

// follower must be called with l.mu held. For a stranger it returns a blank.
func (l *leadership) follower(id string) *follower {
	for _, f := range l.followers {
		if f.id == id {
			return f
		}
	}
	return &follower{}
}
