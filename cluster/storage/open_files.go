package storage

import "github.com/latchkey-kv/latchkey/cluster/storage/wal"

// OpenFiles returns how many files the log keeps open.
func (l *Log) OpenFiles() int {
	if segmented, ok := l.store.(*wal.Store); ok {
		return segmented.Segments()
	}
	return 1
}
