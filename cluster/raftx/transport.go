package raftx

import (
	"errors"
	"io"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// appendBytes ends the entries of one call, with the one that reaches it. Raft caps
// only their number.
const appendBytes = 4 * limits.MiB

var errStalled = errors.New("this node's disk is not answering")

// transport is the network as Raft sees it. This file is the sending side.
type transport struct{ *Raft }

var _ interface {
	raft.Transport
	raft.WithPreVote // without it, pre-vote is silently off
} = transport{}

func (t transport) Consumer() <-chan raft.RPC { return t.calls }

// LocalAddr is the node's id. To Raft an address is a label, and the mesh finds
// nodes by id, so a node can move without a change to the log.
func (t transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.config.ID) }

func (t transport) EncodePeer(id raft.ServerID, _ raft.ServerAddress) []byte { return []byte(id) }

// DecodePeer drops the nonce that serveCandidate adds.
func (t transport) DecodePeer(encoded []byte) raft.ServerAddress {
	id, _, _ := strings.Cut(string(encoded), "@")
	return raft.ServerAddress(id)
}

// SetHeartbeatHandler declines Raft's fast path, which races with its main loop.
func (t transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline declines pipelining. With one call in flight, entries
// that gather meanwhile share the next call, and the follower's next sync.
func (t transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t transport) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, request *raft.TimeoutNowRequest, result *raft.TimeoutNowResponse) error {
	return t.config.Network.Call(string(id), request, result, nil)
}

func (t transport) InstallSnapshot(
	id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, result *raft.InstallSnapshotResponse, snapshot io.Reader,
) error {
	<-t.started
	for t.config.Members.Remote(string(id)) == nil && t.waitToRetry(string(id), request.Term) {
	}
	sent := t.compactor.holdForCatchUp()
	defer sent()
	return t.config.Network.Call(string(id), request, result, snapshot)
}

func (t transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, result *raft.AppendEntriesResponse) error {
	<-t.started
	if isHeartbeat(request) {
		// Sent along with the probes, heartbeats wake no node by themselves. That saves 30% of an idle cluster's CPU.
		if wait := sched.UntilTick(peer.ProbeInterval); wait <= t.config.ElectionTimeout/4 { // else there is no time to lose
			sched.Sleep(t.ctx, wait)
		}
		return t.send(string(id), request, result)
	}
	if err := t.awaitSafeToSend(string(id), request); err != nil {
		return err
	}
	return t.sendInParts(string(id), *request, result)
}

func (t transport) sendInParts(id string, rest raft.AppendEntriesRequest, result *raft.AppendEntriesResponse) error {
	part, err := t.firstPart(rest)
	if err != nil {
		return err
	}
	var ahead *earlyAppend
	l := t.leaderOf(rest.Term)
	if l != nil && len(rest.Entries) > 0 {
		var f *follower
		f, ahead = l.beginAppend(id, &part)
		defer l.endAppend(f)
	}
	for ; ; ahead = nil {
		if ahead.collect(&rest, result) {
			part = ahead.request
		} else if err := t.sendUntilAnswered(id, &part, result); err != nil {
			return err
		}
		if !result.Success {
			return nil
		}
		count := len(part.Entries)
		matched := part.PrevLogEntry + uint64(count)
		if l != nil {
			l.replicated(id, fsm.Index(matched), fsm.Index(part.LeaderCommitIndex))
		}
		if count == len(rest.Entries) {
			return nil
		}
		rest.PrevLogEntry, rest.PrevLogTerm, rest.Entries = matched, rest.Entries[count-1].Term, rest.Entries[count:]
		if part, err = t.firstPart(rest); err != nil {
			return err
		}
	}
}

// leaderOf returns this node's Leader if that is of a term.
func (r *Raft) leaderOf(term uint64) *Leader {
	if l := r.leader.Load(); l != nil && l.term == fsm.Term(term) {
		return l
	}
	return nil
}

func (t transport) sendUntilAnswered(id string, request *raft.AppendEntriesRequest, result *raft.AppendEntriesResponse) error {
	for {
		if err := t.send(id, request, result); err == nil || !t.waitToRetry(id, request.Term) {
			return err
		}
	}
}

func (t transport) send(id string, request *raft.AppendEntriesRequest, result *raft.AppendEntriesResponse) error {
	if t.IsStalled() {
		return errStalled
	}
	if !t.leadsIn(fsm.Term(request.Term)) { // the request may have been read from a successor's entries
		return raft.ErrLeadershipLost
	}
	return t.config.Network.Call(id, request, result, nil)
}

// waitToRetry pauses, and reports whether this node still leads a member in a term.
// Replication retries here because Raft, told of failures, backs off for up to
// ten seconds, and a node that returns would wait that long to catch up.
func (t transport) waitToRetry(id string, term uint64) bool {
	_, isMember := t.Configuration().Find(id)
	return isMember && sched.Sleep(t.ctx, peer.RedialInterval) && t.leadsIn(fsm.Term(term))
}

// firstPart returns as much of a request as goes in one call, with the entries' data.
func (t transport) firstPart(request raft.AppendEntriesRequest) (raft.AppendEntriesRequest, error) {
	loaded := make([]*raft.Log, 0, len(request.Entries))
	for size := 0; size < appendBytes && len(loaded) < len(request.Entries); {
		entry, err := t.withData(request.Entries[len(loaded)])
		if err != nil {
			return request, err
		}
		loaded, size = append(loaded, entry), size+len(entry.Data)
	}
	request.Entries = loaded
	// Raft's follower would commit up to its own last entry, matched or not.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	return request, nil
}

func headerOf(node string) raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(node), Addr: []byte(node)}
}

func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.PrevLogEntry == 0 && len(request.Entries) == 0
}
