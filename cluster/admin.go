package cluster

import (
	"slices"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/sys/reclaim"
)

// Status is what a node knows of itself and its cluster, without asking anyone.
type Status struct {
	ClusterID, NodeID string
	// Role is "leader", "follower" or "candidate".
	Role string
	// LeaderID and LeaderAddr, its client address, are empty if it knows none.
	LeaderID, LeaderAddr string

	Term, CommitIndex, AppliedIndex, SnapshotIndex uint64

	Level   level.Level
	Members []Member
	Reclaim reclaim.Stats
}

// Voters counts the members that make up majorities.
func (s Status) Voters() (voters int) {
	for _, member := range s.Members {
		if member.Voter {
			voters++
		}
	}
	return voters
}

// Status reports on the node.
func (n *Node) Status() Status {
	id := n.identity.Load()
	s := Status{
		ClusterID:    id.Cluster,
		NodeID:       id.Node,
		Role:         "follower",
		AppliedIndex: n.replica.applied.Load(),
		Level:        n.reportedLevel(),
		Members:      n.members(),
		Reclaim:      n.reclaimer.Stats(),
	}
	c := n.core.Load()
	if c == nil {
		return s
	}
	switch c.State() {
	case raft.Leader:
		s.Role = "leader"
	case raft.Candidate:
		s.Role = "candidate"
	}
	_, leader := c.LeaderWithID()
	s.LeaderID, s.Term, s.SnapshotIndex = string(leader), c.CurrentTerm(), c.compactor.index.Load()
	s.CommitIndex = max(c.CommitIndex(), s.AppliedIndex) // Raft's starts at 0, even with a snapshot
	if i := slices.IndexFunc(s.Members, func(m Member) bool { return m.ID == s.LeaderID }); i >= 0 {
		s.LeaderAddr = s.Members[i].ClientAddress
	}
	return s
}

// Digest returns this replica's index, and a hash of its whole state there.
// Writes go on while it is computed.
func (n *Node) Digest() (fsm.Index, string) {
	snapshot, release := n.replica.freeze()
	defer release()
	return snapshot.Progress.Index, snapshot.Digest()
}

// Snapshot takes a snapshot now, and compacts the log.
func (n *Node) Snapshot() error {
	c := n.core.Load()
	if c == nil {
		return errStarting
	}
	return c.compactor.snapshot(0)
}
