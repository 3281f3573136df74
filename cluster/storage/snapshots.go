package storage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/storage/trickle"
)

// Snapshots is Raft's file snapshot store, made to stop at damage. Left to
// itself it skips what it cannot read, and the node would start from less than
// it once had.
type Snapshots struct {
	*raft.FileSnapshotStore
	dir   string
	fatal func(error)
	// readers counts the snapshots that are open.
	readers atomic.Int32
}

func openSnapshots(base string, logger hclog.Logger, fatal func(error)) (*Snapshots, error) {
	// An older snapshot is of no use: the log that follows it is gone.
	const retain = 1
	files, err := raft.NewFileSnapshotStoreWithLogger(base, retain, logger)
	return &Snapshots{FileSnapshotStore: files, dir: filepath.Join(base, snapshotsDir), fatal: fatal}, err
}

// Create implements raft.SnapshotStore. Raft syncs a snapshot's files and the name
// of their folder, but not the folder, so a power cut could leave it empty.
func (s *Snapshots) Create(
	version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	files, err := s.FileSnapshotStore.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	if err := syncPath(filepath.Join(s.dir, files.ID()+".tmp")); err != nil {
		return nil, errors.Join(err, files.Cancel())
	}
	content, err := os.Open(s.Path(files.ID() + ".tmp"))
	if err != nil {
		return nil, errors.Join(err, files.Cancel())
	}
	return &sink{SnapshotSink: files, store: s, pacer: trickle.Pacer{File: content}}, nil
}

// sink is a snapshot that is being written.
type sink struct {
	raft.SnapshotSink
	store *Snapshots
	pacer trickle.Pacer
}

func (s *sink) Write(p []byte) (int, error) {
	n, err := s.SnapshotSink.Write(p)
	if err == nil {
		err = s.pacer.Wrote(n)
	}
	return n, err
}

func (s *sink) Cancel() error {
	s.pacer.File.Close()
	return s.SnapshotSink.Cancel()
}

// Close stops the node if it fails when the snapshot is already in place: that one
// would be taken for the latest, though it is neither safe nor known to Raft.
func (s *sink) Close() error {
	s.pacer.File.Close()
	if old, err := os.OpenFile(s.store.Path(s.store.Latest().ID), os.O_WRONLY, 0); err == nil {
		defer s.store.discard(old) // Raft is about to remove it
	}
	err := s.SnapshotSink.Close()
	if err != nil && s.store.Latest().ID == s.ID() {
		s.store.fatal(fmt.Errorf("cannot write to %s: %w", s.store.dir, err))
	}
	return err
}

// discard leaves a snapshot whole if it may still be on its way to a follower.
func (s *Snapshots) discard(old *os.File) {
	if s.readers.Load() == 0 && syncPath(s.dir) == nil {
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

// check clears away what a crash has left, and returns the latest snapshot.
func (s *Snapshots) check() (raft.SnapshotMeta, error) {
	latest := s.Latest()
	folders, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return latest, err
	}
	for _, folder := range folders {
		name, path := folder.Name(), filepath.Join(s.dir, folder.Name())
		var term, index uint64
		if _, err := fmt.Sscanf(name, "%d-%d-", &term, &index); err != nil {
			continue // not ours
		}
		switch {
		case name == latest.ID && term == latest.Term && index == latest.Index:
		case strings.HasSuffix(name, ".tmp") || s.isIntact(latest) && index <= latest.Index:
			if err := os.RemoveAll(path); err != nil {
				return latest, err
			}
		default:
			return latest, &DamageError{filepath.Join(path, "meta.json"), errors.New("it does not describe the snapshot beside it")}
		}
	}
	return latest, nil
}

// isIntact reports whether a snapshot's description agrees with its folder's name.
func (s *Snapshots) isIntact(meta raft.SnapshotMeta) bool {
	_, err := os.Stat(s.Path(meta.ID))
	return err == nil && strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index))
}
