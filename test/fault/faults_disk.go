package fault

import (
	"fmt"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
)

func (i injection) slowDisks() string {
	nodes, by := i.victims()[:1+i.random.IntN(len(i.members))], between(i.random, 5*time.Millisecond, 100*time.Millisecond)
	for _, node := range nodes {
		node.Disk().SyncDelay.Store(int64(by))
	}
	return fmt.Sprintf("%s by %v", ids(nodes), by)
}

func (i injection) breakDisk(fault disk.Fault) string {
	node, inSnapshot := i.victims()[0], i.random.IntN(4) == 0
	if !node.Up() {
		return ""
	}
	began, struck := i.round.now(), node.Disk().Struck.Load()
	i.shaky[node], i.calm, i.runs[node].diskBrokenAt = true, false, began
	node.Disk().SnapshotsOnly.Store(inSnapshot)
	node.Disk().Fault.Store(int32(fault))
	what := fmt.Sprintf("%s is %v", node.ID, fault)
	if inSnapshot {
		i.ask(node, "RAFT.SNAPSHOT")
		what += ", for a snapshot"
	}
	i.atEnd = append(i.atEnd, func() {
		if node.Disk().Struck.Load() > struck {
			i.count(i.name, began, what)
		}
	})
	return ""
}

// losePower often strikes within a snapshot, which is brief and would be missed.
func (i injection) losePower(nodes []*Node) string {
	if i.random.IntN(3) == 0 {
		for _, node := range nodes {
			go i.ask(node, "RAFT.SNAPSHOT")
		}
		time.Sleep(between(i.random, 0, 60*time.Millisecond))
	}
	i.cutPower(nodes)
	for _, node := range nodes {
		node.LoseUnsynced(i.random.Uint64())
	}
	return ids(nodes)
}
