package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

type stopped struct{ error }

func stop(err error) { panic(stopped{err}) }

// catchStop is deferred, to return whatever would have stopped the node.
func catchStop(err *error) {
	if cause := recover(); cause != nil {
		*err = cause.(stopped).error
	}
}

func withStores(path string, store LogStore, use func(*Stores)) error {
	return withStoresOn(SystemDisk{}, path, store, use)
}

// withStoresOn opens a directory, and founds it if it is new.
func withStoresOn(on Disk, path string, store LogStore, use func(*Stores)) (err error) {
	defer catchStop(&err)
	dir, err := Open(on, path, "n1", store)
	if err != nil {
		return err
	}
	defer dir.Close()
	if id := dir.Identity; id.IsBlank() {
		id.Cluster = "c"
		if err := dir.Found(id, raft.Configuration{Servers: []raft.Server{{ID: "n1", Address: "a"}}}, stop); err != nil {
			return err
		}
	}
	stores, err := dir.Stores(hclog.NewNullLogger(), stop)
	if err != nil {
		return err
	}
	defer stores.Close()
	use(stores)
	return nil
}

// logOf matches the files of each store's log.
var logOf = map[LogStore]string{WAL: walDir + "/*", Bolt: boltFile}

func onEachStore(t *testing.T, test func(*testing.T, LogStore)) {
	for store := range logOf {
		t.Run(string(store), func(t *testing.T) { test(t, store) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func appendEntries(t *testing.T, s *Stores, from, to uint64) {
	var entries []*raft.Log
	for i := from; i <= to; i++ {
		entries = append(entries, &raft.Log{Index: i, Term: 1, Data: fmt.Appendf(nil, "payload %d;", i)})
	}
	must(t, s.Log.StoreLogs(entries))
}

func writeSnapshot(s *Stores, term, index uint64, content []byte) error {
	sink, err := s.Snapshots.Create(1, index, term, raft.Configuration{}, 1, nil)
	if err != nil {
		return err
	}
	_, err = sink.Write(content)
	return errors.Join(err, sink.Close())
}

func takeSnapshot(t *testing.T, s *Stores, index uint64) {
	must(t, writeSnapshot(s, 1, index, []byte("state")))
}

func replaceIn(t *testing.T, pattern, old, replacement string) string {
	paths, _ := filepath.Glob(pattern)
	content, err := os.ReadFile(paths[0])
	if err != nil || !bytes.Contains(content, []byte(old)) {
		t.Fatalf("%s lacks %q: %v", paths[0], old, err)
	}
	must(t, os.WriteFile(paths[0], bytes.ReplaceAll(content, []byte(old), []byte(replacement)), 0o600))
	return paths[0]
}

func TestDamageStopsTheNodeAndNamesTheFile(t *testing.T) {
	onEachStore(t, func(t *testing.T, store LogStore) {
		for _, c := range []struct{ file, old, replacement string }{
			{logOf[store], "payload 15;", "paxload 15;"},
			{boltFile, "CurrentTerm\x01", "CurrentTerm\x03"},
			{boltFile, "CurrentTerm", "CurrentTerl"},
			{identityFile, `"cluster": "c"`, `"cluster": "b"`},
			{"snapshots/*/meta.json", `"Index":10`, `"Index":11`},
			{"snapshots/*/meta.json", `{"Version"`, `z"Version"`},
			{"snapshots/*/meta.json", `"Version":1`, `"Version":0`},
			{"snapshots/*/state.bin", "state", "stale"},
		} {
			dir := t.TempDir()
			must(t, withStores(dir, store, func(s *Stores) {
				appendEntries(t, s, 2, 20)
				takeSnapshot(t, s, 10)
			}))
			path := replaceIn(t, filepath.Join(dir, c.file), c.old, c.replacement)
			err := withStores(dir, store, func(s *Stores) { _, _, _ = s.Snapshots.Open(s.Snapshots.Latest().ID) })
			if damage := new(DamageError); !errors.As(err, &damage) || damage.Path != path {
				t.Errorf("%q in %s: got %v", c.replacement, c.file, err)
			}
		}
	})
}

func TestALostFileIsNotAFreshStart(t *testing.T) {
	onEachStore(t, func(t *testing.T, store LogStore) {
		for _, name := range []string{logOf[store], boltFile, identityFile, snapshotsDir} {
			dir := t.TempDir()
			must(t, withStores(dir, store, func(s *Stores) {
				appendEntries(t, s, 2, 20)
				takeSnapshot(t, s, 10)
				must(t, s.Log.DeleteRange(1, 10))
			}))
			paths, _ := filepath.Glob(filepath.Join(dir, name))
			must(t, os.RemoveAll(paths[0]))
			if damage := new(DamageError); !errors.As(withStores(dir, store, func(*Stores) {}), &damage) {
				t.Errorf("the directory opens without %s", name)
			}
		}
	})
}

func TestADirectoryRefusesOtherNodesAndNewerFormats(t *testing.T) {
	dir := t.TempDir()
	refuses := func(node, want string) {
		if _, err := Open(SystemDisk{}, dir, node, WAL); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	must(t, withStores(dir, Bolt, func(*Stores) { refuses("n1", "in use by another node") }))
	refuses("n2", `belongs to node "n1"`)
	refuses("n1", "keeps its log in bolt, not wal")
	replaceIn(t, filepath.Join(dir, identityFile), `"version": 1`, `"version": 9`)
	refuses("n1", "format version 9")
}

func TestALogThatASnapshotHasOvertakenIsErasedAtStart(t *testing.T) {
	onEachStore(t, func(t *testing.T, store LogStore) {
		dir := t.TempDir()
		must(t, withStores(dir, store, func(s *Stores) {
			appendEntries(t, s, 2, 5)
			takeSnapshot(t, s, 50)
		}))
		must(t, withStores(dir, store, func(s *Stores) {
			if last, _ := s.Log.LastIndex(); last != 0 {
				t.Errorf("the log still ends at %d", last)
			}
		}))
	})
}

func TestASnapshotThatIsBeingSentOutlivesItsReplacement(t *testing.T) {
	must(t, withStores(t.TempDir(), WAL, func(s *Stores) {
		state := bytes.Repeat([]byte("state"), 1<<20)
		sink, err := s.Snapshots.Create(1, 2, 1, raft.Configuration{}, 1, nil)
		must(t, err)
		_, err = sink.Write(state)
		must(t, errors.Join(err, sink.Close()))
		_, source, err := s.Snapshots.Open(sink.ID())
		must(t, err)
		defer source.Close()
		takeSnapshot(t, s, 3)
		takeSnapshot(t, s, 4) // time for the first to be cut down, if it is to be
		if sent, err := io.ReadAll(source); err != nil || !bytes.Equal(sent, state) {
			t.Errorf("%d of %d bytes were read: %v", len(sent), len(state), err)
		}
	}))
}

func TestDeletedEntriesAreGoneFromCacheAndStore(t *testing.T) {
	onEachStore(t, func(t *testing.T, store LogStore) {
		must(t, withStores(t.TempDir(), store, func(s *Stores) {
			appendEntries(t, s, 2, 3*deleteChunk)
			must(t, errors.Join(s.Log.DeleteRange(1, 2*deleteChunk+5), s.Log.DeleteRange(3*deleteChunk-5, 3*deleteChunk)))
			for index := uint64(1); index <= 3*deleteChunk; index++ {
				kept := 2*deleteChunk+5 < index && index < 3*deleteChunk-5
				if err := s.Log.GetLog(index, new(raft.Log)); (err == nil) != kept {
					t.Fatalf("entry %d gives %v", index, err)
				}
			}
		}))
	})
}

func TestAHeadLacksOnlyTheData(t *testing.T) {
	onEachStore(t, func(t *testing.T, store LogStore) {
		path, entries := t.TempDir(), []*raft.Log{}
		for i := range uint64(60) { // some headers lie across two sectors
			entries = append(entries, &raft.Log{Index: 2 + i, Term: 1, Type: raft.LogType(i % 2), Data: bytes.Repeat([]byte{byte(i)}, 480)})
		}
		must(t, withStores(path, store, func(s *Stores) { must(t, s.Log.StoreLogs(entries)) }))
		must(t, withStores(path, store, func(s *Stores) {
			var got raft.Log
			for _, want := range entries {
				must(t, s.Log.GetHead(want.Index, &got))
				hasData := bytes.Equal(got.Data, want.Data)
				if got.Index != want.Index || got.Term != want.Term || got.Type != want.Type || hasData != (store == Bolt) {
					t.Errorf("got %+v, want %+v", got, *want)
				}
			}
			if err := s.Log.GetHead(100, &got); !errors.Is(err, raft.ErrLogNotFound) {
				t.Errorf("past the end: %v", err)
			}
		}))
	})
}

func TestADamagedPageHeaderNamesTheFile(t *testing.T) {
	dir := t.TempDir()
	must(t, withStores(dir, Bolt, func(s *Stores) { appendEntries(t, s, 2, 500) }))
	path := filepath.Join(dir, boltFile)
	content, err := os.ReadFile(path)
	must(t, err)
	content[bytes.Index(content, []byte("payload 250;"))/os.Getpagesize()*os.Getpagesize()] ^= 0x40
	must(t, os.WriteFile(path, content, 0o600))
	if err := withStores(dir, Bolt, func(*Stores) {}); err == nil || !strings.Contains(err.Error(), path+" is damaged") {
		t.Errorf("got %v", err)
	}
}

func TestBothStoresAgreeOnGeneratedChanges(t *testing.T) {
	// Each call has the directory opened anew, and the same seed does the same.
	history := func(dir string, store LogStore, seed uint64) (seen []string) {
		random := rand.New(rand.NewPCG(seed, 0))
		must(t, withStores(dir, store, func(s *Stores) {
			for range 12 {
				first, _ := s.Log.FirstIndex()
				last, _ := s.Log.LastIndex()
				for index := first - 1; index <= last+1; index++ {
					var entry raft.Log
					err := s.Log.store.GetLog(index, &entry)
					seen = append(seen, fmt.Sprint(first, last, entry.Index, entry.Term, entry.Type, wire.Checksum(0, entry.Data), err))
				}
				switch cut := first + random.Uint64N(last-first+1); {
				case cut > first && random.IntN(4) == 0:
					must(t, s.Log.DeleteRange(max(cut, s.Snapshots.Latest().Index+1), last))
				case cut > max(first, s.Snapshots.Latest().Index) && random.IntN(3) == 0:
					takeSnapshot(t, s, cut)
					must(t, s.Log.DeleteRange(first, cut-1))
				default:
					data := bytes.Repeat([]byte{byte(cut)}, random.IntN(1<<random.IntN(20)))
					must(t, s.Log.StoreLog(&raft.Log{Index: last + 1, Term: 1, Type: raft.LogType(cut % 4), Data: data}))
					appendEntries(t, s, last+2, last+2+random.Uint64N(5))
				}
			}
		}))
		return seen
	}
	walPath, boltPath := t.TempDir(), t.TempDir()
	for seed := range uint64(15) {
		if ours, theirs := history(walPath, WAL, seed), history(boltPath, Bolt, seed); !slices.Equal(ours, theirs) {
			t.Fatalf("seed %d: wal has\n%q\nand bolt\n%q", seed, ours, theirs)
		}
	}
}
