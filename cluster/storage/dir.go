// Package storage is a node's data directory:
//
//	identity.json  the directory's format version, and its node and cluster
//	raft.db        the log, the term and the vote, in raft-boltdb
//	snapshots/     the latest snapshot
//	lock           held by the process that has the directory open
//
// All of it is checksummed, and nothing damaged is ever handed on. A node that
// finds damage, or cannot write, stops: Raft survives a node that is gone, but
// not one that forgets.
package storage

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Version is the format of the data directories that this release writes.
const Version = 1

const (
	identityFile = "identity.json"
	logFile      = "raft.db"
	snapshotsDir = "snapshots"
	lockFile     = "lock"
)

// Dir is an open data directory.
type Dir struct {
	// Identity is what the directory has on record.
	Identity identity.Identity

	path string
	lock *os.File
}

// identityRecord is the content of identityFile.
type identityRecord struct {
	Version  uint64            `json:"version"`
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

// anyNode opens a directory whichever node it belongs to.
const anyNode = ""

// Open locks the directory of a node, and creates it if need be.
func Open(path, node string) (_ *Dir, err error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	d := &Dir{path: path}
	if d.lock, err = os.OpenFile(d.file(lockFile), os.O_CREATE|os.O_RDWR, 0o600); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			d.Close()
		}
	}()
	if err := syscall.Flock(int(d.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, fmt.Errorf("the data directory %s is in use by another node: %w", path, err)
	}
	if err := d.loadIdentity(node); err != nil {
		return nil, err
	}
	if d.Identity.Node != node && node != anyNode {
		return nil, fmt.Errorf("the data directory %s belongs to node %q, not %q: check --id and --dir", path, d.Identity.Node, node)
	}
	return d, nil
}

// Close releases the directory.
func (d *Dir) Close() { _ = d.lock.Close() }

func (d *Dir) file(name string) string { return filepath.Join(d.path, name) }

func (d *Dir) loadIdentity(node string) error {
	path := d.file(identityFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return d.createIdentity(node)
	} else if err != nil {
		return err
	}
	var record identityRecord
	err = json.Unmarshal(content, &record)
	switch {
	case record.Version > Version:
		return &fsm.VersionError{What: "data directory " + d.path, Found: record.Version, Known: Version}
	case err != nil:
		return &DamageError{path, err}
	case record.Checksum != checksumOf(record.Identity):
		return &DamageError{path, wire.ErrChecksum}
	}
	d.Identity = record.Identity
	return nil
}

func (d *Dir) createIdentity(node string) error {
	for _, name := range []string{logFile, snapshotsDir} {
		if _, err := os.Stat(d.file(name)); err == nil {
			return &DamageError{d.file(identityFile), fmt.Errorf("it is missing, though %s is there", name)}
		}
	}
	if err := d.saveIdentity(identity.New(node)); err != nil {
		return err
	}
	return syncPath(filepath.Join(d.path, "..")) // the directory itself may be new
}

// saveIdentity replaces the identity on record, all or nothing.
func (d *Dir) saveIdentity(id identity.Identity) error {
	content, _ := json.MarshalIndent(identityRecord{Version, id, checksumOf(id)}, "", "  ") // plain data
	path := d.file(identityFile)
	if err := os.WriteFile(path+".new", append(content, '\n'), 0o600); err != nil {
		return err
	}
	if err := syncPath(path + ".new"); err != nil {
		return err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return err
	}
	d.Identity = id
	return syncPath(d.path)
}

func checksumOf(id identity.Identity) uint32 {
	content, _ := json.Marshal(id) // plain data
	return wire.Checksum(0, content)
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
