package raftx

import (
	"errors"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
)

func TestOnlyACandidateThatIsKnownToBeRemovedIsNotHeard(t *testing.T) {
	n := newLedNode(t)
	term := n.raft.CurrentTerm()
	n.config.Members.Commit(decode(pair), 5)
	for _, test := range []struct {
		candidate identity.Identity
		wins      bool
	}{
		{identity.Identity{Node: "removed", Nonce: "r", Joined: 4}, false},
		{identity.Identity{Node: "newer", Nonce: "n", Joined: 6}, true},
	} {
		header := headerOf(test.candidate.Node)
		preVote, err := n.Serve(test.candidate, &raft.RequestPreVoteRequest{RPCHeader: header, Term: term + 1, LastLogTerm: term, LastLogIndex: 9}, nil)
		if got := err == nil && preVote.(*raft.RequestPreVoteResponse).Granted; got != test.wins {
			t.Errorf("%s has the pre-vote: %v", test.candidate.Node, got)
		}
		request := &raft.RequestVoteRequest{RPCHeader: header, Term: term + 1, LastLogTerm: term, LastLogIndex: 9, LeadershipTransfer: true}
		vote, err := n.Serve(test.candidate, request, nil)
		if got := err == nil && vote.(*raft.RequestVoteResponse).Granted; got != test.wins || got != (n.raft.CurrentTerm() > term) {
			t.Errorf("%s has the vote: %v, and the term is %d", test.candidate.Node, got, n.raft.CurrentTerm())
		}
	}

	// Raft has been shown one ID for all candidates, and must still vote only once.
	rival := identity.Identity{Node: "rival", Nonce: "x", Joined: 7}
	request := &raft.RequestVoteRequest{RPCHeader: headerOf(rival.Node), Term: term + 1, LastLogTerm: term, LastLogIndex: 9}
	if vote, _ := n.Serve(rival, request, nil); vote.(*raft.RequestVoteResponse).Granted {
		t.Error("it has voted twice in a term")
	}
}

// A node can take the name of one that has been removed, which may not know that.
func TestTwoDirectoriesOfOneNameDoNotShareAVote(t *testing.T) {
	n := newLedNode(t)
	term := n.raft.CurrentTerm()
	n.append(term, 1, 2, 1)
	isGranted := func(nonce string) bool {
		request := &raft.RequestVoteRequest{RPCHeader: headerOf("leader"), Term: term + 1, LastLogTerm: term, LastLogIndex: 9}
		result, _ := n.Serve(identity.Identity{Node: "leader", Nonce: nonce, Joined: 9}, request, nil)
		return result.(*raft.RequestVoteResponse).Granted
	}
	for attempt := range 2 {
		if !isGranted("new") {
			t.Errorf("request %d of a leader that stands again is refused", attempt+1)
		}
	}
	if isGranted("old") {
		t.Error("it has voted twice in a term")
	}
}

func TestOnlyItsLeaderMakesANodeStand(t *testing.T) {
	n := newLedNode(t)
	n.append(2, 1, 2, 1)
	_, err := n.Serve(identity.Identity{Node: "deposed"}, &raft.TimeoutNowRequest{RPCHeader: headerOf("deposed")}, nil)
	if !errors.Is(err, errNotLeader) || n.raft.State() != raft.Follower {
		t.Errorf("it is a %v, and has answered %v", n.raft.State(), err)
	}
}
