package cluster

import (
	"errors"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
)

func TestOnlyACandidateThatIsKnownToBeRemovedIsNotHeard(t *testing.T) {
	n := newLedNode(t)
	transport, term := n.core.transport, n.core.CurrentTerm()
	transport.node.directory.committed.Store(&committedRoster{rosterOf(pair), 5})
	for _, test := range []struct {
		candidate identity.Identity
		wins      bool
	}{
		{identity.Identity{Node: "removed", Nonce: "r", Joined: 4}, false},
		{identity.Identity{Node: "newer", Nonce: "n", Joined: 6}, true},
	} {
		header := headerOf(test.candidate.Node)
		preVote := transport.serve(n.core, test.candidate, &raft.RequestPreVoteRequest{RPCHeader: header, Term: term + 1, LastLogTerm: term, LastLogIndex: 9}, nil)
		if got := preVote.Error == nil && preVote.Response.(*raft.RequestPreVoteResponse).Granted; got != test.wins {
			t.Errorf("%s has the pre-vote: %v", test.candidate.Node, got)
		}
		request := &raft.RequestVoteRequest{RPCHeader: header, Term: term + 1, LastLogTerm: term, LastLogIndex: 9, LeadershipTransfer: true}
		vote := transport.serve(n.core, test.candidate, request, nil)
		if got := vote.Error == nil && vote.Response.(*raft.RequestVoteResponse).Granted; got != test.wins || got != (n.core.CurrentTerm() > term) {
			t.Errorf("%s has the vote: %v, and the term is %d", test.candidate.Node, got, n.core.CurrentTerm())
		}
	}

	// Raft has been shown one ID for all candidates, and must still vote only once.
	rival := identity.Identity{Node: "rival", Nonce: "x", Joined: 7}
	request := &raft.RequestVoteRequest{RPCHeader: headerOf(rival.Node), Term: term + 1, LastLogTerm: term, LastLogIndex: 9}
	if transport.serve(n.core, rival, request, nil).Response.(*raft.RequestVoteResponse).Granted {
		t.Error("it has voted twice in a term")
	}
}

// A node can take the name of one that has been removed, which may not know that.
func TestTwoDirectoriesOfOneNameDoNotShareAVote(t *testing.T) {
	n := newLedNode(t)
	term := n.core.CurrentTerm()
	n.append(term, 1, 2, 1)
	isGranted := func(nonce string) bool {
		request := &raft.RequestVoteRequest{RPCHeader: headerOf("leader"), Term: term + 1, LastLogTerm: term, LastLogIndex: 9}
		result := n.core.transport.serve(n.core, identity.Identity{Node: "leader", Nonce: nonce}, request, nil)
		return result.Response.(*raft.RequestVoteResponse).Granted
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
	result := n.core.transport.serve(n.core, identity.Identity{Node: "deposed"}, &raft.TimeoutNowRequest{RPCHeader: headerOf("deposed")}, nil)
	if !errors.Is(result.Error, errNotLeader) || n.core.State() != raft.Follower {
		t.Errorf("it is a %v, and has answered %v", n.core.State(), result.Error)
	}
}

func TestAnAddressIsKeptForAMemberThatTheRosterLacksAsYet(t *testing.T) {
	n := newLedNode(t).core.transport.node
	inbound{n}.Greeted(identity.Identity{Node: "newer", Nonce: "n"}, "moved:1")
	if got := n.announcedAddress(seat{id: "newer", nonce: "n", address: "logged:1"}); got != "moved:1" {
		t.Errorf("it would dial %s", got)
	}
}
