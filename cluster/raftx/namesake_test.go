package raftx

import (
	"errors"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// standAlone makes the node's name the only voter, with some nonce, and tells it to stand.
func (n ledNode) standAlone(nonce string) {
	n.t.Helper()
	alone := raft.EncodeConfiguration(Founding(members.Configuration{{ID: "led", Nonce: nonce}}))
	request := &raft.AppendEntriesRequest{
		RPCHeader: headerOf("leader"), Term: 2, PrevLogEntry: 1, PrevLogTerm: 1,
		Entries: []*raft.Log{{Index: 2, Term: 2, Type: raft.LogConfiguration, Data: alone}},
	}
	if result, _ := n.serveAppend(request); !result.(*raft.AppendEntriesResponse).Success {
		n.t.Fatal("the configuration was refused")
	}
	if _, err := n.Serve(identity.Identity{Node: "leader"}, &raft.TimeoutNowRequest{RPCHeader: headerOf("leader")}, nil); err != nil {
		n.t.Fatal(err)
	}
}

func TestANodeDoesNotStandWithTheVoteOfAnEarlierNodeOfItsName(t *testing.T) {
	own, namesake := newLedNode(t), newLedNode(t)
	own.standAlone(own.nonce)
	if !sched.Poll(t.Context(), time.Millisecond, time.Minute, func() bool { return own.raft.State() == raft.Leader }) {
		t.Error("with its own nonce, the only voter does not win")
	}

	namesake.standAlone("earlier")
	// Raft's main loop answers this only once it has begun its election.
	stale := &raft.RequestVoteRequest{RPCHeader: headerOf("other"), Term: 1}
	for range 20 {
		if _, err := namesake.Serve(identity.Identity{Node: "other"}, stale, nil); err != nil || namesake.raft.State() != raft.Candidate {
			t.Fatalf("it is a %v, and has answered %v", namesake.raft.State(), err)
		}
	}
	if err := (transport{namesake.Raft}).RequestPreVote("other", "", &raft.RequestPreVoteRequest{}, nil); !errors.Is(err, errNamesake) {
		t.Errorf("its request for a pre-vote ends with %v", err)
	}
}
