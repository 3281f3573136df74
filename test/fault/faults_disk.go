package fault

import (
	"fmt"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func (i injection) slowDisks() string {
	nodes, by := i.victims()[:1+i.random.IntN(len(i.Nodes))], between(i.random, 5*time.Millisecond, 100*time.Millisecond)
	for _, node := range nodes {
		i.Disk(node).SyncDelay.Store(int64(by))
	}
	return fmt.Sprintf("%s by %v", ids(nodes), by)
}

func (i injection) breakDisk(fault disk.Fault) string {
	node, inSnapshot := i.victims()[0], i.random.IntN(4) == 0
	if !node.Up() {
		return ""
	}
	i.shaky[node], i.runs[node].diskBrokenAt = true, i.round.now()
	i.Disk(node).SnapshotsOnly.Store(inSnapshot)
	i.SetDisk(node, fault)
	if inSnapshot {
		i.ask(node, "RAFT.SNAPSHOT")
		return fmt.Sprintf("%s is %v, for a snapshot", node.ID, fault)
	}
	return fmt.Sprintf("%s is %v", node.ID, fault)
}

// losePower often strikes within a snapshot, which is brief and would be missed.
func (i injection) losePower(nodes []*harness.Node) string {
	if i.random.IntN(3) == 0 {
		for _, node := range nodes {
			go i.ask(node, "RAFT.SNAPSHOT")
		}
		time.Sleep(between(i.random, 0, 60*time.Millisecond))
	}
	i.kill(nodes)
	i.LosePower(i.random.Uint64(), nodes...)
	return ids(nodes)
}
