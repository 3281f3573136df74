package storage

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/storage/wal"
)

// LogStore is a way to keep the log. A directory keeps the one that it was created with.
type LogStore string

// The log stores.
const (
	// WAL is package wal, with one sync for each append.
	WAL LogStore = "wal"
	// Bolt is raft-boltdb, with two syncs for each append.
	Bolt LogStore = "bolt"
)

// Log is Raft's log. To the store beneath, it adds a cache of the latest entries.
type Log struct {
	store raft.LogStore
	guard guard
	// deleteChunk is the most old entries to delete in one write.
	deleteChunk uint64
	cache       logCache
}

// Overdue returns how much longer than it should the write under way has taken.
func (l *Log) Overdue() time.Duration { return l.guard.overdue() }

// OpenFiles returns how many files the log keeps open.
func (l *Log) OpenFiles() int {
	if segmented, ok := l.store.(*wal.Store); ok {
		return segmented.Segments()
	}
	return 1
}

// IsMonotonic makes Raft erase the log when it installs a snapshot, so that
// there is never a gap in it.
func (l *Log) IsMonotonic() bool { return true }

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
func (l *Log) GetLog(index uint64, entry *raft.Log) error { return l.get(l.store.GetLog, index, entry) }

// GetHead is GetLog, but it may leave out the entry's data, and then does not read or check that.
func (l *Log) GetHead(index uint64, entry *raft.Log) error {
	if segmented, ok := l.store.(*wal.Store); ok {
		return l.get(segmented.GetHead, index, entry)
	}
	return l.GetLog(index, entry)
}

func (l *Log) get(read func(uint64, *raft.Log) error, index uint64, entry *raft.Log) (missing error) {
	if l.cache.get(index, entry) {
		return nil
	}
	l.guard.read(func() error {
		err := read(index, entry)
		if errors.Is(err, raft.ErrLogNotFound) {
			missing, err = err, nil
		}
		return err
	})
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
	return nil
}

// DeleteRange deletes the oldest entries, or the newest.
func (l *Log) DeleteRange(from, to uint64) error {
	l.cache.forgetThrough(to)
	last, _ := l.LastIndex()
	for from <= to {
		end := to // the newest entries go in one write, or a crash could leave a gap
		if to < last && to-from >= l.deleteChunk {
			end = from + l.deleteChunk - 1
		}
		l.guard.write(0, func() error { return l.store.DeleteRange(from, end) })
		from = end + 1
	}
	return nil
}
