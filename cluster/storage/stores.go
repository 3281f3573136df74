package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/latchkey-kv/latchkey/cluster/identity"
)

// mapBytes is the address space that bolt maps from the start. Each time that it
// has to map more, appends wait for all reads to end.
const mapBytes = 1 << 30

// currentTermKey is where hashicorp/raft keeps the term in a stable store.
const currentTermKey = "CurrentTerm"

// Stores is what Raft keeps in a directory.
type Stores struct {
	Log       *Log
	Stable    raft.StableStore
	Snapshots *Snapshots

	bolt *raftboltdb.BoltStore
}

// Found creates the log, with the members as its first entry if there are any, and
// then records the identity. A crash in between leaves the directory blank.
func (d *Dir) Found(id identity.Identity, members raft.Configuration, fatal func(error)) error {
	if err := os.Remove(d.file(logFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s, err := d.open(hclog.NewNullLogger(), fatal)
	if err != nil {
		return err
	}
	if len(members.Servers) > 0 {
		config := raft.DefaultConfig()
		config.LocalID = raft.ServerID(id.Node)
		err = raft.BootstrapCluster(config, s.Log, s.Stable, s.Snapshots, nil, members)
	}
	if err := errors.Join(err, s.Close(), syncPath(d.path)); err != nil {
		return err
	}
	return d.saveIdentity(id)
}

// Stores opens and checks the stores of a directory that has been founded. From
// then on they report damage and failed writes to fatal, which must not return.
func (d *Dir) Stores(logger hclog.Logger, fatal func(error)) (*Stores, error) {
	path := d.file(logFile)
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil, &DamageError{path, errors.New("it is missing or empty")}
	}
	if err := walkPages(path); err != nil {
		return nil, err
	}
	s, err := d.open(logger, fatal)
	if err != nil {
		return nil, err
	}
	// A run that was killed may have written more than it synced. This one would
	// see it, and vouch for it to the leader.
	if err := errors.Join(syncPath(path), syncPath(s.Snapshots.dir), syncPath(d.path)); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if err := s.check(d.Identity.Joined > 0); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close closes the stores.
func (s *Stores) Close() error { return s.bolt.Close() }

func (d *Dir) open(logger hclog.Logger, fatal func(error)) (*Stores, error) {
	disk := &disk{path: d.file(logFile), fatal: fatal}
	s := &Stores{}
	err := disk.survive(func() (err error) {
		s.bolt, err = raftboltdb.New(raftboltdb.Options{
			Path: disk.path,
			BoltOptions: &bbolt.Options{
				NoFreelistSync:  true,
				FreelistType:    bbolt.FreelistMapType,
				InitialMmapSize: mapBytes,
			},
			MsgpackUseNewTimeFormat: true,
		})
		return err
	})
	if err != nil {
		return nil, openError(disk.path, err)
	}
	s.Log, s.Stable = newLog(s.bolt, disk), &stable{s.bolt, disk}
	if s.Snapshots, err = openSnapshots(d.path, logger, fatal); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// walkPages meets a damaged page where its panic can be caught. Opened for writing,
// bolt looks for its free pages in a goroutine of its own, where it cannot.
func walkPages(path string) error {
	return openError(path, new(disk).survive(func() error {
		db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
		if err != nil {
			return err
		}
		defer db.Close()
		return db.View(func(tx *bbolt.Tx) error {
			return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
				return bucket.ForEach(func(_, _ []byte) error { return nil })
			})
		})
	}))
}

// openError takes any failure for damage, but for the system's refusal of the file.
func openError(path string, err error) error {
	if refusal := new(os.PathError); err == nil || errors.As(err, &refusal) {
		return err
	}
	return &DamageError{path, err}
}

// check makes sure that the snapshot and the log add up to a whole history.
func (s *Stores) check(mayBeEmpty bool) error {
	snapshot, err := s.Snapshots.check()
	if err != nil {
		return err
	}
	first, _ := s.Log.FirstIndex()
	last, _ := s.Log.LastIndex()
	if first > snapshot.Index+1 || (max(last, snapshot.Index) == 0 && !mayBeEmpty) {
		return &DamageError{s.Snapshots.dir, fmt.Errorf("it or %s has lost entries: the snapshot ends at %d, and the log starts at %d",
			s.Log.disk.path, snapshot.Index, first)}
	}
	var entry raft.Log
	superseded := last > 0 && last < snapshot.Index
	for index := max(first, 1); index <= last; index++ {
		if err := s.Log.GetLog(index, &entry); err != nil {
			return &DamageError{s.Log.disk.path, fmt.Errorf("entry %d: %w", index, err)}
		}
		superseded = superseded || (index == snapshot.Index && entry.Term != snapshot.Term)
	}
	if term, _ := s.Stable.GetUint64([]byte(currentTermKey)); term < max(entry.Term, snapshot.Term) {
		return &DamageError{s.Log.disk.path, errors.New("the current term is lost")}
	}
	if superseded { // the node stopped between installing a snapshot and erasing its old log
		return s.Log.DeleteRange(first, last)
	}
	return nil
}
