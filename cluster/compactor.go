package cluster

import (
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// entryBytes is what an entry counts for beyond its data, so that many small
	// ones bring a snapshot on too.
	entryBytes = 256

	// After a snapshot the log keeps this part of what it had grown by, for
	// followers that are a little behind.
	trailingFraction = 4
	// minTrailing exceeds any uncommitted tail that a deposed leader can have,
	// so such a tail is replaced by appends.
	minTrailing = maxUncommitted + 8

	// A follower that is sent a snapshot needs the log from there on. While it
	// is installed and for catchUpGrace after, the log may grow this much more.
	catchUpFactor = 8
	catchUpGrace  = 10 * time.Second

	snapshotRetry = 5 * time.Second
)

// compactor decides when to take a snapshot: once the log has grown by as much
// as the last one's size. So the work of snapshots is a fixed share of all
// writing, at any size of data, and the log never outweighs the data by much.
type compactor struct {
	node *Node
	core *core
	wake signal

	entries, bytes atomic.Int64 // since the last snapshot
	threshold      atomic.Int64
	index          atomic.Uint64 // of the last snapshot

	installs    atomic.Int32
	installedAt atomic.Pointer[time.Time]

	// taking is held while a snapshot is written, this node's own or the leader's.
	taking sync.Mutex
	// arriving counts those of the leader's that wait for it, or hold it.
	arriving atomic.Int32
}

func newCompactor(n *Node, c *core) *compactor {
	cp := &compactor{node: n, core: c, wake: newSignal()}
	cp.restored(raft.SnapshotMeta{})
	cp.installedAt.Store(&time.Time{})
	return cp
}

// grown counts an entry that has been applied.
func (c *compactor) grown(dataBytes int) {
	c.entries.Add(1)
	if c.bytes.Add(int64(entryBytes+dataBytes)) >= c.threshold.Load() {
		c.wake.raise()
	}
}

// restored starts counting anew from a snapshot that has been loaded.
func (c *compactor) restored(snapshot raft.SnapshotMeta) {
	c.entries.Store(0)
	c.bytes.Store(0)
	c.record(snapshot)
}

func (c *compactor) record(snapshot raft.SnapshotMeta) {
	// Nodes that took their snapshots in step would all be slow at once.
	threshold := max(c.node.config.SnapshotBytes, snapshot.Size)
	c.threshold.Store(threshold + rand.Int64N(threshold/4+1))
	c.index.Store(snapshot.Index)
}

// holdForCatchUp is called while a snapshot is being sent to a follower.
func (c *compactor) holdForCatchUp() (sent func()) {
	c.installs.Add(1)
	return func() {
		now := time.Now()
		c.installedAt.Store(&now)
		c.installs.Add(-1)
	}
}

// holdForInstall cuts short a snapshot of this node's own, and allows no other
// until the leader's is installed. Raft takes whichever ends last for its latest,
// and if that is the older one, no append from the leader matches any more.
func (c *compactor) holdForInstall() (installed func()) {
	c.arriving.Add(1)
	c.taking.Lock()
	return func() {
		c.arriving.Add(-1)
		c.taking.Unlock()
	}
}

func (c *compactor) isDue() bool {
	threshold := c.threshold.Load()
	if c.installs.Load() > 0 || time.Since(*c.installedAt.Load()) < catchUpGrace {
		threshold = catchUpFactor * max(threshold, DefaultSnapshotBytes)
	}
	return c.bytes.Load() >= threshold
}

// isOverdue reports whether the log has gone on growing so far that a snapshot must hurry.
func (c *compactor) isOverdue() bool { return c.bytes.Load() >= c.threshold.Load()*5/4 }

func (c *compactor) run() {
	for {
		select {
		case <-c.node.ctx.Done():
			return
		case <-c.wake:
		}
		if !c.isDue() {
			sleep(c.node.ctx, pulse)
		} else if err := c.snapshot(uint64(c.entries.Load() / trailingFraction)); err != nil && c.node.ctx.Err() == nil {
			sleep(c.node.ctx, snapshotRetry) // Raft has logged why
		}
	}
}

// leastTrailing is minTrailing, or fewer entries if they have been so large that
// a snapshot is less to keep and to send.
func (c *compactor) leastTrailing(entries, bytes int64) uint64 {
	room := max(c.threshold.Load(), DefaultSnapshotBytes)
	return uint64(min(minTrailing, room/max(bytes/max(entries, 1), 1)))
}

// snapshot takes one, and then deletes the log but for its last entries.
func (c *compactor) snapshot(trailing uint64) error {
	c.taking.Lock()
	defer c.taking.Unlock()
	entries, bytes := c.entries.Load(), c.bytes.Load()
	c.core.tune(func(config *raft.ReloadableConfig) {
		config.TrailingLogs = max(trailing, c.leastTrailing(entries, bytes))
	})
	if err := await(c.node.ctx, c.core.Snapshot()); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return err
	}
	c.entries.Store(max(c.entries.Load()-entries, 0))
	c.bytes.Store(max(c.bytes.Load()-bytes, 0))
	c.record(c.core.stores.Snapshots.Latest())
	return nil
}
