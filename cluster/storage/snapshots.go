package storage

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Snapshots is a raft.SnapshotStore that keeps only the latest snapshot, since the log that
// follows an older one is gone. It stops the node at damage. raft.FileSnapshotStore would
// skip what it cannot read, and the node would start from less than it once had.
type Snapshots struct {
	fs      vfs.FS
	dir     string
	discard func(vfs.File)
	logger  hclog.Logger
	fatal   func(error)

	// changing is held to name a new snapshot, and to put a finished one in place.
	changing sched.Gate
	// lastMillis is the time in the newest name. It only rises, so no two names are the same.
	lastMillis int64
	latest     atomic.Pointer[raft.SnapshotMeta]
	// writing is the last snapshot to have been begun.
	writing atomic.Pointer[sink]
	// readers counts the snapshots that are open.
	readers  atomic.Int32
	failures atomic.Int64
	// saved counts those that this run has completed, and hasFailed is set from a failure to the next of those.
	saved     atomic.Int64
	hasFailed atomic.Bool
}

// SnapshotStats is how a node's snapshots have gone.
type SnapshotStats struct {
	// LatestAt is when the latest was begun. It is zero if there is none.
	LatestAt time.Time
	// Saved counts those that this run has completed.
	Saved                 int64
	IsWriting, LastFailed bool
}

// Stats waits for no disk.
func (s *Snapshots) Stats() SnapshotStats {
	stats := SnapshotStats{Saved: s.saved.Load(), LastFailed: s.hasFailed.Load()}
	if latest, ok := parseFolder(s.Latest().ID); ok {
		stats.LatestAt = time.UnixMilli(latest.millis)
	}
	if current := s.writing.Load(); current != nil {
		stats.IsWriting = !current.hasEnded.Load()
	}
	return stats
}

// Failures counts the snapshots that the disk has refused, or has had no room for.
func (s *Snapshots) Failures() int64 { return s.failures.Load() }

// failed counts a snapshot as failed, and returns the cause.
func (s *Snapshots) failed(cause error) error {
	s.failures.Add(1)
	s.hasFailed.Store(true)
	return cause
}

// Latest describes the latest snapshot. It is all zero if there is none.
func (s *Snapshots) Latest() raft.SnapshotMeta {
	if latest := s.latest.Load(); latest != nil {
		return *latest
	}
	return raft.SnapshotMeta{}
}

// List implements raft.SnapshotStore.
func (s *Snapshots) List() ([]*raft.SnapshotMeta, error) {
	if latest := s.Latest(); latest.ID != "" {
		return []*raft.SnapshotMeta{&latest}, nil
	}
	return nil, nil
}

// Path returns the file that holds a snapshot's content.
func (s *Snapshots) Path(id string) string { return filepath.Join(s.dir, id, contentFile) }

// Open implements raft.SnapshotStore. It checks all of the snapshot before it hands on any.
func (s *Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	s.readers.Add(1)
	release := sync.OnceFunc(func() { s.readers.Add(-1) })
	meta, file, err := s.openChecked(id)
	if err == nil {
		return &meta.SnapshotMeta, source{bufio.NewReader(io.NewSectionReader(file, 0, meta.Size)), file, release}, nil
	}
	release()
	if s.Latest().ID == id { // else a newer one has just replaced it
		s.fatal(&DamageError{s.Path(id), err})
	}
	return nil, nil, err
}

func (s *Snapshots) openChecked(id string) (snapshotMeta, vfs.File, error) {
	meta, err := readMeta(s.fs, filepath.Join(s.dir, id))
	if err != nil {
		return meta, nil, err
	}
	file, err := s.fs.OpenFile(s.Path(id), os.O_RDONLY)
	if err != nil {
		return meta, nil, err
	}
	checksum := newChecksum()
	size, err := io.Copy(checksum, io.NewSectionReader(file, 0, meta.Size+1))
	if err == nil && (size != meta.Size || !bytes.Equal(checksum.Sum(nil), meta.CRC)) {
		err = wire.ErrChecksum
	}
	if err != nil {
		return meta, nil, errors.Join(err, file.Close())
	}
	return meta, file, nil
}

// source is a snapshot that is being read.
type source struct {
	io.Reader
	file    vfs.File
	release func()
}

func (s source) Close() error {
	defer s.release()
	return s.file.Close()
}

// isLater orders snapshots by their last entries, and then by the times in their names.
func isLater(a, b raft.SnapshotMeta) bool {
	return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Index, b.Index), cmp.Compare(a.ID, b.ID)) > 0
}

// load finds the latest snapshot, and returns the folders that a crash has left beside it.
func (s *Snapshots) load() (leftovers []string, _ error) {
	folders, err := listSnapshots(s.fs, s.dir)
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		if meta, err := readMeta(s.fs, folder.path); err == nil && folder.isDescribedBy(meta) && isLater(meta.SnapshotMeta, s.Latest()) {
			s.latest.Store(&meta.SnapshotMeta)
			s.lastMillis = folder.millis
		}
	}
	latest := s.Latest()
	for _, folder := range folders {
		switch {
		case filepath.Base(folder.path) == latest.ID:
		case folder.isPartial() || folder.last.Index <= latest.Index && vfs.Exists(s.fs, s.Path(latest.ID)):
			leftovers = append(leftovers, folder.path)
		default:
			return nil, &DamageError{filepath.Join(folder.path, metaFile), errors.New("it does not describe the snapshot beside it")}
		}
	}
	return leftovers, nil
}

// prepare creates the folder of snapshots if need be. It fails if no file can be made
// there, which would otherwise show only at the first snapshot.
func (s *Snapshots) prepare() error {
	if err := s.fs.MkdirAll(s.dir); err != nil {
		return err
	}
	probe := filepath.Join(s.dir, "permTest")
	file, err := s.fs.OpenFile(probe, os.O_CREATE|os.O_RDWR)
	if err != nil {
		return err
	}
	return errors.Join(file.Close(), s.fs.RemoveAll(probe))
}

// publish gives a complete snapshot its name, and removes the one that it replaces. Once the
// snapshot has its name, a failure stops the node: the snapshot would be taken for the latest,
// though it is neither durable nor known to Raft.
func (s *Snapshots) publish(meta raft.SnapshotMeta) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	folder := filepath.Join(s.dir, meta.ID)
	if err := s.fs.Rename(folder+partialSuffix, folder); err != nil {
		return err
	}
	err := s.fs.SyncDir(s.dir)
	if err == nil {
		err = s.keepLater(meta)
	} else {
		// The name may never reach the disk, whatever a later sync says. The old
		// snapshot is still there, and the next run must start from that.
		err = errors.Join(err, s.fs.Rename(folder, folder+partialSuffix))
	}
	if err != nil {
		s.fatal(fmt.Errorf("cannot write to %s: %w", s.dir, err))
	}
	return err
}

// keepLater removes the earlier of a new snapshot and the latest one.
func (s *Snapshots) keepLater(meta raft.SnapshotMeta) error {
	old := s.Latest()
	if !isLater(meta, old) {
		return s.remove(meta.ID)
	}
	s.latest.Store(&meta)
	s.saved.Add(1)
	s.hasFailed.Store(false)
	if old.ID == "" {
		return nil
	}
	return s.remove(old.ID)
}

// remove frees a snapshot's space piece by piece, unless it may still be on its way to a follower.
func (s *Snapshots) remove(id string) error {
	folder := filepath.Join(s.dir, id)
	s.logger.Info("reaping snapshot", "path", folder)
	content, err := s.fs.OpenFile(s.Path(id), os.O_RDWR)
	if err != nil {
		return s.fs.RemoveAll(folder)
	}
	err = s.fs.RemoveAll(folder)
	if err == nil && s.readers.Load() == 0 && s.fs.SyncDir(s.dir) == nil {
		s.discard(content)
	} else {
		content.Close()
	}
	return err
}

// RemovePartialSnapshots frees the space of any that the last run was writing. It may be
// called only before Stores, which does the same and reports what fails.
func (d *Dir) RemovePartialSnapshots() {
	folders, _ := listSnapshots(d.disk, d.file(snapshotsDir))
	for _, folder := range folders {
		if folder.isPartial() {
			_ = d.disk.RemoveAll(folder.path)
		}
	}
}
