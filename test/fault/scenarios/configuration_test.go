package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/harness"
)

func awaitVoters(t *testing.T, want int64, nodes ...*harness.Node) {
	t.Helper()
	for _, node := range nodes {
		harness.Eventually(t, "the voters", func() error {
			if got := node.InfoInt("raft_voters"); got != want {
				return fmt.Errorf("%s knows of %d, want %d", node.ID, got, want)
			}
			return nil
		})
	}
}

func remove(t *testing.T, via, node *harness.Node) {
	t.Helper()
	harness.Eventually(t, "the removal", func() error { _, err := via.Try("RAFT.REMOVE", node.ID); return err })
}

func TestANodeThatMissedAChangeOfMembersVotesForANewOne(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	a, b, c := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	c.Kill()
	d := cluster.Add("--join", a.PeerAddr)
	d.Start()
	awaitVoters(t, 4, a, d)
	remove(t, a, b)
	b.Wait()
	d.Do("SET", "k", "v")
	a.Kill()

	c.Start()
	is(t, c.Do("GET", "k"), `"v"`)
	is(t, c.Do("INCR", "n"), "(integer) 1")
	cluster.Converge()
}

func TestARemovedNodeThatReturnsDisturbsNobody(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 4, patient...)
	removed, rest := c.Nodes[3], c.Nodes[:3]
	c.Start()
	c.Lead(rest[0])
	removed.Kill()
	remove(t, rest[0], removed)
	term := rest[0].InfoInt("raft_term")

	removed.Flags = append(removed.Flags, "--election-timeout", "20ms") // it stands at once
	removed.Launch()
	if status := removed.Wait(); status != 0 {
		t.Errorf("the removed node exited with %d", status)
	}
	for _, node := range rest {
		node.Do("INCR", "n")
		if now := node.InfoInt("raft_term"); now != term {
			t.Errorf("the term of %s went from %d to %d", node.ID, term, now)
		}
	}
}

// If the node to be removed alone had the entry, it would neither stand nor vote.
func TestLongTheLeaderDiesAsItRemovesANode(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := harness.New(t, 4, patient...)
	leader, rest, leaving := c.Nodes[0], c.Nodes[1:3], c.Nodes[3]
	links := []*slowLink{newSlowLink(t, rest[0], leader), newSlowLink(t, rest[1], leader)}
	c.Start()
	c.Lead(leader)
	c.Converge()
	for _, link := range links {
		link.breaksAt.Store(new("@" + leader.PeerAddr)) // as only a change of members has
	}
	go leader.Try("RAFT.REMOVE", leaving.ID) //nolint:errcheck // the leader is killed first
	awaitVoters(t, 3, leader)
	time.Sleep(300 * time.Millisecond) // for whatever goes to the node that is leaving
	leader.Kill()
	is(t, rest[0].Do("INCR", "n"), "(integer) 1")
}
