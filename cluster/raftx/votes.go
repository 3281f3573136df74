package raftx

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/fsm"
)

const (
	// A node with more than replayEntries committed entries left to apply, when its
	// leader has been silent for a whole timeout, could not serve soon if it led.
	replayEntries = 4
	// yieldTimeouts is for how many election timeouts such a node lets others stand
	// first. It then stands too, as it may be the only one with the whole log.
	yieldTimeouts = 4
)

var (
	errRemoved   = errors.New("the candidate has been removed from the cluster")
	errReplaying = errors.New("this node is still applying its log, and lets others stand first")
)

func (t transport) RequestVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestVoteRequest, result *raft.RequestVoteResponse) error {
	return t.config.Network.Call(string(id), request, result, nil)
}

func (t transport) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, request *raft.RequestPreVoteRequest, result *raft.RequestPreVoteResponse) error {
	if t.isNamesake() {
		return errNamesake
	}
	if !t.awaitTurn(fsm.Term(request.Term-1)) && t.yields() {
		return errReplaying
	}
	return t.config.Network.Call(string(id), request, result, nil)
}

func (t transport) yields() bool {
	return t.isFarFrom(t.CommitIndex()) && time.Since(t.raft.LastContact()) < yieldTimeouts*t.config.ElectionTimeout
}

// isFarFrom reports whether this node has much to apply before it reaches an index.
func (r *Raft) isFarFrom(index fsm.Index) bool {
	return index > r.config.Machine.Applied()+replayEntries
}

// serveCandidate hands Raft a request for a vote or a pre-vote.
//
// Raft refuses a candidate whose ID is no voter in this node's configuration, however
// stale that is. A node that was down while the members changed would refuse the only
// candidate that can bring it up to date, and the two would never elect. So Raft is
// shown the ID of a voter that it knows, and its checks of term, leader and log all hold.
// It records the vote by the request's address. That is given the candidate's nonce, as a
// node may have the name of a removed one, and the two must not pass for one that asks twice.
//
// What that refusal was for is done here, where it is sure: a node whose removal has
// been committed is not heard. A node that lacks that entry hears it, but those that
// have the entry deny it a majority.
func (r *Raft) serveCandidate(candidate identity.Identity, request any, header *raft.RPCHeader) (any, error) {
	if r.config.Members.WasRemoved(candidate) {
		return nil, errRemoved
	}
	known := r.Configuration()
	if i := slices.IndexFunc(known, func(m members.Member) bool { return m.Voter }); i >= 0 {
		header.ID = []byte(known[i].ID)
	}
	header.Addr = []byte(candidate.Node + "@" + candidate.Nonce)
	return r.deliver(request, nil)
}
