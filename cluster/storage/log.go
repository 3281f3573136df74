package storage

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// LogStore is a way to keep the log. A directory has one for life.
type LogStore string

// The log stores.
const (
	// WAL is package wal, with one sync for each append.
	WAL LogStore = "wal"
	// Bolt is raft-boltdb, with two.
	Bolt LogStore = "bolt"
)

// Log is Raft's log. To the store beneath, it adds a cache of the latest entries.
type Log struct {
	store raft.LogStore
	guard guard
	// deleteChunk is the most old entries to delete in one write.
	deleteChunk uint64
	cache       logCache
	ghost       atomic.Pointer[ghostTail]
}

// ghostTail works round hashicorp/raft erasing the log after it installs a
// snapshot, but going on believing in its old last index. If that is past the
// snapshot, it can match no later append, and asks for the snapshot for ever. So
// until the next append, those entries read as conflicting ones, and it
// truncates them in the usual way.
type ghostTail struct {
	snapshotIndex, lastIndex uint64
}

// Overdue returns how much longer than it should the write under way has taken.
func (l *Log) Overdue() time.Duration { return l.guard.overdue() }

// IsMonotonic makes Raft erase the log when it installs a snapshot, so that
// there is never a gap in it.
func (l *Log) IsMonotonic() bool { return true }

// Superseded is to be called when a snapshot that the log does not lead up to
// has been installed, just before Raft erases the log.
func (l *Log) Superseded(snapshotIndex uint64) {
	if last, _ := l.LastIndex(); last > snapshotIndex {
		l.ghost.Store(&ghostTail{snapshotIndex, last})
	}
}

// FirstIndex implements raft.LogStore.
func (l *Log) FirstIndex() (uint64, error) { return l.index(l.store.FirstIndex), nil }

// LastIndex implements raft.LogStore.
func (l *Log) LastIndex() (uint64, error) { return l.index(l.store.LastIndex), nil }

func (l *Log) index(get func() (uint64, error)) (index uint64) {
	l.guard.read(func() (err error) {
		index, err = get()
		return err
	})
	return index
}

// GetLog implements raft.LogStore.
func (l *Log) GetLog(index uint64, entry *raft.Log) (missing error) {
	if l.cache.get(index, entry) {
		return nil
	}
	l.guard.read(func() error {
		err := l.store.GetLog(index, entry)
		if errors.Is(err, raft.ErrLogNotFound) {
			missing, err = err, nil
		}
		return err
	})
	if g := l.ghost.Load(); missing != nil && g != nil && g.snapshotIndex < index && index <= g.lastIndex {
		*entry = raft.Log{Index: index, Type: raft.LogNoop}
		return nil
	}
	return missing
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs returns once the entries are synced.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	size := 0
	for _, entry := range entries {
		size += len(entry.Data)
	}
	l.guard.write(size, func() error { return l.store.StoreLogs(entries) })
	l.cache.add(entries)
	l.ghost.Store(nil)
	return nil
}

// DeleteRange deletes the oldest entries, or the newest.
func (l *Log) DeleteRange(from, to uint64) error {
	l.cache.forgetThrough(to)
	last, _ := l.LastIndex()
	for from <= to {
		end := to // a crash must not leave the newest entries in part
		if to < last && to-from >= l.deleteChunk {
			end = from + l.deleteChunk - 1
		}
		l.guard.write(0, func() error { return l.store.DeleteRange(from, end) })
		from = end + 1
	}
	return nil
}
