package cluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/reclaim"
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
		Level:        n.Level(),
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

// Transfer has the leader hand over to a node, or to any if id is empty. It
// returns once this node knows the new leader.
func (n *Node) Transfer(id string) error {
	if _, err := n.ReadPoint(); err != nil { // waits out an election
		return err
	}
	route, ok := n.route()
	var err error
	switch {
	case !ok:
		return ErrTryAgain
	case route.local != nil:
		err = n.handOver(id)
	default:
		err = n.mesh.Call(route.channel.Node, &peer.TransferRequest{To: id}, &peer.Done{}, nil)
	}
	if err != nil {
		return err
	}
	if _, err := n.ReadPoint(); err != nil {
		return fmt.Errorf("the leader has stepped down, but no other has taken over in %v", n.config.RequestTimeout)
	}
	if leader := n.clock.get().leader; id != "" && leader != id {
		return fmt.Errorf("the leader has stepped down, but %s was elected", leader)
	}
	return nil
}

// Resign hands leadership over, if this node has it and another can take it.
func (n *Node) Resign() {
	if l := n.leading(); l != nil && n.Status().Voters() > 1 {
		if err := n.handOver(""); err != nil {
			n.config.Logger.Warn("could not hand leadership over", "reason", err)
			return
		}
		// The successor may need this node's vote, and its first entry this node's copy.
		for start := time.Now(); n.clock.get().term == l.term && time.Since(start) < n.config.ElectionTimeout; {
			time.Sleep(time.Millisecond)
		}
	}
}

func (n *Node) handOver(to string) error {
	l := n.leading()
	if l == nil {
		return errors.New("the leader has just changed")
	}
	if to == n.config.ID {
		return nil
	}
	successor, err := l.successor(to)
	if err != nil {
		return err
	}
	return await(n.ctx, l.core.LeadershipTransferToServer(raft.ServerID(successor), raft.ServerAddress(successor)))
}

// successor picks the live follower that is furthest along, or checks the one
// that is named. Raft's own choice could be a node that is down.
func (l *leadership) successor(named string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f := l.follower(named); named != "" && f.id == "" {
		return "", fmt.Errorf("there is no node %q", named)
	} else if named != "" && !f.voter {
		return "", fmt.Errorf("node %q has no vote yet", named)
	}
	var best *follower
	for _, f := range l.followers {
		if f.voter && f.isLive() && (named == "" || named == f.id) && (best == nil || f.matched > best.matched) {
			best = f
		}
	}
	switch {
	case best != nil:
		best.showInterest()
		return best.id, nil
	case named != "":
		return "", fmt.Errorf("node %q is not answering the leader", named)
	}
	return "", errors.New("no other node is up")
}
