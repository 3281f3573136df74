package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/storage/trickle"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

const (
	// partialSuffix ends the name of a snapshot's folder until all of it is synced.
	partialSuffix = ".tmp"
	// roomCheckBytes is how much of a snapshot is written between two looks at the free space.
	roomCheckBytes = limits.MiB
)

var errEvicted = fmt.Errorf("%w: the log needed the snapshot's room", syscall.ENOSPC)

// Create implements raft.SnapshotStore. Raft syncs a snapshot's files and the name
// of their folder, but not the folder, so a power cut could leave it empty.
func (s *Snapshots) Create(
	version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	files, err := s.FileSnapshotStore.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, errors.Join(s.failed(err), removePartial(s.dir))
	}
	partial := files.ID() + partialSuffix
	var content *os.File
	if err = s.fs.SyncDir(filepath.Join(s.dir, partial)); err == nil {
		content, err = os.OpenFile(s.Path(partial), os.O_WRONLY, 0)
	}
	if err != nil {
		return nil, errors.Join(s.failed(err), files.Cancel(), removePartial(s.dir))
	}
	created := &sink{SnapshotSink: files, store: s, pacer: trickle.Pacer{File: content}}
	s.writing.Store(created)
	return created, nil
}

// RemovePartialSnapshots frees the space of any that the last run was writing. It may be
// called only before Stores, which does the same and reports what fails.
func (d *Dir) RemovePartialSnapshots() { _ = removePartial(d.file(snapshotsDir)) }

// removePartial removes what failed snapshots have left. Only one is written at a time.
func removePartial(dir string) error {
	folders, err := os.ReadDir(dir)
	for _, folder := range folders {
		if isSnapshot(folder.Name()) && filepath.Ext(folder.Name()) == partialSuffix {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, folder.Name())))
		}
	}
	return err
}

// evict fails the snapshot that is being written, if any, and returns once its space is free.
func (s *Snapshots) evict() {
	if current := s.writing.Load(); current != nil {
		current.mu.Lock()
		defer current.mu.Unlock()
		if current.stopped == nil {
			current.stop(s.failed(errEvicted))
		}
	}
}

// sink is a snapshot that is being written. If it fails it gives its space back, which
// Raft's own does not: after a failed write, that neither closes nor removes its file.
type sink struct {
	raft.SnapshotSink
	store *Snapshots

	mu      sync.Mutex
	pacer   trickle.Pacer
	written int64
	// stopped says why nothing more can be written.
	stopped error
}

func (s *sink) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped != nil {
		return 0, s.stopped
	}
	n, err := s.write(p)
	if err != nil {
		s.stop(s.store.failed(err))
	}
	return n, err
}

func (s *sink) write(p []byte) (int, error) {
	if size := s.written + int64(len(p)); size/roomCheckBytes > s.written/roomCheckBytes {
		if err := s.store.checkRoom(size, s.written); err != nil {
			return 0, err
		}
	}
	n, err := s.SnapshotSink.Write(p)
	s.written += int64(n)
	if err != nil {
		return n, err
	}
	return n, s.pacer.Wrote(n)
}

// stop empties the file, which frees its space even while Raft has it open.
func (s *sink) stop(cause error) {
	if s.stopped == nil {
		s.stopped = cause
		_ = s.pacer.File.Truncate(0) // it is removed next in any case
		s.pacer.File.Close()
	}
}

func (s *sink) Cancel() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cancel()
}

func (s *sink) cancel() error {
	s.stop(fs.ErrClosed)
	return errors.Join(s.SnapshotSink.Cancel(), removePartial(s.store.dir))
}

// Close stops the node if it fails when the snapshot is already in place: that one
// would be taken for the latest, though it is neither safe nor known to Raft.
func (s *sink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped != nil {
		return errors.Join(s.stopped, s.cancel())
	}
	if old, err := os.OpenFile(s.store.Path(s.store.Latest().ID), os.O_WRONLY, 0); err == nil {
		defer s.store.discard(old) // Raft is about to remove it
	}
	err := s.SnapshotSink.Close()
	folder := filepath.Join(s.store.dir, s.ID())
	if _, missing := os.Stat(folder); err != nil && missing != nil {
		return errors.Join(s.store.failed(err), s.cancel())
	}
	s.stopped = fs.ErrClosed
	s.pacer.File.Close()
	if failedOperation(err) == "sync" {
		// Its name may never reach the disk, whatever a later sync says. The old
		// snapshot is still there, and the next run is to go by that.
		err = errors.Join(err, os.Rename(folder, folder+partialSuffix))
	}
	if err != nil {
		s.store.fatal(fmt.Errorf("cannot write to %s: %w", s.store.dir, err))
	}
	return err
}
