package raftx

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/storage"
)

// log is the log as Raft sees it: once a command is stored, its entry has no data.
//
// Raft bounds what it holds by count alone. It queues 128 batches of 48 entries for a
// replica that is behind, and loads 48 for each follower that is, and an entry may have
// 64 MiB. Raft never looks into a command, so the data stays in the store until it is
// fetched to be applied or sent. Most often it is in the cache.
type log struct {
	*storage.Log
	raft *Raft
}

// erasedTail works round a fault of hashicorp/raft. After installing a snapshot, Raft erases
// the log but goes on believing in its old last index. If that index is past the snapshot, Raft
// can match no later append, and asks for the snapshot for ever. So until the next append, the
// erased entries read as conflicting ones, and Raft truncates them in the usual way.
type erasedTail struct{ snapshotIndex, lastIndex uint64 }

func (l log) GetLog(index uint64, entry *raft.Log) error {
	err := l.GetHead(index, entry)
	if err == nil && entry.Type != raft.LogCommand {
		err = l.Log.GetLog(index, entry)
	}
	if tail := l.raft.compactor.erased.Load(); err != nil && tail != nil && tail.snapshotIndex < index && index <= tail.lastIndex {
		*entry = raft.Log{Index: index, Type: raft.LogNoop}
		return nil
	}
	dropData(entry)
	return err
}

func (l log) StoreLogs(entries []*raft.Log) error {
	leader := l.raft.leaderOf(entries[0].Term)
	if leader != nil && leader.ready.Load() {
		leader.sendAhead(entries)
	}
	began := time.Now()
	if err := l.Log.StoreLogs(entries); err != nil {
		return err
	}
	l.raft.compactor.erased.Store(nil)
	l.raft.config.Synced(time.Since(began))
	for _, entry := range entries { // a leader's Raft keeps these very entries until they are applied
		dropped := dropData(entry)
		if leader != nil {
			leader.unstoredBytes.Add(-int64(dropped))
		}
	}
	return nil
}

func dropData(entry *raft.Log) (bytes int) {
	if entry.Type == raft.LogCommand {
		bytes, entry.Data = len(entry.Data), nil
	}
	return bytes
}

// withData returns the whole of an entry that Raft has handed over. It fails if the
// entry has left the log since.
func (r *Raft) withData(entry *raft.Log) (*raft.Log, error) {
	if entry.Type != raft.LogCommand {
		return entry, nil
	}
	whole := new(raft.Log)
	if err := r.stores.Log.GetLog(entry.Index, whole); err != nil || whole.Term != entry.Term {
		return nil, fmt.Errorf("entry %d of term %d is no longer in the log", entry.Index, entry.Term)
	}
	return whole, nil
}
