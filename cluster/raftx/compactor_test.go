package raftx

import (
	"testing"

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
