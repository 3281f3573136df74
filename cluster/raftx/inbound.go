package raftx

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
)

// turnTimeout is how long an append waits for the one before. A leader that gets no
// answer sends its append again, and the copies must not pile up behind a busy Raft.
const turnTimeout = 2 * time.Second

var (
	errNoTurn = errors.New("the node is still busy with an earlier append or a snapshot")
	// A leader of d957bc7 that has stepped down can send once more, from a log that by then has its successor's entries.
	// Raft would store those without raising its term, and the directory would pass for damaged at the next start.
	errDeposed   = errors.New("the sender has entries of a later term than its own")
	errNotLeader = errors.New("the node does not follow the one that hands over")
)

// Serve hands a call from another node to Raft, and returns the result.
func (r *Raft) Serve(from identity.Identity, request any, snapshot io.Reader) (any, error) {
	switch call := request.(type) {
	case *raft.AppendEntriesRequest:
		return r.serveAppend(call)
	case *raft.InstallSnapshotRequest:
		return r.serveInstall(call, &sizedReader{rest: io.LimitedReader{R: snapshot, N: call.Size}})
	case *raft.RequestVoteRequest:
		return r.serveCandidate(from, call, &call.RPCHeader)
	case *raft.RequestPreVoteRequest:
		return r.serveCandidate(from, call, &call.RPCHeader)
	case *raft.TimeoutNowRequest:
		// Raft obeys it from anyone, so one that came late would depose a later leader.
		if r.LeaderID() != from.Node {
			return nil, errNotLeader
		}
	}
	return r.deliver(request, nil)
}

func (r *Raft) serveAppend(call *raft.AppendEntriesRequest) (any, error) {
	// Raft's main loop may be busy syncing a large entry. If heartbeats waited
	// for that, the leader would think itself cut off, and step down.
	if isHeartbeat(call) && call.Term == r.raft.CurrentTerm() {
		r.offer(call)
		return &raft.AppendEntriesResponse{Term: call.Term, Success: true}, nil
	}
	if count := len(call.Entries); count > 0 && call.Entries[count-1].Term > call.Term {
		return nil, errDeposed
	}
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-time.After(turnTimeout):
		return nil, errNoTurn
	}
	r.guardCommitted(call.RPCHeader, call.Term, call.Entries)
	if snapshot := r.compactor.index.Load(); call.PrevLogEntry <= snapshot {
		call = afterSnapshot(*call, snapshot)
	}
	return r.deliver(call, nil)
}

func (r *Raft) serveInstall(call *raft.InstallSnapshotRequest, snapshot io.Reader) (any, error) {
	if call.LastLogTerm > call.Term {
		return nil, errDeposed
	}
	r.applier.arrived.Store(call.LastLogIndex)
	installed := r.compactor.holdForInstall()
	defer installed()
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	r.guardCommitted(call.RPCHeader, call.Term, []*raft.Log{{Index: call.LastLogIndex, Term: call.LastLogTerm}})
	// An install erases the log, with any later entries that this node has
	// acknowledged. So one that it does not need must not take place.
	if call.Term == r.raft.CurrentTerm() && r.hasEntry(call.LastLogIndex, call.LastLogTerm) {
		r.offer(&raft.AppendEntriesRequest{RPCHeader: call.RPCHeader, Term: call.Term})
		_, err := io.Copy(io.Discard, snapshot)
		return &raft.InstallSnapshotResponse{Term: call.Term, Success: true}, err
	}
	if err := r.stores.Snapshots.Admit(call.Size); err != nil {
		r.config.Logger.Error("cannot take the leader's snapshot", "reason", err)
		return nil, err
	}
	return r.deliver(call, snapshot)
}

// sizedReader reads a known number of bytes, and keeps failing once it has
// failed: Raft drains a snapshot that it gave up on, and must not wait again.
type sizedReader struct {
	rest io.LimitedReader
	err  error
}

func (r *sizedReader) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.rest.Read(p)
	}
	if errors.Is(r.err, io.EOF) && r.rest.N > 0 {
		r.err = io.ErrUnexpectedEOF
	}
	return n, r.err
}

// deliver gives Raft a call, and waits for its result.
func (r *Raft) deliver(request any, snapshot io.Reader) (any, error) {
	done := make(chan raft.RPCResponse, 1)
	select {
	case r.calls <- raft.RPC{Command: request, Reader: snapshot, RespChan: done}:
	case <-r.ctx.Done():
	}
	select {
	case result := <-done:
		return result.Response, result.Error
	case <-r.ctx.Done():
		return nil, raft.ErrRaftShutdown
	}
}

// afterSnapshot returns the rest of an append that begins within the snapshot, with
// no previous entry to check: what is committed is the same on every leader. Raft
// would look for that entry in the log, or take an erased one's term for its own,
// and refuse the append again after each snapshot that the refusal brings.
func afterSnapshot(call raft.AppendEntriesRequest, snapshot uint64) *raft.AppendEntriesRequest {
	call.Entries = call.Entries[min(snapshot-call.PrevLogEntry, uint64(len(call.Entries))):]
	call.PrevLogEntry, call.PrevLogTerm = 0, 0
	return &call
}

// offer gives Raft a call whose result nobody needs, if it has room for one.
func (r *Raft) offer(request raft.WithRPCHeader) {
	select {
	case r.calls <- raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)}:
	default:
	}
}

// hasEntry reports whether the log has an entry that is known to be committed,
// or the snapshot covers it.
func (r *Raft) hasEntry(index, term uint64) bool {
	var entry raft.Log
	return r.stores.Snapshots.Latest().Index >= index || (r.stores.Log.GetLog(index, &entry) == nil && entry.Term == term)
}
