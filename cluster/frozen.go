package cluster

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/fsm"
)

// While clients write, a snapshot rests for snapshotRest times as long as it works,
// so that they seldom find it in their way on a core or at the disk.
const (
	snapshotRest        = 2
	longestSnapshotRest = 10 * time.Millisecond
)

// frozen is a snapshot on its way to the disk.
type frozen struct {
	snapshot *fsm.Snapshot
	release  func()
	node     *Node
}

func (f *frozen) Persist(sink raft.SnapshotSink) error {
	err := f.snapshot.Encode(&yielding{Writer: sink, node: f.node, resumed: time.Now()})
	if l := f.node.leading(); l != nil && err == nil {
		l.awaitFollowers(f.snapshot.Progress.Index) // compaction comes next
	}
	return err
}

func (f *frozen) Release() { f.release() }

// yielding keeps a long snapshot from holding up clients, the node's exit, or an install.
type yielding struct {
	io.Writer
	node    *Node
	resumed time.Time
	// owed is rest not yet taken. It is negative after a sleep that overran.
	owed time.Duration
	// applied is the last index that it has seen, and appliedAt when that was new.
	applied   uint64
	appliedAt time.Time
}

func (w *yielding) Write(p []byte) (int, error) {
	compactor := w.node.replica.core.compactor
	if err := w.node.ctx.Err(); err != nil {
		return 0, err
	}
	if compactor.arriving.Load() > 0 {
		return 0, errors.New("a newer snapshot is arriving from the leader")
	}
	if applied := w.node.replica.applied.Load(); applied != w.applied {
		w.applied, w.appliedAt = applied, time.Now()
	}
	if time.Since(w.appliedAt) < pulse && !compactor.isOverdue() {
		paused := time.Now()
		w.owed += min(snapshotRest*paused.Sub(w.resumed), longestSnapshotRest)
		time.Sleep(w.owed)
		w.owed -= min(time.Since(paused), longestSnapshotRest)
	}
	w.resumed = time.Now()
	return w.Writer.Write(p)
}
