// Package storage is a node's data directory:
//
//	identity.json     the directory's format version and log store, and its node, cluster and level
//	generations.json  its own generations, and the latest that it has seen of its peers'
//	raft.db           the term and the vote, in raft-boltdb; the log too, if that is its store
//	wal/              the log's segments otherwise
//	snapshots/        the latest snapshot
//	lock              held by the process that has the directory open
//
// All of it is checksummed, and nothing damaged is ever handed on. A node that
// finds damage, or cannot write, stops: Raft survives a node that is gone, but
// not one that forgets.
//
// The files are reached only through a [Disk], so tests can crash at any write. No
// sync.Mutex is held while the disk is waited for.
package storage

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/storage/wal"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Version is the latest format of data directories. A directory keeps format 1, which
// has no level on record, until its cluster leaves level 1.
const Version = 2

const (
	identityFile = "identity.json"
	boltFile     = "raft.db"
	walDir       = "wal"
	snapshotsDir = "snapshots"
	lockFile     = "lock"
)

// Dir is an open data directory.
type Dir struct {
	// Identity is what the directory has on record.
	Identity identity.Identity

	logStore LogStore
	disk     Disk
	path     string
	lock     io.Closer
}

// identityRecord is the content of identityFile.
type identityRecord struct {
	Version  uint64            `json:"version"`
	LogStore LogStore          `json:"log_store"`
	Identity identity.Identity `json:"identity"`
	Checksum uint32            `json:"checksum"`
}

// DamageError reports a file that is not as it was written.
type DamageError struct {
	Path  string
	Cause error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged: %v. This node cannot run on it, and the others are not affected: %s",
		e.Path, e.Cause, identity.HowToRejoin)
}

func (e *DamageError) Unwrap() error { return e.Cause }

// damaged names the very file, where the cause knows it.
func damaged(path string, cause error) error {
	if segment := new(wal.DamageError); errors.As(cause, &segment) {
		path, cause = segment.Path, segment.Cause
	}
	return &DamageError{path, cause}
}

// anyNode opens a directory whichever node it belongs to.
const anyNode = ""

// Open locks the directory of a node, and creates it if need be. If logStore is
// empty, the directory keeps the log store that it has on record, and a new one gets WAL.
func Open(disk Disk, path, node string, logStore LogStore) (_ *Dir, err error) {
	if err := disk.MkdirAll(path); err != nil {
		return nil, err
	}
	d := &Dir{disk: disk, path: path, logStore: cmp.Or(logStore, WAL)}
	d.lock, err = disk.Lock(d.file(lockFile))
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("the data directory %s is in use by another node: %w", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot lock the data directory %s: %w", path, err)
	}
	defer func() {
		if err != nil {
			d.Close()
		}
	}()
	if err := d.loadIdentity(node); err != nil {
		return nil, err
	}
	if d.Identity.Node != node && node != anyNode {
		return nil, fmt.Errorf("the data directory %s belongs to node %q, not %q: check --id and --dir", path, d.Identity.Node, node)
	}
	if logStore != "" && logStore != d.logStore {
		return nil, fmt.Errorf("the data directory %s keeps its log in %s, not %s: leave out --log-store, or replace the node with a blank one",
			path, d.logStore, logStore)
	}
	return d, nil
}

// Close releases the directory.
func (d *Dir) Close() { _ = d.lock.Close() }

// Space measures the file system that holds the directory.
func (d *Dir) Space() (vfs.Space, error) { return d.disk.Space(d.path) }

func (d *Dir) file(name string) string { return filepath.Join(d.path, name) }

func (d *Dir) loadIdentity(node string) error {
	path := d.file(identityFile)
	content, err := vfs.ReadFile(d.disk, path)
	if errors.Is(err, fs.ErrNotExist) {
		return d.createIdentity(node)
	} else if err != nil {
		return err
	}
	var record identityRecord
	err = json.Unmarshal(content, &record)
	switch {
	case record.Version > Version:
		return wire.TooNew("the data directory "+d.path, record.Version, Version)
	case err != nil:
		return &DamageError{path, err}
	case record.Checksum != record.checksum():
		return &DamageError{path, wire.ErrChecksum}
	}
	d.Identity, d.logStore = record.Identity, record.LogStore
	// The last run may have died before it synced the file's name, and this one will tell its peers who it is.
	return d.disk.SyncDir(d.path)
}

func (d *Dir) createIdentity(node string) error {
	for _, name := range []string{boltFile, walDir, snapshotsDir} {
		if vfs.Exists(d.disk, d.file(name)) {
			return &DamageError{d.file(identityFile), fmt.Errorf("it is missing, though %s is there", name)}
		}
	}
	// The directory itself may be new. It is made durable first, as no later start would do that.
	if err := d.disk.SyncDir(filepath.Join(d.path, "..")); err != nil {
		return err
	}
	return d.SaveIdentity(identity.New(node))
}

// SaveIdentity replaces the identity on record, all or nothing.
func (d *Dir) SaveIdentity(id identity.Identity) error {
	record := identityRecord{Version: 1, LogStore: d.logStore, Identity: id}
	if id.Level().Has(level.LevelOnRecord) {
		record.Version = Version
	}
	record.Checksum = record.checksum()
	content, _ := json.MarshalIndent(record, "", "  ") // plain data
	if err := d.replace(identityFile, content); err != nil {
		return err
	}
	d.Identity = id
	return nil
}

// replace writes a small file, all or nothing.
func (d *Dir) replace(name string, content []byte) error {
	path := d.file(name)
	if err := vfs.WriteFile(d.disk, path+".new", append(content, '\n')); err != nil {
		return err
	}
	if err := d.disk.Rename(path+".new", path); err != nil {
		return err
	}
	return d.disk.SyncDir(d.path)
}

func (r identityRecord) checksum() uint32 {
	r.Checksum = 0
	content, _ := json.Marshal(r) // plain data
	return wire.Checksum(0, content)
}
