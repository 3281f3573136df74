package raftx

import (
	"testing"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/members"
)

func TestWhatCouldLeaveANonVoterWithTheBestLogIsWithheld(t *testing.T) {
	without := raft.EncodeConfiguration(Founding(members.Configuration{{ID: "a"}, {ID: "b"}}))
	request := &raft.AppendEntriesRequest{Term: 3, Entries: []*raft.Log{
		{Index: 5, Term: 2, Type: raft.LogConfiguration, Data: without},
		{Index: 6, Term: 3, Type: raft.LogNoop},
		{Index: 7, Term: 3, Type: raft.LogConfiguration, Data: without},
		{Index: 8, Term: 3},
	}}
	for name, test := range map[string]struct {
		id        string
		entries   int
		wholeTerm bool
		want      uint64
	}{
		"a voter that stays":                {"b", 4, false, 0},
		"its removal":                       {"c", 4, false, 7},
		"the members before it joined":      {"c", 2, false, 0},
		"a new term's entries":              {"b", 2, true, 6},
		"an older term's, to the same node": {"b", 1, true, 0},
	} {
		part := *request
		part.Entries = part.Entries[:test.entries]
		if got := lastWithheld(test.id, &part, test.wholeTerm); got != test.want {
			t.Errorf("%s: it waits for entry %d, want %d", name, got, test.want)
		}
	}
}
