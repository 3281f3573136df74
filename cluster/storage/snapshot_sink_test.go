package storage

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
)

// crowdedLog has no room while a file has any content.
type crowdedLog struct {
	raft.LogStore
	file string
}

func (l crowdedLog) StoreLogs(entries []*raft.Log) error {
	if info, err := os.Stat(l.file); err == nil && info.Size() > 0 {
		return &fs.PathError{Op: "write", Path: "log", Err: syscall.ENOSPC}
	}
	return l.LogStore.StoreLogs(entries)
}

func TestTheLogTakesTheRoomOfASnapshotThatIsBeingWritten(t *testing.T) {
	must(t, withStores(t.TempDir(), WAL, func(s *Stores) {
		takeSnapshot(t, s, 1)
		sink, err := s.Snapshots.Create(1, 2, 1, raft.Configuration{}, 1, nil)
		must(t, err)
		_, err = sink.Write(make([]byte, 100_000))
		must(t, err)
		s.Log.store = crowdedLog{s.Log.store, s.Snapshots.Path(sink.ID() + partialSuffix)}
		appendEntries(t, s, 2, 3)
		if err := sink.Close(); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("closing the snapshot gives %v", err)
		}
		if folders, _ := os.ReadDir(s.Snapshots.dir); len(folders) != 1 || s.Snapshots.Latest().Index != 1 {
			t.Errorf("the snapshots are %v", folders)
		}
	}))
}

func TestAFinishedSnapshotIsNotEvicted(t *testing.T) {
	must(t, withStores(t.TempDir(), WAL, func(s *Stores) {
		takeSnapshot(t, s, 1)
		s.Snapshots.evict()
		_, content, err := s.Snapshots.Open(s.Snapshots.Latest().ID)
		must(t, err)
		must(t, content.Close())
	}))
}
