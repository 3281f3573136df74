package storage

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/storage/wal"
)

// currentTermKey is where hashicorp/raft keeps the term in a stable store.
const currentTermKey = "CurrentTerm"

// Stores is what Raft keeps in a directory.
type Stores struct {
	Log       *Log
	Stable    *Stable
	Snapshots *Snapshots

	files []io.Closer
}

// Found creates the log, with the members as its first entry if there are any, and
// then records the identity. A crash in between leaves the directory blank.
func (d *Dir) Found(id identity.Identity, members raft.Configuration, fatal func(error)) error {
	err := errors.Join(os.RemoveAll(d.file(boltFile)), os.RemoveAll(d.file(walDir)))
	if err == nil && d.logStore == WAL {
		err = wal.Create(d.file(walDir))
	}
	if err != nil {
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
	return d.SaveIdentity(id)
}

// Stores opens and checks the stores of a directory that has been founded. From
// then on they report damage and failed writes to fatal, which must not return.
func (d *Dir) Stores(logger hclog.Logger, fatal func(error)) (*Stores, error) {
	path := d.file(boltFile)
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
func (s *Stores) Close() (err error) {
	for _, file := range s.files {
		err = errors.Join(err, file.Close())
	}
	return err
}

func (d *Dir) open(logger hclog.Logger, fatal func(error)) (*Stores, error) {
	boltDisk := disk{d.file(boltFile), fatal, new(writer)}
	bolt, err := openBolt(boltDisk.path)
	if err != nil {
		return nil, err
	}
	s := &Stores{
		Log:    &Log{store: sealedLog{bolt}, disk: boltDisk, deleteChunk: deleteChunk},
		Stable: &Stable{bolt, boltDisk},
		files:  []io.Closer{bolt},
	}
	if d.logStore == WAL {
		walDisk := disk{d.file(walDir), fatal, boltDisk.writer}
		segments, err := wal.Open(walDisk.path)
		if err != nil {
			return nil, errors.Join(openError(walDisk.path, err), s.Close())
		}
		s.Log, s.files = &Log{store: segments, disk: walDisk, deleteChunk: math.MaxUint64}, append(s.files, segments)
	}
	if s.Snapshots, err = openSnapshots(d.path, logger, fatal); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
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
		return &DamageError{s.Stable.disk.path, errors.New("the current term is lost")}
	}
	if superseded { // the node stopped between installing a snapshot and erasing its old log
		return s.Log.DeleteRange(first, last)
	}
	return nil
}
