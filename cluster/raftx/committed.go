package raftx

import (
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
)

// guardCommitted stops the node if a leader has other entries than those that this
// node knows to be committed. That takes a member that has forgotten what it had
// acknowledged. Raft would erase the entries and go on, with their effects still in
// the replica, which would then differ from the others for good.
func (r *Raft) guardCommitted(leader raft.RPCHeader, term uint64, entries []*raft.Log) {
	committed := uint64(r.CommitIndex())
	if term < r.raft.CurrentTerm() { // read second, so it is no older than what was committed
		return
	}
	// Logs that agree on an entry agree on all before it, so the last one decides.
	for _, theirs := range slices.Backward(entries) {
		if theirs.Index > committed {
			continue
		}
		if ours, known := r.termAt(theirs.Index); known && ours != theirs.Term {
			r.config.Fatal(fmt.Errorf("the leader %q has told this node to erase entry %d, which was committed in term %d and is applied here. "+
				"A member has lost writes that it had acknowledged, as when it is started from an old copy of its data directory, "+
				"and the cluster has gone on without them. Keep a copy of %s, which has them, and replace this node: %s",
				leader.ID, theirs.Index, ours, r.config.Dir, identity.HowToRejoin))
		}
		return
	}
}

// termAt returns the term of an entry that is in the log, or is the snapshot's last.
func (r *Raft) termAt(index uint64) (term uint64, known bool) {
	var entry raft.Log
	if r.stores.Log.GetLog(index, &entry) == nil {
		return entry.Term, true
	}
	snapshot := r.stores.Snapshots.Latest()
	return snapshot.Term, snapshot.Index == index
}
