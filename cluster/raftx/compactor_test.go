package raftx

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

func TestLargeEntriesDoNotTrailASnapshotInNumbers(t *testing.T) {
	for _, c := range []struct {
		threshold, entries, bytes int64
		want                      uint64
	}{
		{64 * limits.MiB, 0, 0, minTrailing},
		{64 * limits.MiB, 100_000, 64 * limits.MiB, minTrailing},
		{limits.KiB, 2, 2 * limits.KiB, minTrailing},
		{64 * limits.MiB, 1, 16 * limits.MiB, 4},
		{64 * limits.MiB, 5, 80 * limits.MiB, 4},
		{1024 * limits.MiB, 16, 1024 * limits.MiB, 16},
	} {
		var cp compactor
		cp.threshold.Store(c.threshold)
		if got := cp.leastTrailing(c.entries, c.bytes); got != c.want {
			t.Errorf("%+v: %d entries are kept", c, got)
		}
	}
}

func TestASnapshotIsDueOnceTheLogWouldBeSlowToReplay(t *testing.T) {
	for size, want := range map[int64]time.Duration{0: leastReplay, 20 * loadBytesPerSecond: 30 * time.Second} {
		c := newCompactor(DefaultSnapshotBytes, rand.Uint64)
		c.restored(raft.SnapshotMeta{Size: size})
		var replay time.Duration
		for ; !c.isDue() && replay < time.Hour; replay += time.Second {
			c.grown(10, 1e9, time.Second)
		}
		if replay != want {
			t.Errorf("after a snapshot of %d bytes the next is due in %v, want %v", size, replay, want)
		}
	}
}

func TestLightEntriesOnABusyNodeBringOnNoSnapshot(t *testing.T) {
	c := newCompactor(DefaultSnapshotBytes, rand.Uint64)
	for range 1000 {
		c.grown(10*limits.KiB, 1000, time.Second)
	}
	if c.isDue() {
		t.Error("one is due")
	}
}
