package cluster

import (
	"strconv"

	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// IsLoading reports whether the node is still checking its log and loading its snapshot,
// after its start. A node that is in no cluster yet has nothing to load.
func (n *Node) IsLoading() bool { return n.core.Load() == nil && !n.identity.Load().IsBlank() }

// DiskSpace measures the file system of the data directory.
func (n *Node) DiskSpace() (vfs.Space, error) { return n.dir.Space() }

// SnapshotFailures counts the snapshots that could not be written, this node's and the leader's.
func (n *Node) SnapshotFailures() int64 {
	if c := n.core.Load(); c != nil {
		return c.stores.Snapshots.Failures()
	}
	return 0
}

// LastEntry returns the position of the last entry that the node holds, committed or
// not, in its log or in its snapshot. That is not known until it has loaded them.
func (n *Node) LastEntry() (last storage.Position, known bool) {
	c := n.core.Load()
	if c == nil {
		return last, false
	}
	stats := c.Stats() // Raft has no other way to ask, and this one needs no disk
	position := func(prefix string) storage.Position {
		term, _ := strconv.ParseUint(stats[prefix+"_term"], 10, 64)
		index, _ := strconv.ParseUint(stats[prefix+"_index"], 10, 64)
		return storage.Position{Term: term, Index: index}
	}
	last = position("last_snapshot")
	// Raft goes on reporting the end of a log that the leader's snapshot has erased.
	if index, _ := c.stores.Log.LastIndex(); index > 0 {
		last = last.Later(position("last_log"))
	}
	return last, true
}
