package cluster

import (
	"iter"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/replica"
	"github.com/latchkey-kv/latchkey/fsm"
)

// fenceRetry is how soon the leader logs a fence again, if that is not committed.
const fenceRetry = 250 * time.Millisecond

// awaitFence holds up the replica until a fence is committed. The leader logs the fence when its own
// replica gets here. If that has gone past, the fence is in its log or within its snapshot.
func (n *Node) awaitFence(fence fsm.Fence) {
	raft := n.raft.Load()
	var loggedAt time.Time
	for seen := fence.Index; !raft.HasArrived(fence.Index); {
		for logged := range n.committed(seen) {
			if found, isFence := logged.Entry.Body.(fsm.Fence); isFence && found.Covers(fence) {
				return
			}
			seen = logged.Index
		}
		if time.Since(loggedAt) > fenceRetry && raft.AppendIfLeading(fsm.Propose(fence).Stamped(fsm.Stamp{})) {
			loggedAt = time.Now()
		}
		if !raft.AwaitCommit() {
			return
		}
	}
}

// committed yields the committed entries after an index. It stops at one that cannot be read,
// which is reported when its turn comes to be applied.
func (n *Node) committed(after fsm.Index) iter.Seq[replica.Logged] {
	return func(yield func(replica.Logged) bool) {
		raft := n.raft.Load()
		for index := after + 1; raft != nil; index++ {
			term, data, found := raft.Committed(index)
			logged, err := replica.Logged{Index: index, Term: term}, error(nil)
			if data != nil {
				logged.Entry, err = fsm.DecodeEntry(data)
			}
			if !found || err != nil || !yield(logged) {
				return
			}
		}
	}
}
