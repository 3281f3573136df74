package raftx

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

// Raft tells a follower of a commit only with the next append, or after a
// timeout. A follower answers its clients from its own apply, so while it has
// any that may be waiting, the leader tells it at once, by a commit notice.

// noticeInterval is for how long after Expect a follower gets notices.
const noticeInterval = time.Second

// Expect says that a follower has a client that may be waiting for a commit.
func (l *Leader) Expect(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.follower(id)
	f.awaitedAt = time.Now()
	if f.isDeferred {
		f.isDeferred = false
		f.hurry.Raise()
	}
	l.noticeCommit(f)
}

func (f *follower) isAwaited() bool { return time.Since(f.awaitedAt) < noticeInterval }

// replicated records an append that a follower has accepted.
func (l *Leader) replicated(id string, matched, committed fsm.Index) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.follower(id)
	f.matched, f.told = matched, committed
	l.noticeCommit(f)
}

// noticeCommits is called when the commit index has moved.
func (l *Leader) noticeCommits() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.followers {
		l.noticeCommit(f)
	}
}

// noticeCommit must be called with l.mu held.
func (l *Leader) noticeCommit(f *follower) {
	// From l.first on, what a follower has from this leader is of this term.
	index := min(l.CommitIndex(), f.matched)
	if l.ready.Load() && index > f.told && index >= l.first && f.isAwaited() && l.IsCurrent() {
		f.told = index
		l.raft.config.Members.Send(f.ID, peer.CommitNotice{Term: l.term, Index: index})
	}
}

// TakeNotice passes a commit notice to Raft, as an append of no entries. It
// names the committed entry as the previous one, so Raft checks that it has
// that very entry, and commits nothing beyond.
func (r *Raft) TakeNotice(leader string, notice peer.CommitNotice) {
	if index, term := uint64(notice.Index), uint64(notice.Term); index > r.raft.CommitIndex() {
		r.offer(&raft.AppendEntriesRequest{
			RPCHeader: headerOf(leader), Term: term, PrevLogEntry: index, PrevLogTerm: term, LeaderCommitIndex: index,
		})
	}
}
