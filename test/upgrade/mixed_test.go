package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestLongAMixedClusterAgreesOnEveryCommand(t *testing.T) {
	harness.Long(t)
	for _, seed := range []uint64{1, 3} { // 3 makes a SORT that spends a script's budget
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { checkMixedCluster(t, seed) })
	}
}

func checkMixedCluster(t *testing.T, seed uint64) {
	c, w := mixed(t), newWorkload(t, seed)
	trials := w.trials()
	for i, leader := range c.Nodes {
		c.Lead(leader)
		// Only a node of this checkout logs the commands that are new.
		share := trials[i*len(trials)/len(c.Nodes) : (i+1)*len(trials)/len(c.Nodes)]
		if err := w.run(share, c.Nodes[1], func() error { return compare(c) }); err != nil {
			t.Fatalf("with %s leading, %v", leader.ID, err)
		}
	}
	old, present := c.Nodes[0], c.Nodes[1]
	installSnapshot(t, c, w, old, present)
	installSnapshot(t, c, w, present, old)
	expectLevel(t, c, level.First)
}

// installSnapshot leaves a node so far behind that it needs the leader's snapshot.
func installSnapshot(t *testing.T, c *harness.Cluster, w *workload, leader, behind *harness.Node) {
	const installed = "Installed remote snapshot"
	trials := w.trials()
	for before := strings.Count(behind.Log(), installed); strings.Count(behind.Log(), installed) == before; {
		if len(trials) < 20 {
			t.Fatalf("%s never needed a snapshot", behind.ID)
		}
		c.Lead(leader)
		behind.Kill()
		_ = w.run(trials[:10], leader, func() error { return nil })
		for _, line := range slices.Concat(slices.Repeat([]string{"INCR entries"}, 40), everyKindOfState) {
			w.send(leader, split(line))
		}
		for _, node := range c.Up() {
			node.Do("RAFT.SNAPSHOT")
		}
		c.Start()
		if err := w.run(trials[10:20], behind, func() error { return compare(c) }); err != nil {
			t.Fatalf("with the snapshot of %s on %s, %v", leader.ID, behind.ID, err)
		}
		trials = trials[20:]
	}
}

// everyKindOfState, with the workload's fixture, leaves no section of a snapshot empty.
var everyKindOfState = []string{
	"CONFIG SET maxmemory 0 slowlog-max-len 77",
	"SET expiring value EX 1000",
	"LOCK.ACQUIRE shared owner 100000 SHARED NOTE text",
	"RAFT.RESTORE BEGIN staged REPLACE",
	"RAFT.RESTORE STAGE staged 0 piece MORE",
}
