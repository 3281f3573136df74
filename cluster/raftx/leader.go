package raftx

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// maxUncommitted bounds the entries that a leader appends ahead of its commit
	// index. Each node has one batch in flight, so only repeats of those ever reach it.
	maxUncommitted = 24
	// maxUnstoredBytes bounds the entries that wait for a busy Raft to store them.
	maxUnstoredBytes = 2 * limits.RequestBytes
)

// Leader is Raft for one term in which this node leads.
type Leader struct {
	raft *Raft
	term fsm.Term
	ctx  context.Context
	end  context.CancelFunc

	// ready is set by Ready, after the two fields below it.
	ready  atomic.Bool
	first  fsm.Index
	isLive func(id string) bool

	// unstoredBytes counts the entries that Raft has been given and has not stored yet.
	unstoredBytes atomic.Int64
	// paused is set during a hand-over.
	paused atomic.Bool

	mu        sync.Mutex
	followers []*follower
	quorum    int
}

// follower is how entries are going to another member.
type follower struct {
	members.Member
	// matched is the last entry that it is known to have, and told the last that
	// it has been told is committed.
	matched, told fsm.Index
	// awaitedAt is when it last had a client that would wait for a commit.
	awaitedAt time.Time
	appends
}

func newLeader(r *Raft, term fsm.Term) *Leader {
	l := &Leader{raft: r, term: term}
	l.ctx, l.end = context.WithCancel(r.ctx)
	l.setFollowers(r.Configuration())
	return l
}

func (l *Leader) setFollowers(all members.Configuration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var followers []*follower
	for _, m := range all {
		if m.ID == l.raft.config.ID {
			continue
		}
		f := l.follower(m.ID)
		if f.ID == "" || f.Nonce != m.Nonce {
			f = &follower{appends: appends{hurry: sched.NewSignal()}}
		}
		f.Member = m
		followers = append(followers, f)
	}
	for _, f := range l.followers {
		if !slices.Contains(followers, f) {
			f.abandon()
		}
	}
	l.followers, l.quorum = followers, all.Quorum()
}

// follower must be called with l.mu held. For a stranger it returns a blank.
func (l *Leader) follower(id string) *follower {
	for _, f := range l.followers {
		if f.ID == id {
			return f
		}
	}
	return &follower{}
}

// Context ends soon after the leadership does.
func (l *Leader) Context() context.Context { return l.ctx }

// Term returns the term that this node leads in.
func (l *Leader) Term() fsm.Term { return l.term }

// IsCurrent reports whether this node still leads in the term, as far as it knows.
func (l *Leader) IsCurrent() bool { return l.raft.leadsIn(l.term) }

// CommitIndex is this term's only if IsCurrent afterwards.
func (l *Leader) CommitIndex() fsm.Index { return fsm.Index(l.raft.raft.CommitIndex()) }

// Barrier commits all entries of earlier terms, and returns an index beyond them.
func (l *Leader) Barrier() (fsm.Index, error) {
	err := await(l.ctx, l.raft.raft.Barrier(0))
	return l.CommitIndex(), err
}

// AwaitApplied waits until the entries up to an index are applied. The index is from one of
// this Leader's methods, so Raft has handed over those of them that it ever will.
func (l *Leader) AwaitApplied(index fsm.Index) error {
	applier, applied := l.raft.applier, make(chan struct{})
	applier.after(min(uint64(index), applier.queued.Load()), func() { close(applied) })
	select {
	case <-applied:
		return nil
	case <-l.ctx.Done():
		return raft.ErrLeadershipLost
	}
}

// Ready is called once an entry of this term is committed, at index first. isLive reports
// whether a follower is answering.
func (l *Leader) Ready(first fsm.Index, isLive func(id string) bool) {
	l.first, l.isLive = first, isLive
	l.ready.Store(true)
}

// HasRoom reports whether an entry may be appended now.
func (l *Leader) HasRoom() bool {
	hasBacklog := l.ready.Load() && l.raft.LastIndex() >= l.CommitIndex()+maxUncommitted
	return !hasBacklog && !l.paused.Load() && l.unstoredBytes.Load() < maxUnstoredBytes
}

// Append gives Raft an entry. The function that it returns waits until that is committed.
func (l *Leader) Append(entry []byte) (committed func() (fsm.Index, error)) {
	l.unstoredBytes.Add(int64(len(entry)))
	future := l.raft.raft.Apply(entry, 0)
	return func() (fsm.Index, error) {
		if err := await(l.ctx, future); err != nil {
			return 0, err
		}
		if !l.IsCurrent() { // it may have been appended in a later term, and ignored
			return 0, raft.ErrLeadershipLost
		}
		return fsm.Index(future.Index()), nil
	}
}

// AppendIfLeading gives Raft an entry if this node leads, ready or not. It does not wait.
func (r *Raft) AppendIfLeading(entry []byte) (isAppended bool) {
	l := r.leader.Load()
	if l == nil || !l.HasRoom() {
		return false
	}
	l.Append(entry)
	return true
}

// Put adds a member, gives it a vote, or changes its address. A voter stays one. It
// returns once that is committed.
func (l *Leader) Put(m members.Member) (fsm.Index, error) {
	put := l.raft.raft.AddNonvoter
	if m.Voter {
		put = l.raft.raft.AddVoter
	}
	return l.awaitChange(put(raft.ServerID(m.ID), addressOf(m), 0, 0))
}

// Remove removes a member, and returns once that is committed.
func (l *Leader) Remove(id string) (fsm.Index, error) {
	return l.awaitChange(l.raft.raft.RemoveServer(raft.ServerID(id), 0, 0))
}

func (l *Leader) awaitChange(future raft.IndexFuture) (fsm.Index, error) {
	err := await(l.ctx, future)
	if err == nil {
		err = l.AwaitApplied(fsm.Index(future.Index()))
	}
	l.setFollowers(l.raft.Configuration())
	if err != nil {
		return 0, err
	}
	return fsm.Index(future.Index()), nil
}

// Matched returns the last entry that a follower is known to have.
func (l *Leader) Matched(id string) fsm.Index {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.follower(id).matched
}

// HasCaughtUp reports whether a follower is near enough to the end of the log that
// commits would not have to wait for it.
func (l *Leader) HasCaughtUp(id string) bool {
	matched := l.Matched(id)
	return matched >= l.first && matched+maxUncommitted >= l.CommitIndex()
}

// awaitFollowers gives the followers that are up a moment to get an entry, so
// that compacting it does not force a snapshot on them.
func (l *Leader) awaitFollowers(index fsm.Index) {
	const timeout = 2 * time.Second
	isBehind := func(m members.Member) bool { return l.isLive(m.ID) && l.Matched(m.ID) < index }
	sched.Poll(l.ctx, pollInterval, timeout, func() bool {
		return !l.ready.Load() || !slices.ContainsFunc(l.raft.Configuration(), isBehind)
	})
}
