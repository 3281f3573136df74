package cluster

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestAChangeOfMembersIsStoredBeforeItIsSent(t *testing.T) {
	command, change := &raft.Log{Type: raft.LogCommand}, &raft.Log{Type: raft.LogConfiguration}
	if !mayGoAhead([]*raft.Log{command}) || mayGoAhead([]*raft.Log{command, change}) {
		t.Error("commands, and no changes of members, should go ahead")
	}
}

func TestAFollowerIsASpareOnlyWhileOthersCarryTheMajority(t *testing.T) {
	for name, test := range map[string]struct {
		change func(l *leadership, f, other *follower)
		want   bool
	}{
		"the other keeps up":   {func(*leadership, *follower, *follower) {}, true},
		"a client is waiting":  {func(_ *leadership, f, _ *follower) { f.interestAt = time.Now().Add(time.Hour) }, false},
		"the other is a spare": {func(_ *leadership, _, other *follower) { other.spare = true }, false},
		"the other is behind":  {func(_ *leadership, _, other *follower) { other.matched-- }, false},
		"the other is slow":    {func(_ *leadership, _, other *follower) { other.pace *= 3 }, false},
		"the other is stalled": {func(_ *leadership, _, other *follower) { other.sentAt = time.Now().Add(-time.Second) }, false},
		"it is joining":        {func(_ *leadership, f, _ *follower) { f.voter = false }, false},
		"the other is joining": {func(_ *leadership, _, other *follower) { other.voter = false }, false},
		"two are needed":       {func(l *leadership, _, _ *follower) { l.quorum++ }, false},
	} {
		f, other := &follower{matched: 7}, &follower{matched: 7}
		f.pace, other.pace, f.voter, other.voter = time.Millisecond, time.Millisecond, true, true
		l := &leadership{quorum: 2, followers: []*follower{f, other}}
		test.change(l, f, other)
		if got := l.decideSpare(f); got != test.want {
			t.Errorf("%s: spare is %v", name, got)
		}
	}
}
