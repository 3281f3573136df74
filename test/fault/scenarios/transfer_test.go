package scenarios

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestLongATransferToANodeThatInstallsASnapshotStopsNoWrite(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := harness.New(t, 3, "--request-timeout", "5s")
	leader, other, behind := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	link := newSlowLink(t, behind, leader, other)
	c.Start()
	behind.Kill()
	for i := range 50 {
		leader.Do("SET", strconv.Itoa(i), strings.Repeat("x", 200_000))
	}
	leader.Do("RAFT.SNAPSHOT")
	other.Do("RAFT.SNAPSHOT")
	c.Lead(leader)
	link.delay.Store(int64(50 * time.Millisecond)) // so the snapshot takes two minutes
	before := link.carried.Load()
	behind.Start()
	harness.Eventually(t, "the snapshot to be on its way", func() error {
		if sent := link.carried.Load() - before; sent < 64<<10 {
			return fmt.Errorf("%d bytes have been sent", sent)
		}
		return nil
	})

	for i := range 3 {
		if _, err := leader.Try("RAFT.TRANSFER", behind.ID); err == nil {
			t.Fatal("a node without the data has taken over")
		}
		is(t, leader.Do("INCR", "n"), fmt.Sprintf("(integer) %d", i+1))
	}
	behind.Kill()
	is(t, leader.Do("INCR", "n"), "(integer) 4")
	c.Lead(other)
	remove(t, other, behind)
}

func TestATransferToANodeThatHasJustPausedFails(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	leader := c.Leader()
	paused := c.Others(leader)[0]
	paused.Pause()
	for i := range 3 {
		if _, err := leader.Try("RAFT.TRANSFER", paused.ID); err == nil {
			t.Fatal("a paused node has taken over")
		}
		is(t, leader.Do("INCR", "n"), fmt.Sprintf("(integer) %d", i+1))
	}
	paused.Resume()
	c.Lead(paused)
}

func TestLongNoNodeIsMadeLeaderWhileItReplays(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := harness.Start(t, 3, "--election-timeout", "1s")
	for range 150 {
		c.Nodes[0].Do("EVAL", "for i = 1, 300000 do end return redis.call('INCR', 'n')", "0")
	}
	for _, step := range []struct {
		name      string
		replaying int
		end       func(leader, replaying *harness.Node)
	}{
		{"a stop while both replay", 2, func(leader, _ *harness.Node) { leader.Stop() }},
		{"a stop", 1, func(leader, _ *harness.Node) { leader.Stop() }},
		{"a transfer", 1, func(_, replaying *harness.Node) { c.Lead(replaying) }},
		{"a death", 1, func(leader, _ *harness.Node) { leader.Kill() }},
	} {
		c.Start()
		c.Converge()
		leader := c.Leader()
		replayed, followers := leader.InfoInt("raft_applied_index"), c.Others(leader)
		for _, node := range followers[:step.replaying] {
			node.Kill()
			node.Start()
			harness.Eventually(t, "the replay to begin", func() error {
				if node.InfoInt("raft_commit_index") < replayed {
					return fmt.Errorf("%s has not heard from the leader", node.ID)
				}
				return nil
			})
		}
		step.end(leader, followers[0])
		next := c.Leader()
		if applied := next.InfoInt("raft_applied_index"); applied < replayed {
			t.Errorf("after %s, %s leads at entry %d of %d", step.name, next.ID, applied, replayed)
		}
	}
}

func TestLeadershipIsHandedToFollowersOfTheLastRelease(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 3, patient...)
	upgraded, old := c.Nodes[0], c.Nodes[1:]
	for _, node := range old {
		node.Binary = harness.ReleasedNode(t)
	}
	c.Start()
	c.Lead(upgraded)
	c.Lead(old[1])
	c.Lead(upgraded)
	upgraded.Stop()
	if log := upgraded.Log(); strings.Contains(log, "could not hand leadership over") {
		t.Error("it stopped without handing over")
	}
	is(t, old[0].Do("INCR", "n"), "(integer) 1")
}
