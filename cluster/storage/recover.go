package storage

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
)

// OpenFounded opens a directory that must already be in a cluster, whichever node it belongs to.
func OpenFounded(disk Disk, path string) (*Dir, error) {
	if _, err := disk.Size(filepath.Join(path, identityFile)); err != nil {
		return nil, fmt.Errorf("%s is not a data directory: %w", path, err)
	}
	d, err := Open(disk, path, anyNode, "")
	if err == nil && d.Identity.IsBlank() {
		d.Close()
		return nil, fmt.Errorf("the data directory %s has never been in a cluster", path)
	}
	return d, err
}

// StartNewCluster gives the directory a new identity, and appends entries in a new term.
// The identity comes first: after a crash in between, the node is cut off from
// its old cluster, and a second call completes the job.
func (d *Dir) StartNewCluster(id identity.Identity, fatal func(error), compose func(s *Stores, term uint64) ([]*raft.Log, error)) (err error) {
	s, err := d.Stores(hclog.NewNullLogger(), fatal)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	term, _ := s.Stable.GetUint64([]byte(currentTermKey))
	last, _ := s.Log.LastIndex()
	id.Joined = max(last, s.Snapshots.Latest().Index) + 1
	entries, err := compose(s, term+1)
	if err != nil {
		return err
	}
	for i, entry := range entries {
		entry.Index, entry.Term = id.Joined+uint64(i), term+1
	}
	if err := d.SaveIdentity(id); err != nil {
		return err
	}
	return errors.Join(s.Stable.SetUint64([]byte(currentTermKey), term+1), s.Log.StoreLogs(entries))
}
