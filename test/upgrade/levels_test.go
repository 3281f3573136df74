package upgrade

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// showsLevel is a command whose reply has "Lists the subcommands" at level 1 alone.
var showsLevel = split(`EVAL "return redis.call('OBJECT', 'HELP')" 0`)

func TestANewClusterIsAtTheLatestLevelFromItsFirstAnswer(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 3)
	c.Nodes[0].Start()
	early := c.Nodes[0].Dial(t)
	early.Send(showsLevel...) // it waits for the cluster to be founded
	c.Nodes[1].Start()
	c.Nodes[2].Start()
	if reply := early.Receive(); reply.Type != '*' || strings.Contains(reply.String(), "Lists the subcommands") {
		t.Errorf("the first command gives %s", reply)
	}
	expectLevel(t, c, level.Latest)
}

func TestAFounderWithAMaxLevelKeepsTheWayBackOpen(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 3)
	c.Nodes[0].Env = []string{"LATCHKEY_MAX_LEVEL=1"}
	c.Start()
	if reply := c.Nodes[1].Do(showsLevel...); !strings.Contains(reply.String(), "Lists the subcommands") {
		t.Errorf("at level 1 the command gives %s", reply)
	}
	c.Nodes[1].Do("SET", "key", "value")
	for _, node := range c.Nodes {
		node.Do("RAFT.SNAPSHOT")
	}
	c.Kill()
	for _, node := range c.Nodes {
		node.Binary = harness.ReleasedNode(t)
	}
	c.Start()
	if got := c.Nodes[2].Do("GET", "key").Text; got != "value" {
		t.Errorf("the release finds %q", got)
	}
}

func TestAMemberThatIsDownHoldsTheLevel(t *testing.T) {
	t.Parallel()
	c := mixed(t)
	old, leaving := c.Nodes[0], c.Nodes[1]
	leaving.Stop() // having announced the latest level, it is about to go back
	old.Stop()
	old.Binary = harness.NodeBinary(t)
	c.Nodes[0].Start()
	c.Ready()
	old.Do("SET", "announced", "yes")
	time.Sleep(time.Second) // ten chances for the leader to raise it
	leaving.Binary = harness.ReleasedNode(t)
	c.Start()
	expectLevel(t, c, level.First)
	compareOrFail(t, c)

	c.Nodes[2].Do("RAFT.REMOVE", leaving.ID)
	leaving.Wait()
	awaitLatestLevel(t, c)
}

func TestWhatCannotFollowTheLevelIsRefusedByName(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 1)
	node, released := c.Nodes[0], harness.ReleasedNode(t)
	node.Do("SET", "key", "value")

	old, held := c.Add("--join", node.PeerAddr), c.Add("--join", node.PeerAddr, "--max-level", "1")
	old.Binary = released
	for _, newcomer := range []*harness.Node{old, held} {
		refusesToRun(t, newcomer, "the cluster is at level 2")
	}
	if members := node.Do("RAFT.MEMBERS"); len(members.Items) != 1 {
		t.Errorf("the members are %s", members)
	}

	node.Kill()
	node.Binary = released
	refusesToRun(t, node, "has format version 2")
	node.Binary, node.Env = harness.NodeBinary(t), []string{"LATCHKEY_MAX_LEVEL=1"}
	refusesToRun(t, node, "the cluster is at level 2, and --max-level is 1")
	node.Env = []string{"LATCHKEY_MAX_LEVEL=9"} // as after going back from a later release
	node.Start()
	if got := node.Do("GET", "key").Text; got != "value" {
		t.Errorf("after the refusals the key is %q", got)
	}
}

func TestNodesOfBothReleasesJoinAtLevel1(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 1)
	first := c.Nodes[0]
	first.Binary = harness.ReleasedNode(t)
	c.Start()
	present := c.Add("--join", first.PeerAddr)
	c.Start()
	c.Add("--join", present.PeerAddr).Binary = first.Binary
	c.Start()
	expectLevel(t, c, level.First)
	compareOrFail(t, c)
}

func TestAFounderThatGoesBackBeforeItIsInTheClusterHoldsTheLevel(t *testing.T) {
	t.Parallel()
	c := harness.New(t, 2)
	quick, late := c.Nodes[0], c.Nodes[1]
	flags := late.Flags
	late.Flags = []string{"--peers", "n1=" + harness.Address(harness.FreePort(t)) + ",n2=" + late.PeerAddr} // so it stays blank
	quick.Start()
	late.Start()
	harness.Eventually(t, "one node to found the cluster", func() error {
		if quick.Info()["raft_cluster_id"] == "" {
			return errors.New("it is blank")
		}
		return nil
	})
	c.Kill()
	late.Flags, late.Binary = flags, harness.ReleasedNode(t)
	quick.Flags = append(quick.Flags, "--election-timeout", "1m") // so the release leads first
	c.Start()
	late.Do("SET", "announced", "yes")
	quick.Do("SET", "announced", "yes")
	quick.Kill()
	quick.Flags = flags
	c.Start()
	c.Lead(quick)
	quick.Do("SET", "led", "yes")
	expectLevel(t, c, level.First)

	late.Kill()
	late.Binary = harness.NodeBinary(t)
	c.Start()
	awaitLatestLevel(t, c)
}
