package raftx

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

func TestAFollowerIsDeferredOnlyWhileOthersCarryTheMajority(t *testing.T) {
	for name, test := range map[string]struct {
		change func(l *Leader, f, other *follower)
		want   bool
	}{
		"the other keeps up":    {func(*Leader, *follower, *follower) {}, true},
		"a client is waiting":   {func(_ *Leader, f, _ *follower) { f.awaitedAt = time.Now().Add(time.Hour) }, false},
		"the other is deferred": {func(_ *Leader, _, other *follower) { other.isDeferred = true }, false},
		"the other is behind":   {func(_ *Leader, _, other *follower) { other.matched-- }, false},
		"the other is slow":     {func(_ *Leader, _, other *follower) { other.pace *= 3 }, false},
		"the other is stalled":  {func(_ *Leader, _, other *follower) { other.sentAt = time.Now().Add(-time.Second) }, false},
		"it is joining":         {func(_ *Leader, f, _ *follower) { f.Voter = false }, false},
		"the other is joining":  {func(_ *Leader, _, other *follower) { other.Voter = false }, false},
		"two are needed":        {func(l *Leader, _, _ *follower) { l.quorum++ }, false},
	} {
		f, other := &follower{matched: 7}, &follower{matched: 7}
		f.pace, other.pace, f.Voter, other.Voter = time.Millisecond, time.Millisecond, true, true
		l := &Leader{quorum: 2, followers: []*follower{f, other}}
		test.change(l, f, other)
		if got := l.decideDeferral(f); got != test.want {
			t.Errorf("%s: deferred is %v", name, got)
		}
	}
}
