package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// deleteChunk is how many old entries one transaction deletes. Appends wait for
// each transaction, and get their turn between two.
const deleteChunk = 512

// Log is Raft's log. To the store beneath it adds a checksum on every entry and
// a cache of the latest ones.
type Log struct {
	store raft.LogStore
	disk  *disk
	cache logCache
	ghost atomic.Pointer[ghostTail]
}

// ghostTail works round hashicorp/raft erasing the log after it installs a
// snapshot, but going on believing in its old last index. If that is past the
// snapshot, it can match no later append, and asks for the snapshot for ever. So
// until the next append, those entries read as conflicting ones, and it
// truncates them in the usual way.
type ghostTail struct {
	snapshotIndex, snapshotTerm, lastIndex uint64
}

func newLog(store raft.LogStore, disk *disk) *Log { return &Log{store: store, disk: disk} }

// Overdue returns how much longer than it should the write under way has taken.
func (l *Log) Overdue() time.Duration { return l.disk.overdue() }

// IsMonotonic makes Raft erase the log when it installs a snapshot, so that
// there is never a gap in it.
func (l *Log) IsMonotonic() bool { return true }

// Superseded is to be called when a snapshot that the log does not lead up to
// has been installed, just before Raft erases the log.
func (l *Log) Superseded(snapshotIndex, snapshotTerm uint64) {
	if last, _ := l.LastIndex(); last > snapshotIndex {
		l.ghost.Store(&ghostTail{snapshotIndex, snapshotTerm, last})
	}
}

// FirstIndex implements raft.LogStore.
func (l *Log) FirstIndex() (uint64, error) { return l.index(l.store.FirstIndex), nil }

// LastIndex implements raft.LogStore.
func (l *Log) LastIndex() (uint64, error) { return l.index(l.store.LastIndex), nil }

func (l *Log) index(get func() (uint64, error)) (index uint64) {
	l.disk.read(func() (err error) {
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
	*entry = raft.Log{} // the decoder would write into the slices of the old one
	l.disk.read(func() error {
		err := l.store.GetLog(index, entry)
		if errors.Is(err, raft.ErrLogNotFound) {
			missing = err
			return nil
		}
		if err == nil && (entry.Index != index || !bytes.Equal(entry.Extensions, seal(entry))) {
			err = wire.ErrChecksum
		}
		if err != nil {
			return fmt.Errorf("entry %d: %w", index, err)
		}
		return nil
	})
	entry.Extensions = nil
	if g := l.ghost.Load(); missing != nil && g != nil && g.snapshotIndex <= index && index <= g.lastIndex {
		*entry = raft.Log{Index: index, Type: raft.LogNoop}
		if index == g.snapshotIndex {
			entry.Term = g.snapshotTerm
		}
		return nil
	}
	return missing
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs returns once the entries are synced.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	sealed, size := make([]*raft.Log, len(entries)), 0
	for i, e := range entries {
		sealed[i] = &raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: e.Data, Extensions: seal(e)}
		size += len(e.Data)
	}
	l.disk.write(size, func() error { return l.store.StoreLogs(sealed) })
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
		if to < last {
			end = min(to, from+deleteChunk-1)
		}
		l.disk.write(0, func() error { return l.store.DeleteRange(from, end) })
		from = end + 1
	}
	return nil
}

// seal returns the checksum that is stored as an entry's Extensions.
func seal(entry *raft.Log) []byte {
	header := make([]byte, 0, 17)
	header = binary.LittleEndian.AppendUint64(header, entry.Index)
	header = binary.LittleEndian.AppendUint64(header, entry.Term)
	header = append(header, byte(entry.Type))
	return binary.LittleEndian.AppendUint32(header[:0], wire.Checksum(wire.Checksum(0, header), entry.Data))
}
