package fsm

import (
	"io"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// WriteBackup writes the snapshot to w as a backup of the cluster with an id, taken
// at a time.
func (s *Snapshot) WriteBackup(w io.Writer, cluster string, now logical.Time) error {
	at := &logical.Instant{Now: max(now, s.Progress.Time), Committed: s.Progress.Time, Offset: s.Progress.Clock.Offset}
	return s.state.WriteBackup(w, backup.Header{Cluster: cluster, Index: uint64(s.Progress.Index)}, at)
}
