package members

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestGrowingFromOneToFiveAndBackUnderLoad(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 1)
	first := c.Nodes[0]
	first.Flags = []string{"--snapshot-bytes", "20000"} // so that some join by a snapshot
	c.Start()
	stop := count(t, first, "n")
	for _, voters := range []int64{3, 5} {
		via := c.Nodes[len(c.Nodes)-1]
		c.Add("--join", via.PeerAddr).Launch()
		c.Add("--join", via.PeerAddr).Launch()
		c.Ready()
		awaitVoters(t, c, voters)
	}
	c.Lead(c.Nodes[4])
	for _, node := range []*harness.Node{c.Nodes[4], c.Nodes[1]} { // the leader, and then another
		succeeds(t, node, "member", "remove", node.ID)
		exits(t, node, 0, "has been removed")
	}
	awaitVoters(t, c, 3)
	total := stop()

	first.Kill()
	expect(t, c.Nodes[2], "n", total)
	c.Nodes[2].Kill()
	c.Nodes[2].Start() // --join is safe to repeat
	expect(t, c.Nodes[2], "n", total)
	c.Converge()

	c.Nodes[1].Launch()
	exits(t, c.Nodes[1], 0, "has been removed")
}

func TestANodeThatHasLostItsDataIsReplaced(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	n1.Do("SET", "k", "v")
	n3.Kill()
	oldDir, founding := n3.Dir, n3.Flags
	n3.Dir = t.TempDir()

	n3.Launch()
	exits(t, n3, 1, "may not rejoin under that id")
	n3.Flags = []string{"--join", n1.PeerAddr}
	n3.Launch()
	exits(t, n3, 1, "latchkey member remove n3")

	// It comes back at another address, which the others' --peers do not know.
	succeeds(t, n1, "member", "remove", "n3")
	oldAddr := n3.PeerAddr
	n3.PeerAddr = harness.Address(harness.FreePort(t))
	n3.Start()
	awaitVoters(t, c, 3)
	n1.Kill()
	expect(t, n3, "k", "v")
	n1.Start()

	// The old disk turns up again.
	n3.Kill()
	n3.Dir, n3.Flags, n3.PeerAddr = oldDir, founding, oldAddr
	n3.Launch()
	exits(t, n3, 0, "has been removed")

	// With a place reserved, a blank node needs no other flags than a founder's.
	succeeds(t, n2, "member", "remove", "n3")
	succeeds(t, n2, "member", "add", "n3", n3.PeerAddr)
	refused(t, n2, "has not caught up", "member", "promote", "n3")
	if err := os.RemoveAll(n3.Dir); err != nil {
		t.Fatal(err)
	}
	n3.Start()
	awaitVoters(t, c, 3)
	succeeds(t, n2, "member", "promote", "n3")
	succeeds(t, n2, "member", "transfer", "n3")
	expect(t, n3, "k", "v")
	c.Converge()
}

func TestChangesThatCannotBeAreRefused(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	refused(t, n1, `no node "n9"`, "member", "remove", "n9")
	refused(t, n1, `already a node "n2"`, "member", "add", "n2", "127.0.0.1:1")
	refused(t, n1, "has the address", "member", "add", "n4", n2.PeerAddr)
	refused(t, n1, "not HOST:PORT", "member", "add", "n4", "a\r\nb")

	n3.Kill()
	n1.Do("SET", "k", "v")
	refused(t, n1, "no majority", "member", "remove", "n2")
	refused(t, n1, "no majority", "member", "remove", "n1")
	succeeds(t, n1, "member", "remove", "n3")
	succeeds(t, n1, "member", "remove", "n2")
	exits(t, n2, 0, "has been removed")
	refused(t, n1, "the only voter", "member", "remove", "n1")
	expect(t, n1, "k", "v")
}

func TestAMemberThatMovesIsFound(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 1)
	n1 := c.Nodes[0]
	n2, n3 := c.Add("--join", n1.PeerAddr), c.Add("--join", n1.PeerAddr)
	c.Start()
	awaitVoters(t, c, 3)
	for _, node := range []*harness.Node{n2, n3} {
		node.Stop()
		node.PeerAddr = "localhost:" + strconv.Itoa(harness.FreePort(t))
		node.Start()
		node.Do("INCR", "moves")
	}
	n1.Kill()
	expect(t, n3, "moves", "2")
}

func TestARollingRestartGivesNoErrorOnTheOtherNodes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	for round, node := range c.Nodes {
		c.Lead(node)
		var stops []func() string
		for _, other := range c.Others(node) {
			stops = append(stops, count(t, other, other.ID+"-"+strconv.Itoa(round)))
		}
		node.Stop()
		c.Start()
		for i, other := range c.Others(node) {
			expect(t, node, other.ID+"-"+strconv.Itoa(round), stops[i]())
		}
	}
	if status := succeeds(t, c.Nodes[0], "status", "--json"); strings.Count(status, `"level": 2`) != 3 {
		t.Errorf("status does not show each member's level: %s", status)
	}
}

func TestRecoveryAfterALostMajority(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	recoverNode := func(dir string) (string, int) {
		return harness.Run(t, exec.Command(harness.NodeBinary(t), "recover", "--dir", dir))
	}
	n1.Do("SET", "early", "1")
	n1.Do("RAFT.SNAPSHOT")
	n1.Do("SET", "late", "2")
	oldCluster := n1.Info("raft")["raft_cluster_id"]
	if output, status := recoverNode(n1.Dir); status == 0 || !strings.Contains(output, "in use") {
		t.Fatalf("recovering a running node: %d, %s", status, output)
	}
	if output, status := recoverNode(t.TempDir()); status == 0 || !strings.Contains(output, "not a data directory") {
		t.Fatalf("recovering nothing: %d, %s", status, output)
	}
	n1.Kill()
	lostToken, _ := strconv.ParseInt(n2.Do("LOCK.ACQUIRE", "job", "lost", "3600000").Text, 10, 64)
	c.Kill()

	for range 2 { // it is safe to repeat
		if output, status := recoverNode(n1.Dir); status != 0 || !strings.Contains(output, "fencing") {
			t.Fatalf("recover: %d, %s", status, output)
		}
	}
	n1.Start()
	expect(t, n1, "early", "1")
	expect(t, n1, "late", "2")
	if token, _ := strconv.ParseInt(n1.Do("LOCK.ACQUIRE", "job", "new", "1000").Text, 10, 64); lostToken == 0 || token <= lostToken {
		t.Errorf("token %d follows %d", token, lostToken)
	}
	if n1.Info("raft")["raft_cluster_id"] == oldCluster {
		t.Error("the cluster has kept its id, so its old members could return")
	}

	for _, node := range []*harness.Node{n2, n3} {
		node.Dir, node.Flags = t.TempDir(), append(node.Flags, "--join", n1.PeerAddr)
	}
	c.Start()
	awaitVoters(t, c, 3)
	n1.Kill()
	expect(t, n3, "late", "2")
}
