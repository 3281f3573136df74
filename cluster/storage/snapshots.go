package storage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/storage/trickle"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// Snapshots is Raft's file snapshot store, made to stop at damage. Left to
// itself it skips what it cannot read, and the node would start from less than
// it once had.
type Snapshots struct {
	*raft.FileSnapshotStore
	fs    vfs.FS
	dir   string
	fatal func(error)
	// readers counts the snapshots that are open.
	readers atomic.Int32
	// writing is the latest snapshot to have been begun.
	writing  atomic.Pointer[sink]
	failures atomic.Int64
}

func openSnapshots(fs vfs.FS, base string, logger hclog.Logger, fatal func(error)) (*Snapshots, error) {
	// An older snapshot is of no use: the log that follows it is gone.
	const retain = 1
	files, err := raft.NewFileSnapshotStoreWithLogger(base, retain, logger)
	return &Snapshots{FileSnapshotStore: files, fs: fs, dir: filepath.Join(base, snapshotsDir), fatal: fatal}, err
}

// Failures counts the snapshots that the disk has refused, or has had no room for.
func (s *Snapshots) Failures() int64 { return s.failures.Load() }

// failed counts a snapshot as failed, and passes on why.
func (s *Snapshots) failed(cause error) error {
	s.failures.Add(1)
	return cause
}

// discard leaves a snapshot whole if it may still be on its way to a follower.
func (s *Snapshots) discard(old *os.File) {
	if s.readers.Load() == 0 && s.fs.SyncDir(s.dir) == nil {
		go trickle.Discard(old)
	} else {
		old.Close()
	}
}

// source is a snapshot that is being read.
type source struct {
	io.ReadCloser
	closed func()
}

func (s source) Close() error {
	defer s.closed()
	return s.ReadCloser.Close()
}

// Open implements raft.SnapshotStore.
func (s *Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	s.readers.Add(1)
	closed := sync.OnceFunc(func() { s.readers.Add(-1) })
	meta, content, err := s.FileSnapshotStore.Open(id)
	if err == nil {
		return meta, source{content, closed}, nil
	}
	if closed(); s.Latest().ID == id { // else a newer one has just replaced it
		s.fatal(&DamageError{s.Path(id), err})
	}
	return nil, nil, err
}

// Latest describes the latest snapshot. It is all zero if there is none.
func (s *Snapshots) Latest() raft.SnapshotMeta {
	if list, _ := s.List(); len(list) > 0 {
		return *list[0]
	}
	return raft.SnapshotMeta{}
}

// Path returns the file that holds a snapshot's content.
func (s *Snapshots) Path(id string) string { return filepath.Join(s.dir, id, "state.bin") }

// placeOf reads the name of a snapshot's folder.
func placeOf(name string) (last Position, ok bool) {
	_, err := fmt.Sscanf(name, "%d-%d-", &last.Term, &last.Index)
	return last, err == nil
}

func isSnapshot(name string) bool {
	_, ok := placeOf(name)
	return ok
}

// check returns the latest snapshot, and the folders that a crash has left beside it.
func (s *Snapshots) check() (latest raft.SnapshotMeta, leftovers []string, _ error) {
	latest = s.Latest()
	folders, err := os.ReadDir(s.dir)
	for _, folder := range folders {
		name, path := folder.Name(), filepath.Join(s.dir, folder.Name())
		switch last, ours := placeOf(name); {
		case !ours:
		case name == latest.ID && last == Position{latest.Term, latest.Index}:
		case strings.HasSuffix(name, partialSuffix) || s.isIntact(latest) && last.Index <= latest.Index:
			leftovers = append(leftovers, path)
		default:
			return latest, nil, &DamageError{filepath.Join(path, "meta.json"), errors.New("it does not describe the snapshot beside it")}
		}
	}
	return latest, leftovers, err
}

// isIntact reports whether a snapshot's description agrees with its folder's name.
func (s *Snapshots) isIntact(meta raft.SnapshotMeta) bool {
	_, err := os.Stat(s.Path(meta.ID))
	return err == nil && strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index))
}
