package storage

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/storage/trickle"
	"github.com/latchkey-kv/latchkey/cluster/storage/wal"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// currentTermKey is where hashicorp/raft keeps the term in a stable store.
const currentTermKey = "CurrentTerm"

// access is what may be done to the stores.
type access bool

const (
	readOnly  access = false
	readWrite access = true
)

// Stores is what Raft keeps in a directory.
type Stores struct {
	Log       *Log
	Stable    *Stable
	Snapshots *Snapshots

	files     []io.Closer
	discarder trickle.Discarder
}

// Found creates the log, with the members as its first entry if there are any, and
// then records the identity. A crash in between leaves the directory blank.
func (d *Dir) Found(id identity.Identity, members raft.Configuration, fatal func(error)) error {
	err := errors.Join(d.disk.RemoveAll(d.file(boltFile)), d.disk.RemoveAll(d.file(walDir)))
	if err == nil && d.logStore == WAL {
		err = wal.Create(d.walFolder(nil))
	}
	if err != nil {
		return err
	}
	s, err := d.open(readWrite, hclog.NewNullLogger(), fatal)
	if err != nil {
		return err
	}
	if len(members.Servers) > 0 {
		config := raft.DefaultConfig()
		config.LocalID = raft.ServerID(id.Node)
		err = raft.BootstrapCluster(config, s.Log, s.Stable, s.Snapshots, nil, members)
	}
	if err := errors.Join(err, s.Close(), d.disk.SyncDir(d.path)); err != nil {
		return err
	}
	return d.SaveIdentity(id)
}

// Stores opens and checks the stores of a directory that has been founded. From
// then on they report damage and failed writes to fatal, which must not return.
func (d *Dir) Stores(logger hclog.Logger, fatal func(error)) (*Stores, error) {
	if err := d.checkBolt(); err != nil {
		return nil, err
	}
	// The last run may have written more than it synced. This run would read that from the cache, and
	// tell the leader that it is stored, so it is made durable first. Package wal does the same for its files.
	if err := rewriteMeta(d.disk, d.file(boltFile)); err != nil {
		return nil, err
	}
	s, err := d.open(readWrite, logger, fatal)
	if err != nil {
		return nil, err
	}
	found, err := s.check(d.Identity.Joined > 0)
	if err == nil {
		err = errors.Join(d.disk.SyncDir(s.Snapshots.dir), d.disk.SyncDir(d.path))
	}
	if err == nil {
		err = s.tidy(found)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (d *Dir) checkBolt() error {
	path := d.file(boltFile)
	if size, err := d.disk.Size(path); err != nil || size == 0 {
		return &DamageError{path, errors.New("it is missing or empty")}
	}
	return nil
}

// Close closes the stores.
func (s *Stores) Close() (err error) {
	for _, file := range s.files {
		err = errors.Join(err, file.Close())
	}
	s.discarder.Close()
	return err
}

func (d *Dir) open(mode access, logger hclog.Logger, fatal func(error)) (*Stores, error) {
	s := new(Stores)
	s.Snapshots = &Snapshots{fs: d.disk, dir: d.file(snapshotsDir), discard: s.discarder.Discard, logger: logger, fatal: fatal}
	if mode == readWrite {
		if err := s.Snapshots.prepare(); err != nil {
			return nil, err
		}
	}
	boltGuard := guard{d.file(boltFile), fatal, &writer{opened: time.Now(), makeRoom: s.Snapshots.evict}}
	bolt, err := d.disk.OpenBolt(boltGuard.path, mode == readOnly)
	if err != nil {
		return nil, openError(boltGuard.path, err)
	}
	s.Stable, s.files = &Stable{store: bolt, guard: boltGuard}, []io.Closer{bolt}
	if d.logStore != WAL {
		entries, ok := bolt.(raft.LogStore)
		if !ok {
			return nil, errors.Join(errors.New("this disk cannot keep a log in bolt"), s.Close())
		}
		s.Log = &Log{store: sealedLog{entries}, guard: boltGuard, deleteChunk: deleteChunk}
		return s, nil
	}
	folder, openWAL := d.walFolder(s.discarder.Discard), wal.Open
	if mode == readOnly {
		openWAL = wal.OpenForReading
	}
	segments, err := openWAL(folder)
	if err != nil {
		return nil, errors.Join(openError(folder.Path, err), s.Close())
	}
	s.Log = &Log{store: segments, guard: guard{folder.Path, fatal, boltGuard.writer}, deleteChunk: math.MaxUint64}
	s.files = append(s.files, segments)
	return s, nil
}

func (d *Dir) walFolder(discard func(vfs.File)) wal.Folder {
	return wal.Folder{FS: d.disk, Path: d.file(walDir), FirstSegmentBytes: d.disk.FirstSegmentBytes(), Discard: discard}
}

// findings is what a check learns of stores that are not damaged.
type findings struct {
	last Position
	// leftovers are the folders of snapshots that are partial, or have been replaced.
	leftovers []string
	// isSuperseded means that the node stopped between installing a snapshot and
	// erasing its old log.
	isSuperseded bool
}

// check makes sure that the snapshot and the log add up to a whole history.
func (s *Stores) check(mayBeEmpty bool) (findings, error) {
	leftovers, err := s.Snapshots.load()
	if err != nil {
		return findings{}, err
	}
	snapshot := s.Snapshots.Latest()
	first, _ := s.Log.FirstIndex()
	last, _ := s.Log.LastIndex()
	if first > snapshot.Index+1 || (max(last, snapshot.Index) == 0 && !mayBeEmpty) {
		return findings{}, &DamageError{s.Snapshots.dir, fmt.Errorf("it or %s has lost entries: the snapshot ends at %d, and the log starts at %d",
			s.Log.guard.path, snapshot.Index, first)}
	}
	var entry raft.Log
	superseded := last > 0 && last < snapshot.Index
	for index := max(first, 1); index <= last; index++ {
		if err := s.Log.GetHead(index, &entry); err != nil { // what this leaves out was checked when the log was opened
			return findings{}, &DamageError{s.Log.guard.path, fmt.Errorf("entry %d: %w", index, err)}
		}
		superseded = superseded || (index == snapshot.Index && entry.Term != snapshot.Term)
	}
	if term, _ := s.Stable.GetUint64([]byte(currentTermKey)); term < max(entry.Term, snapshot.Term) {
		return findings{}, &DamageError{s.Stable.guard.path, errors.New("the current term is lost")}
	}
	found := findings{last: Position{snapshot.Term, snapshot.Index}, leftovers: leftovers, isSuperseded: superseded}
	if last > 0 && !superseded {
		found.last = Position{entry.Term, entry.Index}
	}
	return found, nil
}

// tidy finishes what the last run left undone.
func (s *Stores) tidy(found findings) error {
	for _, folder := range found.leftovers {
		if err := s.Snapshots.fs.RemoveAll(folder); err != nil {
			return err
		}
	}
	if !found.isSuperseded {
		return nil
	}
	first, _ := s.Log.FirstIndex()
	last, _ := s.Log.LastIndex()
	return s.Log.DeleteRange(first, last)
}
