package cluster

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
)

// turnPatience is how long an append waits for the one before. A leader that gets no
// answer sends its append again, and the copies must not pile up behind a busy Raft.
const turnPatience = 2 * time.Second

var (
	errBusy      = errors.New("the node is still busy with an earlier append or a snapshot")
	errNotLeader = errors.New("the node does not follow the one that hands over")
)

// serve hands a call from another node to Raft, and returns the result.
func (t *transport) serve(c *core, from identity.Identity, request any, snapshot io.Reader) raft.RPCResponse {
	switch r := request.(type) {
	case *raft.AppendEntriesRequest:
		return t.serveAppend(c, r)
	case *raft.InstallSnapshotRequest:
		return t.serveInstall(c, r, snapshot)
	case *raft.RequestVoteRequest:
		return t.serveCandidate(c, from, r, &r.RPCHeader)
	case *raft.RequestPreVoteRequest:
		return t.serveCandidate(c, from, r, &r.RPCHeader)
	case *raft.TimeoutNowRequest:
		// Raft obeys it from anyone, so one that came late would depose a later leader.
		if _, leader := c.LeaderWithID(); string(leader) != from.Node {
			return raft.RPCResponse{Error: errNotLeader}
		}
	}
	return t.deliver(request, nil)
}

func (t *transport) serveAppend(c *core, r *raft.AppendEntriesRequest) raft.RPCResponse {
	// Raft's main loop may be busy syncing a large entry. If heartbeats waited
	// for that, the leader would think itself cut off, and step down.
	if isHeartbeat(r) && r.Term == c.CurrentTerm() {
		t.offer(r)
		return raft.RPCResponse{Response: &raft.AppendEntriesResponse{Term: r.Term, Success: true}}
	}
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-time.After(turnPatience):
		return raft.RPCResponse{Error: errBusy}
	}
	t.guardCommitted(c, r.RPCHeader, r.Term, r.Entries)
	if snapshot := c.compactor.index.Load(); r.PrevLogEntry <= snapshot {
		r = afterSnapshot(*r, snapshot)
	}
	return t.deliver(r, nil)
}

func (t *transport) serveInstall(c *core, r *raft.InstallSnapshotRequest, snapshot io.Reader) raft.RPCResponse {
	defer c.compactor.holdForInstall()()
	t.turn <- struct{}{}
	defer func() { <-t.turn }()
	t.guardCommitted(c, r.RPCHeader, r.Term, []*raft.Log{{Index: r.LastLogIndex, Term: r.LastLogTerm}})
	// An install erases the log, with any later entries that this node has
	// acknowledged. So one that it does not need must not take place.
	if r.Term == c.CurrentTerm() && c.hasEntry(r.LastLogIndex, r.LastLogTerm) {
		t.offer(&raft.AppendEntriesRequest{RPCHeader: r.RPCHeader, Term: r.Term})
		_, err := io.Copy(io.Discard, snapshot)
		return raft.RPCResponse{Response: &raft.InstallSnapshotResponse{Term: r.Term, Success: true}, Error: err}
	}
	if err := c.stores.Snapshots.Admit(r.Size); err != nil {
		t.node.config.Logger.Error("cannot take the leader's snapshot", "reason", err)
		return raft.RPCResponse{Error: err}
	}
	return t.deliver(r, snapshot)
}

// deliver gives Raft a call, and waits for its result.
func (t *transport) deliver(request any, snapshot io.Reader) raft.RPCResponse {
	done := make(chan raft.RPCResponse, 1)
	select {
	case t.calls <- raft.RPC{Command: request, Reader: snapshot, RespChan: done}:
	case <-t.node.ctx.Done():
	}
	select {
	case result := <-done:
		return result
	case <-t.node.ctx.Done():
		return raft.RPCResponse{Error: raft.ErrRaftShutdown}
	}
}

// afterSnapshot returns the rest of an append that begins within the snapshot, with
// no previous entry to check: what is committed is the same on every leader. Raft
// would look for that entry in the log, or take an erased one's term for its own,
// and refuse the append again after each snapshot that the refusal brings.
func afterSnapshot(r raft.AppendEntriesRequest, snapshot uint64) *raft.AppendEntriesRequest {
	r.Entries = r.Entries[min(snapshot-r.PrevLogEntry, uint64(len(r.Entries))):]
	r.PrevLogEntry, r.PrevLogTerm = 0, 0
	return &r
}

// noticeCommit passes a commit notice to Raft, as an append of no entries. It
// names the committed entry as the previous one, so Raft checks that it has
// that very entry, and commits nothing beyond.
func (t *transport) noticeCommit(c *core, leader string, notice peer.CommitNotice) {
	if uint64(notice.Index) <= c.CommitIndex() {
		return
	}
	t.offer(&raft.AppendEntriesRequest{
		RPCHeader:         headerOf(leader),
		Term:              uint64(notice.Term),
		PrevLogEntry:      uint64(notice.Index),
		PrevLogTerm:       uint64(notice.Term),
		LeaderCommitIndex: uint64(notice.Index),
	})
}

// offer gives Raft an append whose result nobody needs, if it has room for one.
func (t *transport) offer(request *raft.AppendEntriesRequest) {
	select {
	case t.calls <- raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)}:
	default:
	}
}

// hasEntry reports whether the log has an entry that is known to be committed,
// or the snapshot covers it.
func (c *core) hasEntry(index, term uint64) bool {
	var entry raft.Log
	return c.stores.Snapshots.Latest().Index >= index || (c.stores.Log.GetLog(index, &entry) == nil && entry.Term == term)
}
