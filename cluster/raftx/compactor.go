package raftx

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// DefaultSnapshotBytes is a Config.SnapshotBytes that replays in about a second.
const DefaultSnapshotBytes = 64 * limits.MiB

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

	// A snapshot is also due once the log has taken leastReplay to apply, or half as long again as
	// the last snapshot would take to load. With less, plain writes to a large store would keep it taking snapshots.
	leastReplay = 3 * time.Second
	// An entry counts for no more than this much time for each of its bytes, and each step of its work. On a
	// busy node it takes several times as long as it would to replay, the more so during a snapshot. Without
	// this bound, one snapshot would bring on the next for as long as the load lasted.
	slowestByte, slowestStep = 12 * time.Nanosecond, 10 * time.Nanosecond
	// loadBytesPerSecond is about how fast a snapshot of small keys loads.
	loadBytesPerSecond = 200 * limits.MiB
)

// compactor decides when to take a snapshot: once the log has grown by as much
// as the last one's size. So the work of snapshots is a fixed share of all
// writing, at any size of data, and the log never outweighs the data by much.
// It also takes one when the log would be slow to replay, which bounds a restart.
type compactor struct {
	leastBytes int64
	random     func() uint64
	wake       sched.Signal

	entries, bytes atomic.Int64 // since the last snapshot
	threshold      atomic.Int64
	// replay is the Duration that those entries took to apply, and longestReplay its threshold.
	replay, longestReplay atomic.Int64
	index                 atomic.Uint64 // of the last snapshot
	// erased is set from the install of a snapshot to the next append.
	erased atomic.Pointer[erasedTail]

	installs    atomic.Int32
	installedAt atomic.Pointer[time.Time]

	// taking is held while a snapshot is written, this node's own or the leader's.
	taking sched.Gate
	// arriving counts those of the leader's that wait for it, or hold it.
	arriving atomic.Int32
}

func newCompactor(leastBytes int64, random func() uint64) *compactor {
	c := &compactor{leastBytes: leastBytes, random: random, wake: sched.NewSignal()}
	c.record(raft.SnapshotMeta{})
	c.installedAt.Store(&time.Time{})
	return c
}

// grown counts an entry that has been applied.
func (c *compactor) grown(dataBytes, work int, took time.Duration) {
	took = min(took, time.Duration(entryBytes+dataBytes)*slowestByte+time.Duration(work)*slowestStep)
	c.entries.Add(1)
	bytes, replay := c.bytes.Add(int64(entryBytes+dataBytes)), c.replay.Add(int64(took))
	if bytes >= c.threshold.Load() || replay >= c.longestReplay.Load() {
		c.wake.Raise()
	}
}

// restored starts counting anew from a snapshot that has been loaded.
func (c *compactor) restored(snapshot raft.SnapshotMeta) {
	c.entries.Store(0)
	c.bytes.Store(0)
	c.replay.Store(0)
	c.record(snapshot)
}

func (c *compactor) record(snapshot raft.SnapshotMeta) {
	// Nodes that took their snapshots in step would all be slow at once.
	threshold := max(c.leastBytes, snapshot.Size)
	c.threshold.Store(threshold + int64(c.random()%uint64(threshold/4+1)))
	load := time.Duration(snapshot.Size/loadBytesPerSecond) * time.Second
	c.longestReplay.Store(int64(max(leastReplay, load*3/2)))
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
	threshold, longestReplay := c.threshold.Load(), c.longestReplay.Load()
	if c.installs.Load() > 0 || time.Since(*c.installedAt.Load()) < catchUpGrace {
		threshold, longestReplay = catchUpFactor*max(threshold, DefaultSnapshotBytes), catchUpFactor*longestReplay
	}
	return c.bytes.Load() >= threshold || c.replay.Load() >= longestReplay
}

// isOverdue reports whether the log has gone on growing so far that a snapshot must hurry.
func (c *compactor) isOverdue() bool {
	return c.bytes.Load() >= c.threshold.Load()*5/4 || c.replay.Load() >= c.longestReplay.Load()*5/4
}

// leastTrailing is minTrailing, or fewer entries if they have been so large that
// a snapshot is less to keep and to send.
func (c *compactor) leastTrailing(entries, bytes int64) uint64 {
	room := max(c.threshold.Load(), DefaultSnapshotBytes)
	return uint64(min(minTrailing, room/max(bytes/max(entries, 1), 1)))
}

// compact takes each snapshot that is due, until the node stops.
func (r *Raft) compact() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.compactor.wake:
		}
		if !r.compactor.isDue() {
			sched.Sleep(r.ctx, busyInterval)
		} else if r.snapshot(uint64(r.compactor.entries.Load()/trailingFraction)) != nil {
			sched.Sleep(r.ctx, snapshotRetry) // Raft has logged why
		}
	}
}

// Snapshot takes a snapshot now, and compacts the log.
func (r *Raft) Snapshot() error { return r.snapshot(0) }

// snapshot takes one, and then deletes the log but for its last entries.
func (r *Raft) snapshot(trailing uint64) error {
	c := r.compactor
	c.taking.Lock()
	defer c.taking.Unlock()
	entries, bytes, replay := c.entries.Load(), c.bytes.Load(), c.replay.Load()
	r.tune(func(config *raft.ReloadableConfig) {
		config.TrailingLogs = max(trailing, c.leastTrailing(entries, bytes))
	})
	if err := await(r.ctx, r.raft.Snapshot()); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return err
	}
	c.entries.Store(max(c.entries.Load()-entries, 0))
	c.bytes.Store(max(c.bytes.Load()-bytes, 0))
	c.replay.Store(max(c.replay.Load()-replay, 0))
	c.record(r.stores.Snapshots.Latest())
	return nil
}
