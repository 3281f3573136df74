package scenarios

import (
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestWipedNodesFoundNoSecondCluster(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	keeper, wiped := c.Nodes[0], c.Nodes[1:]
	keeper.Do("SET", "k", "v")
	c.Kill()
	dirs := []string{wiped[0].Dir, wiped[1].Dir}
	for _, node := range wiped {
		node.Dir = t.TempDir()
		node.Start()
	}
	for _, node := range wiped {
		if info := node.Info("raft"); info["raft_cluster_id"] != "" {
			t.Fatalf("two of three founders have a cluster: %v", info)
		}
	}
	keeper.Start()
	for i, node := range wiped {
		exits(t, node, "may not rejoin", "docs/operations.md")
		node.Dir = dirs[i]
	}
	c.Start()
	is(t, wiped[0].Do("GET", "k"), `"v"`)
}

func TestANodeOfAnotherClusterIsRefusedByName(t *testing.T) {
	t.Parallel()
	ours, theirs := harness.Start(t, 2), harness.Start(t, 2)
	ours.Nodes[0].Do("SET", "k", "ours")
	stranger := theirs.Nodes[1]
	theirID := stranger.Info("raft")["raft_cluster_id"]
	theirs.Kill()
	stranger.Flags = []string{"--peers", "n1=" + ours.Nodes[0].PeerAddr + ",n2=" + stranger.PeerAddr}
	stranger.Start()
	logs(t, ours.Nodes[0], theirID)
	logs(t, stranger, ours.Nodes[0].Info("raft")["raft_cluster_id"])
	is(t, ours.Nodes[1].Do("GET", "k"), `"ours"`)
}

func TestTwoNodesShareNeitherADirectoryNorAnID(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 2)
	n1, twin := c.Nodes[0], c.Add(c.Nodes[0].Flags...)
	twin.ID, twin.Dir = n1.ID, n1.Dir
	twin.Launch()
	exits(t, twin, n1.Dir, "in use")
	twin.Dir = t.TempDir()
	twin.Launch()
	exits(t, twin, `already has a node "n1"`)
	is(t, n1.Do("INCR", "n"), "(integer) 1")
}

func TestEveryAddressChanges(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	c.Nodes[0].Do("SET", "k", "v")
	c.Kill()
	var peers []string
	for _, node := range c.Nodes {
		node.PeerAddr = harness.Address(harness.FreePort(t))
		peers = append(peers, node.ID+"="+strings.Replace(node.PeerAddr, "127.0.0.1", "localhost", 1))
	}
	for _, node := range c.Nodes {
		node.Flags = []string{"--peers", strings.Join(peers, ",")}
	}
	c.Start()
	is(t, c.Nodes[2].Do("GET", "k"), `"v"`)
}
