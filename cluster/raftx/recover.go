package raftx

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

var errNothingToRecover = errors.New("this node has no data to recover")

// InspectSurvivor checks a stopped node's directory as Recover would, and changes nothing.
// Of several survivors, the one whose last entry is the latest has every committed entry
// that any of them has.
func InspectSurvivor(disk storage.Disk, path string, fatal func(error)) (id identity.Identity, last storage.Position, _ error) {
	dir, err := storage.OpenFounded(disk, path)
	if err != nil {
		return id, last, err
	}
	defer dir.Close()
	err = dir.Inspect(fatal, func(stores *storage.Stores, found storage.Position) error {
		last = found
		if !hasBegun(stores) {
			return errNothingToRecover
		}
		return nil
	})
	return dir.Identity, last, err
}

// Recover makes the node whose directory this is the only member of a new cluster,
// with all that its log holds. The node must be stopped. The new cluster has
// another id, so old members that turn up again are refused.
//
// raft.RecoverCluster would load the whole state, and write it out again. Two
// more entries do the same.
func Recover(disk storage.Disk, path string, now time.Time, fatal func(error)) (identity.Identity, error) {
	dir, err := storage.OpenFounded(disk, path)
	if err != nil {
		return identity.Identity{}, err
	}
	defer dir.Close()
	id := dir.Identity.Alone()
	err = dir.StartNewCluster(id, fatal, func(stores *storage.Stores, term uint64) ([]*raft.Log, error) {
		if !hasBegun(stores) {
			return nil, errNothingToRecover
		}
		alone := members.Configuration{{ID: id.Node, Nonce: id.Nonce, Address: members.NoAddress}}
		recovered := fsm.Propose(fsm.Recovered{At: logical.Unix(now.UnixMilli())})
		return []*raft.Log{
			{Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(Founding(alone))},
			{Type: raft.LogCommand, Data: recovered.Stamped(fsm.Stamp{Term: fsm.Term(term)})},
		}, nil
	})
	return id, err
}

// hasBegun reports whether the state machine has ever been given an entry.
func hasBegun(stores *storage.Stores) bool {
	var entry raft.Log
	for index := uint64(1); entry.Type != raft.LogCommand || index == 1; index++ {
		if stores.Log.GetLog(index, &entry) != nil {
			return stores.Snapshots.Latest().Index > 0
		}
	}
	return true
}
