package storage

import (
	"bufio"
	"errors"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/storage/trickle"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

const (
	// A snapshot leaves free a share of its own size, up to what two segments of the log take.
	// A fixed amount would forbid the small snapshot that lets a large log be deleted.
	reserveFraction = 4
	maxReserveBytes = 32 * limits.MiB
	// roomCheckBytes is how much of a snapshot is written between two checks of the free space.
	roomCheckBytes = limits.MiB
)

var errEvicted = fmt.Errorf("%w: the log needed the snapshot's room", syscall.ENOSPC)

// Admit fails a snapshot of a known size before any of it is written, if it would not fit.
func (s *Snapshots) Admit(size int64) error {
	if err := s.checkRoom(size, 0); err != nil {
		return s.failed(err)
	}
	return nil
}

// checkRoom returns an error if a snapshot of some size, of which a part is already
// written, would leave too little room for the log.
func (s *Snapshots) checkRoom(size, written int64) error {
	needed := size - written + min(size/reserveFraction, maxReserveBytes)
	if space, err := s.fs.Space(s.dir); err == nil && space.FreeBytes < needed { // else a write will fail
		return fmt.Errorf("%w: a snapshot of at least %d bytes does not fit in %s, which has %d free",
			syscall.ENOSPC, size, s.dir, space.FreeBytes+written)
	}
	return nil
}

// Create implements raft.SnapshotStore.
func (s *Snapshots) Create(
	version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	if version != metaVersion {
		return nil, s.failed(fmt.Errorf("unsupported snapshot version %d", version))
	}
	meta := raft.SnapshotMeta{
		Version: version, ID: s.newID(term, index), Index: index, Term: term,
		Peers: legacyPeers(members, transport), Configuration: members, ConfigurationIndex: membersIndex,
	}
	folder := filepath.Join(s.dir, meta.ID+partialSuffix)
	s.logger.Info("creating new snapshot", "path", folder)
	if err := s.fs.MkdirAll(folder); err != nil {
		return nil, s.failed(err)
	}
	file, err := s.fs.OpenFile(filepath.Join(folder, contentFile), os.O_CREATE|os.O_TRUNC|os.O_RDWR)
	if err != nil {
		return nil, errors.Join(s.failed(err), s.fs.RemoveAll(folder))
	}
	created := &sink{store: s, folder: folder, meta: meta, file: file, content: bufio.NewWriter(&trickle.Writer{File: file}), checksum: newChecksum()}
	s.writing.Store(created)
	return created, nil
}

func (s *Snapshots) newID(term, index uint64) string {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.lastMillis = max(s.lastMillis+1, time.Now().UnixMilli())
	return fmt.Sprintf(snapshotName, term, index, s.lastMillis)
}

// evict fails the snapshot that is being written, if any, and returns once its space is free.
func (s *Snapshots) evict() {
	if current := s.writing.Load(); current != nil {
		_ = current.step(func() error { return errEvicted })
	}
}

// sink is a snapshot that is being written. If it fails, it gives its space back at once.
type sink struct {
	store  *Snapshots
	folder string
	// hasEnded is set once the snapshot is in place, or has been given up.
	hasEnded atomic.Bool

	// stepping guards the rest, since the log may evict the snapshot at any time.
	stepping sched.Gate
	meta     raft.SnapshotMeta
	file     vfs.File
	content  *bufio.Writer
	checksum hash.Hash
	// stopped says why nothing more can be written.
	stopped error
}

func (s *sink) ID() string { return s.meta.ID }

// step runs a part of the work, unless the sink has stopped. A failure stops it.
func (s *sink) step(do func() error) error {
	s.stepping.Lock()
	defer s.stepping.Unlock()
	if s.stopped != nil {
		return s.stopped
	}
	if err := do(); err != nil {
		return errors.Join(err, s.abandon(s.store.failed(err)))
	}
	return nil
}

func (s *sink) abandon(cause error) error {
	s.stopped = cause
	s.hasEnded.Store(true)
	s.file.Close()
	return s.store.fs.RemoveAll(s.folder)
}

func (s *sink) Write(p []byte) (n int, _ error) {
	err := s.step(func() (err error) {
		if size := s.meta.Size + int64(len(p)); size/roomCheckBytes > s.meta.Size/roomCheckBytes {
			if err := s.store.checkRoom(size, s.meta.Size); err != nil {
				return err
			}
		}
		n, err = s.content.Write(p)
		s.checksum.Write(p[:n])
		s.meta.Size += int64(n)
		return err
	})
	return n, err
}

func (s *sink) Cancel() error {
	s.stepping.Lock()
	defer s.stepping.Unlock()
	if s.stopped != nil {
		return nil
	}
	return s.abandon(os.ErrClosed)
}

// Close returns once the snapshot is durable and in place.
func (s *sink) Close() error {
	return s.step(func() error {
		if err := s.sync(); err != nil {
			return err
		}
		s.stopped = os.ErrClosed
		defer s.hasEnded.Store(true)
		return s.store.publish(s.meta)
	})
}

// sync makes the two files durable, with their names.
func (s *sink) sync() error {
	if err := s.content.Flush(); err != nil {
		return err
	}
	if err := errors.Join(s.file.Sync(), s.file.Close()); err != nil {
		return err
	}
	if err := writeMeta(s.store.fs, s.folder, snapshotMeta{s.meta, s.checksum.Sum(nil)}); err != nil {
		return err
	}
	return s.store.fs.SyncDir(s.folder)
}
