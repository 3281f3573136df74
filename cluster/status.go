package cluster

import (
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/sys/reclaim"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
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
	// IsBusy is as for Node.IsBusy.
	IsBusy bool
}

// Member is one node of the cluster.
type Member struct {
	ID, PeerAddress string
	Voter           bool
	// ClientAddress and Release are empty until the node has announced itself.
	ClientAddress string
	Release       fsm.Release
}

// Follower is what the leader knows of a member.
type Follower = peer.Follower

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
	id := n.self.Identity()
	s := Status{
		ClusterID: id.Cluster, NodeID: id.Node, Role: "follower", AppliedIndex: uint64(n.replica.Applied()),
		Level: n.reportedLevel(), Reclaim: n.reclaimer.Stats(),
	}
	raft := n.raft.Load()
	if raft == nil {
		return s
	}
	s.Role, s.LeaderID, s.Term = raft.Role(), raft.LeaderID(), uint64(raft.Term())
	s.SnapshotIndex, s.CommitIndex = uint64(raft.SnapshotIndex()), uint64(raft.CommitIndex())
	s.IsBusy = n.IsBusy()
	announced := n.replica.Announced()
	for _, m := range raft.Configuration() {
		member := Member{ID: m.ID, PeerAddress: m.Address, Voter: m.Voter}
		if i := slices.IndexFunc(announced, func(a fsm.Member) bool { return a.Node == m.ID }); i >= 0 {
			member.ClientAddress, member.Release = announced[i].Address, announced[i].Release
		}
		if m.ID == s.LeaderID {
			s.LeaderAddr = member.ClientAddress
		}
		s.Members = append(s.Members, member)
	}
	return s
}

// Level returns the replica's level.
func (n *Node) Level() level.Level { return n.replica.Level() }

// reportedLevel is Level, or the level to expect while the node is starting.
func (n *Node) reportedLevel() level.Level {
	switch id := n.self.Identity(); {
	case n.hasCaughtUp():
		return n.Level()
	case id.IsBlank() && n.config.Join == "":
		return n.config.Release.Level
	default:
		return id.Level()
	}
}

// IsLoading reports whether the node is still checking its log and loading its snapshot,
// after its start. A node that is in no cluster yet has nothing to load.
func (n *Node) IsLoading() bool { return n.raft.Load() == nil && !n.self.Identity().IsBlank() }

// IsCutOff reports whether the node has been unable to serve for as long as a request waits.
// When that begins it fails every request and tells its Observer, and soon afterwards
// the others may name another master.
func (n *Node) IsCutOff() bool { return n.contact.IsCutOff() }

// IsBusy reports whether the node is in contact with its leader, but is applying a slow command.
func (n *Node) IsBusy() bool {
	_, hasLeader := n.route()
	return hasLeader && n.hasCaughtUp() && !n.IsOutOfContact() && n.raft.Load().IsBusy()
}

// IsOutOfContact reports whether the node is half way to being cut off.
func (n *Node) IsOutOfContact() bool { return n.contact.IsOutOfContact() }

// Leaderless returns for how long, in all, this run of the node has had no leader.
func (n *Node) Leaderless() time.Duration { return n.contact.Leaderless() }

// Reaches reports whether this node is a member, or has a connection to it.
func (n *Node) Reaches(id string) bool { return id == n.config.ID || n.members.Channel(id) != nil }

// Followers returns nothing unless this node leads.
func (n *Node) Followers() (all []Follower) {
	if l := n.leading(); l != nil {
		all, _ = l.Followers()
	}
	return all
}

// AskLeader returns the leader's Followers, and the leader itself as one that
// lacks nothing. It returns nothing if no leader answers.
func (n *Node) AskLeader() []Follower {
	if route, ok := n.route(); ok {
		if all, err := route.Followers(); err == nil {
			return append(all, Follower{ID: route.LeaderID, Answering: true})
		}
	}
	return nil
}

// LastEntry returns the position of the last entry that the node holds, committed or
// not, in its log or in its snapshot. That is not known until it has loaded them.
func (n *Node) LastEntry() (last storage.Position, known bool) {
	if raft := n.raft.Load(); raft != nil {
		return raft.LastEntry(), true
	}
	return last, false
}

// DiskSpace measures the file system of the data directory.
func (n *Node) DiskSpace() (vfs.Space, error) { return n.dir.Space() }

// SnapshotFailures counts the snapshots that could not be written, this node's and the leader's.
func (n *Node) SnapshotFailures() int64 {
	if raft := n.raft.Load(); raft != nil {
		return raft.Stores().Snapshots.Failures()
	}
	return 0
}

// SnapshotStats is all zero while the node is loading.
func (n *Node) SnapshotStats() (stats storage.SnapshotStats) {
	if raft := n.raft.Load(); raft != nil {
		return raft.Stores().Snapshots.Stats()
	}
	return stats
}

// Descriptors returns how many files and sockets the node needs for itself, with room
// for its log to grow and for members to join.
func (n *Node) Descriptors() int {
	const (
		fixed          = 32 // standard streams, listeners, stores, and snapshots being written, sent or removed
		perMember      = 12 // its links and calls, in both directions
		plannedMembers = 5
		segmentStep    = 32 // how many of the log's files are planned for at a time
	)
	segments := 0
	if raft := n.raft.Load(); raft != nil {
		segments = raft.Stores().Log.OpenFiles()
	}
	return fixed + perMember*max(len(n.configuration()), plannedMembers) + (segments/segmentStep+2)*segmentStep
}
