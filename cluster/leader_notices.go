package cluster

import (
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

// Raft tells a follower of a commit only with the next append, or after a
// timeout. A follower answers its clients from its own apply, so while it has
// any that may be waiting, the leader tells it at once, by a commit notice.

const (
	// interestLife is how long after a read or a write a follower gets notices.
	interestLife = time.Second
	// liveWithin is how recently a follower must have answered to count as up.
	liveWithin = 3 * beat
)

func (l *leadership) expectInterest(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.follower(id)
	f.showInterest()
	// A node that has just come back must be heard before its request is applied, or the
	// next beat would take it for silent, and drop what the request has left.
	if !f.isLive() {
		f.link.Channel().Send(l.nextProbe())
	}
}

func (f *follower) showInterest() {
	if f.interestAt = time.Now(); f.spare {
		f.spare = false
		f.hurry.raise()
	}
}

// replicated records an append that a follower has accepted.
func (l *leadership) replicated(id string, matched, committed fsm.Index) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.follower(id)
	f.matched, f.told = matched, committed
	if l.ready.Load() {
		l.noticeCommit(f)
	}
}

// noticeCommits is called when the commit index has moved.
func (l *leadership) noticeCommits() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.followers {
		l.noticeCommit(f)
	}
}

// noticeCommit must be called with l.mu held.
func (l *leadership) noticeCommit(f *follower) {
	// From l.first on, what a follower has from this leader is of this term.
	index := min(fsm.Index(l.core.CommitIndex()), f.matched)
	if f.isInterested() && index > f.told && index >= l.first && l.core.leadsIn(l.term) {
		f.told = index
		f.link.Channel().Send(peer.CommitNotice{Term: l.term, Index: index})
	}
}

func (f *follower) isInterested() bool {
	return f.ack.Listening || time.Since(f.interestAt) < interestLife
}

func (f *follower) isLive() bool {
	return f.link.Channel() != nil && time.Since(f.ackedAt) < liveWithin
}

// awaitFollowers gives the followers that are up a moment to get an entry, so
// that compacting it does not force a snapshot on them.
func (l *leadership) awaitFollowers(index fsm.Index) {
	const patience = 2 * time.Second
	isBehind := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return slices.ContainsFunc(l.followers, func(f *follower) bool { return f.isLive() && f.matched < index })
	}
	for start := time.Now(); isBehind() && time.Since(start) < patience && sleep(l.ctx, pulse/5); {
	}
}
