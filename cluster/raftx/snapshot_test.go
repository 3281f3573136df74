package raftx

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
)

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}

func TestASnapshotRestsOnlyWhileClientsWriteAndTheLogHasRoom(t *testing.T) {
	const pieces, work, threshold = 100, time.Millisecond, 1000
	for name, c := range map[string]struct {
		entriesPerPiece fsm.Index
		logBytes        int64
		wantRest        time.Duration
	}{
		"clients write":      {1, threshold, (pieces - 1) * snapshotRest * work},
		"nobody writes":      {0, threshold, 0},
		"the log is overdue": {1, 2 * threshold, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log compactor
			log.threshold.Store(threshold)
			log.longestReplay.Store(int64(leastReplay))
			log.bytes.Store(c.logBytes)
			var applied fsm.Index
			started := time.Now()
			snapshot := yielding{ctx: t.Context(), compactor: &log, applied: func() fsm.Index { return applied }, resumed: started, Writer: writerFunc(func() {
				time.Sleep(work)
				applied += c.entriesPerPiece
			})}
			for range pieces {
				if _, err := snapshot.Write(nil); err != nil {
					t.Fatal(err)
				}
			}
			if rest := time.Since(started) - pieces*work; rest != c.wantRest {
				t.Errorf("when %s it rests for %v, want %v", name, rest, c.wantRest)
			}
		})
	}
}
