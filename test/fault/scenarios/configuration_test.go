package scenarios

import (
	"fmt"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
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
