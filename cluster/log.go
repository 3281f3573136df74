package cluster

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
)

// nodeLog is the log as Raft sees it.
type nodeLog struct {
	*storage.Log
	node *Node
}

func (l nodeLog) StoreLogs(entries []*raft.Log) error {
	if leading := l.node.leading(); leading != nil && leading.term == fsm.Term(entries[0].Term) {
		leading.sendAhead(entries)
	}
	began := time.Now()
	err := l.Log.StoreLogs(entries)
	l.node.config.Meter.Synced(time.Since(began))
	return err
}
