package cluster

import (
	"errors"
	"io"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// appendBytes ends the entries of one call, with the one that reaches it. Raft caps
// only their number.
const appendBytes = 4 * limits.MiB

var (
	errStarting = errors.New("the node is still starting")
	errStalled  = errors.New("this node's disk is not answering")
)

// transport is Raft's view of the mesh. This file is the sending side.
type transport struct {
	node  *Node
	calls chan raft.RPC
	// turn is held by the append or the snapshot that Raft is given. It keeps a snapshot
	// from overtaking an append that has been cut to follow an earlier one.
	turn chan struct{}
}

var _ interface {
	raft.Transport
	raft.WithPreVote // without it, pre-vote is silently off
} = (*transport)(nil)

func newTransport(n *Node) *transport {
	// There is room for heartbeats and commit notices, which do not wait.
	return &transport{node: n, calls: make(chan raft.RPC, 16), turn: make(chan struct{}, 1)}
}

func (t *transport) Consumer() <-chan raft.RPC { return t.calls }

// LocalAddr is the node's id. To Raft an address is a label, and the mesh finds
// nodes by id, so a node can move without a change to the log.
func (t *transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.node.config.ID) }

func (t *transport) EncodePeer(id raft.ServerID, _ raft.ServerAddress) []byte { return []byte(id) }

// DecodePeer drops the nonce that serveCandidate adds.
func (t *transport) DecodePeer(encoded []byte) raft.ServerAddress {
	id, _, _ := strings.Cut(string(encoded), "@")
	return raft.ServerAddress(id)
}

// SetHeartbeatHandler declines Raft's fast path, which races with its main loop.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline declines pipelining. With one call in flight, entries
// that gather meanwhile share the next call, and the follower's next sync.
func (t *transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (t *transport) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, request *raft.TimeoutNowRequest, result *raft.TimeoutNowResponse) error {
	return t.node.mesh.Call(string(id), request, result, nil)
}

func (t *transport) InstallSnapshot(
	id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, result *raft.InstallSnapshotResponse, snapshot io.Reader,
) error {
	c := t.node.core.Load()
	if c == nil {
		return errStarting
	}
	for t.node.link(string(id)).Channel() == nil && t.waitToRetry(c, id, request.Term) {
	}
	defer c.compactor.holdForCatchUp()()
	return t.node.mesh.Call(string(id), request, result, snapshot)
}

func (t *transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, request *raft.AppendEntriesRequest, result *raft.AppendEntriesResponse) error {
	c := t.node.core.Load()
	if c == nil {
		return errStarting
	}
	if isHeartbeat(request) {
		if wait := untilBeat(); wait <= t.node.config.ElectionTimeout/4 { // else there is no time to spare
			sleep(t.node.ctx, wait)
		}
		return t.send(c, id, request, result)
	}
	if err := t.awaitSafeToSend(c, id, request); err != nil {
		return err
	}
	return t.sendInParts(c, id, *request, result)
}

func (t *transport) sendInParts(c *core, id raft.ServerID, rest raft.AppendEntriesRequest, result *raft.AppendEntriesResponse) error {
	part, err := c.firstPart(rest)
	if err != nil {
		return err
	}
	var ahead *earlyAppend
	l := t.node.leadership.Load()
	isCurrent := l != nil && l.term == fsm.Term(rest.Term)
	if isCurrent && len(rest.Entries) > 0 {
		var f *follower
		f, ahead = l.beginAppend(string(id), &part)
		defer l.endAppend(f)
	}
	for ; ; ahead = nil {
		if ahead.collect(&rest, result) {
			part = ahead.request
		} else if err := t.insist(c, id, &part, result); err != nil {
			return err
		}
		if !result.Success {
			return nil
		}
		count := len(part.Entries)
		matched := part.PrevLogEntry + uint64(count)
		if isCurrent {
			l.replicated(string(id), fsm.Index(matched), fsm.Index(part.LeaderCommitIndex))
		}
		if count == len(rest.Entries) {
			return nil
		}
		rest.PrevLogEntry, rest.PrevLogTerm, rest.Entries = matched, rest.Entries[count-1].Term, rest.Entries[count:]
		if part, err = c.firstPart(rest); err != nil {
			return err
		}
	}
}

func (t *transport) insist(c *core, id raft.ServerID, request *raft.AppendEntriesRequest, result *raft.AppendEntriesResponse) error {
	for {
		if err := t.send(c, id, request, result); err == nil || !t.waitToRetry(c, id, request.Term) {
			return err
		}
	}
}

func headerOf(node string) raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(node), Addr: []byte(node)}
}

func (t *transport) send(c *core, id raft.ServerID, request *raft.AppendEntriesRequest, result *raft.AppendEntriesResponse) error {
	if c.isStalled() {
		return errStalled
	}
	return t.node.mesh.Call(string(id), request, result, nil)
}

// waitToRetry pauses, and reports whether this node still leads a member in a term.
// Replication retries here because Raft, told of failures, backs off for up to
// ten seconds, and a node that returns would wait that long to catch up.
func (t *transport) waitToRetry(c *core, id raft.ServerID, term uint64) bool {
	_, seated := t.node.roster().find(string(id))
	return seated && sleep(t.node.ctx, peer.RedialInterval) && c.leadsIn(fsm.Term(term))
}

func isHeartbeat(request *raft.AppendEntriesRequest) bool {
	return request.PrevLogEntry == 0 && len(request.Entries) == 0
}

// firstPart returns as much of a request as goes in one call, with the entries' data.
func (c *core) firstPart(request raft.AppendEntriesRequest) (raft.AppendEntriesRequest, error) {
	loaded := make([]*raft.Log, 0, len(request.Entries))
	for size := 0; size < appendBytes && len(loaded) < len(request.Entries); {
		entry, err := c.withData(request.Entries[len(loaded)])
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
