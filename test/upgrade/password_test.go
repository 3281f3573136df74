package upgrade

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// lastTwo returns the flag that RequirePassword has added.
func lastTwo(flags []string) []string { return slices.Clone(flags[len(flags)-2:]) }

func TestAClusterWithAPasswordIsUpgradedNodeByNode(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 2)
	c.RequirePassword("secret")
	first, second, withPassword := c.Nodes[0], c.Nodes[1], lastTwo(c.Nodes[0].Flags)
	first.Binary, second.Binary = harness.ReleasedNode(t), harness.ReleasedNode(t)
	c.Start()
	upgraded := c.Add(append(withPassword, "--join", first.PeerAddr)...)
	upgraded.Start()
	upgraded.Do("INCR", "n")

	old := c.Add(slices.Concat(withPassword, []string{"--join", upgraded.PeerAddr})...)
	old.Binary = harness.ReleasedNode(t)
	refusesToRun(t, old, "cannot prove that it knows the password")

	for _, node := range []*harness.Node{first, second} {
		node.Stop()
		node.Binary = harness.NodeBinary(t)
		node.Start()
		node.Do("INCR", "n")
	}
	awaitLatestLevel(t, c)
	c.Converge()
}

func TestTheLevelWaitsForTheMembersToShareAPassword(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 2)
	c.RequirePassword("secret")
	odd := c.Nodes[1]
	for _, node := range c.Nodes {
		node.Env = []string{"LATCHKEY_MAX_LEVEL=1"}
	}
	c.Start()
	c.Kill()
	flags, file := odd.Flags, filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte("another"), 0o600); err != nil {
		t.Fatal(err)
	}
	odd.Flags = append(slices.Clone(flags[:len(flags)-1]), file)
	for _, node := range c.Nodes {
		node.Env = nil
		node.Launch()
	}
	harness.Eventually(t, "the reason to be logged", func() error {
		if !strings.Contains(c.Nodes[0].Log(), "the cluster's level cannot rise") {
			return errors.New("it is not")
		}
		return nil
	})
	harness.Eventually(t, "both to announce that they could rise", func() error {
		if members := c.Nodes[0].Do("RAFT.MEMBERS").String(); strings.Count(members, `"level", (integer) 2`) != 2 {
			return errors.New(members)
		}
		return nil
	})
	c.Nodes[0].Do("INCR", "n")
	if got := levelOf(c.Nodes[0]); got != level.First {
		t.Errorf("the level is %d", got)
	}
	odd.Kill()
	odd.Flags = flags
	odd.Start()
	awaitLatestLevel(t, c)
}
