package raftx

import (
	"slices"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// A node that is no voter by its own log never stands for election, yet it refuses its
// vote to a candidate whose log is behind its own. Candidates that count it as a voter
// may need that vote. So if the leader died just after giving such a node an entry that
// no other has, a live majority would never elect. Two kinds of entry can do that, and
// each is withheld until it is committed, for which that node is not needed:
//
//   - The node's own removal, which Raft begins to send before it takes it into account.
//   - A new leader's first entries, to a node without a vote. Another node may hold that
//     node's promotion, from an earlier term and never committed.

// awaitSafeToSend returns once a follower may have a request's entries.
func (t transport) awaitSafeToSend(id string, request *raft.AppendEntriesRequest) error {
	l := t.leader.Load()
	index := lastWithheld(id, request, (l == nil || !l.ready.Load()) && t.lacksVote(id))
	for t.raft.CommitIndex() < index {
		if !sched.Sleep(t.ctx, pollInterval) || !t.leadsIn(fsm.Term(request.Term)) {
			return raft.ErrLeadershipLost
		}
	}
	return nil
}

func (t transport) lacksVote(id string) bool {
	m, isMember := t.Configuration().Find(id)
	return isMember && !m.Voter
}

// lastWithheld returns the index that must be committed before a request is sent, or 0.
func lastWithheld(id string, request *raft.AppendEntriesRequest, wholeTerm bool) uint64 {
	for _, entry := range slices.Backward(request.Entries) {
		if entry.Term == request.Term && (wholeTerm || removes(entry, id)) {
			return entry.Index
		}
	}
	return 0
}

func removes(entry *raft.Log, id string) bool {
	if entry.Type != raft.LogConfiguration {
		return false
	}
	_, isMember := decode(raft.DecodeConfiguration(entry.Data)).Find(id)
	return !isMember
}
