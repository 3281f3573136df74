package raftx

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/fsm"
)

// While clients write, a snapshot rests for snapshotRest times as long as it works, so
// that it is seldom in their way on a core or at the disk. Clients count as writing for
// busyInterval after an entry. It cuts their p99 by over half, and the snapshot takes nearly
// three times as long.
const (
	snapshotRest        = 2
	longestSnapshotRest = 10 * time.Millisecond
	busyInterval        = 50 * time.Millisecond
)

// frozen is a snapshot on its way to the disk.
type frozen struct {
	*Raft
	// The rest is set once the applier has come to the snapshot's entry, and isTaken is closed.
	isTaken  chan struct{}
	snapshot *fsm.Snapshot
	release  func()
}

// await reports false if the node stops before the snapshot is taken.
func (f *frozen) await() bool {
	select {
	case <-f.isTaken:
		return true
	case <-f.applier.stopped:
		return false
	}
}

func (f *frozen) Persist(sink raft.SnapshotSink) error {
	if !f.await() {
		return raft.ErrRaftShutdown
	}
	err := f.snapshot.Encode(&yielding{Writer: sink, ctx: f.ctx, compactor: f.compactor, applied: f.config.Machine.Applied, resumed: time.Now()})
	if l := f.leader.Load(); l != nil && err == nil {
		l.awaitFollowers(f.snapshot.Progress.Index) // compaction comes next
	}
	return err
}

func (f *frozen) Release() {
	if f.await() {
		f.release()
	}
}

// yielding keeps a long snapshot from holding up clients, the node's exit, or an install.
type yielding struct {
	io.Writer
	ctx       context.Context
	compactor *compactor
	applied   func() fsm.Index

	resumed time.Time
	// owed is rest not yet taken. It is negative after a sleep that overran.
	owed time.Duration
	// seen is the last applied index that it has seen, and seenAt when that was new.
	seen   fsm.Index
	seenAt time.Time
}

func (w *yielding) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	if w.compactor.arriving.Load() > 0 {
		return 0, errors.New("a newer snapshot is arriving from the leader")
	}
	if applied := w.applied(); applied != w.seen {
		w.seen, w.seenAt = applied, time.Now()
	}
	if time.Since(w.seenAt) < busyInterval && !w.compactor.isOverdue() {
		paused := time.Now()
		w.owed += min(snapshotRest*paused.Sub(w.resumed), longestSnapshotRest)
		time.Sleep(w.owed)
		w.owed -= min(time.Since(paused), longestSnapshotRest)
	}
	w.resumed = time.Now()
	return w.Writer.Write(p)
}
