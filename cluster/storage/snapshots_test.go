package storage

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
)

func TestSnapshotsHaveTheLayoutOfRaftsFileStore(t *testing.T) {
	members := raft.Configuration{Servers: []raft.Server{
		{ID: "n1", Address: "a"}, {ID: "n2", Address: "b", Suffrage: raft.Nonvoter}, {ID: "n3", Address: "an address of more than 31 characters"},
	}}
	_, transport := raft.NewInmemTransport("a")
	content := contentOf(1, 4)
	write := func(store raft.SnapshotStore) (id string) {
		sink, err := store.Create(1, 7, 1, members, 3, transport)
		must(t, err)
		_, err = sink.Write(content)
		must(t, errors.Join(err, sink.Close()))
		return sink.ID()
	}
	read := func(store raft.SnapshotStore) *raft.SnapshotMeta {
		list, err := store.List()
		must(t, err)
		meta, source, err := store.Open(list[0].ID)
		must(t, err)
		defer source.Close()
		if got, err := io.ReadAll(source); err != nil || !bytes.Equal(got, content) || !reflect.DeepEqual(meta, list[0]) {
			t.Errorf("%T lists %+v, and opens %+v with %q: %v", store, list[0], meta, got, err)
		}
		return meta
	}
	rafts := func(dir string) raft.SnapshotStore {
		store, err := raft.NewFileSnapshotStoreWithLogger(dir, 1, hclog.NewNullLogger())
		must(t, err)
		return store
	}
	synctest.Test(t, func(t *testing.T) { // so that both names have the same time
		ours, theirs := t.TempDir(), t.TempDir()
		var id string
		must(t, withStores(ours, WAL, func(s *Stores) { id = write(s.Snapshots) }))
		write(rafts(theirs))
		for _, name := range []string{metaFile, contentFile} {
			got, err := os.ReadFile(filepath.Join(ours, snapshotsDir, id, name))
			want, wantErr := os.ReadFile(filepath.Join(theirs, snapshotsDir, id, name))
			if err := errors.Join(err, wantErr); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s is\n%s\nand Raft's is\n%s\n%v", name, got, want, err)
			}
		}
		must(t, withStores(ours, WAL, func(s *Stores) {
			if here, there := read(s.Snapshots), read(rafts(ours)); !reflect.DeepEqual(here, there) {
				t.Errorf("the snapshot reads as %+v, and to Raft's store as %+v", here, there)
			}
		}))
	})
}

func foldersOf(t *testing.T, s *Stores) []string {
	names, err := s.Snapshots.fs.List(s.Snapshots.dir)
	must(t, err)
	return names
}

func TestOnlyTheLatestSnapshotIsKeptInWhateverOrderTheyEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // all in one millisecond
		must(t, withStoresOn(disk.NewMemory(disk.Options{}).Mount(), memoryDir, WAL, func(s *Stores) {
			slow, err := s.Snapshots.Create(1, 2, 1, raft.Configuration{}, 1, nil)
			must(t, err)
			takeSnapshot(t, s, 5)
			takeSnapshot(t, s, 5)
			must(t, slow.Close())
			if folders, latest := foldersOf(t, s), s.Snapshots.Latest(); len(folders) != 1 || folders[0] != latest.ID || latest.Index != 5 {
				t.Errorf("the snapshots are %v, and the latest is %s", folders, latest.ID)
			}
		}))
	})
}

func TestTheLogTakesTheRoomOfASnapshotThatIsBeingWritten(t *testing.T) {
	machine := disk.NewMemory(disk.Options{})
	must(t, withStoresOn(machine.Mount(), memoryDir, WAL, func(s *Stores) {
		takeSnapshot(t, s, 1)
		sink, err := s.Snapshots.Create(1, 2, 1, raft.Configuration{}, 1, nil)
		must(t, err)
		_, err = sink.Write(make([]byte, 100_000))
		must(t, err)
		machine.SetCapacity(machine.UsedBytes())
		appendEntries(t, s, 2, 300)
		if err := sink.Close(); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("closing the snapshot gives %v", err)
		}
		if folders := foldersOf(t, s); len(folders) != 1 || s.Snapshots.Latest().Index != 1 || s.Snapshots.Failures() != 1 {
			t.Errorf("the snapshots are %v, after %d failures", folders, s.Snapshots.Failures())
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
