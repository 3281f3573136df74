package storage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

type stopped struct{ error }

func stop(err error) { panic(stopped{err}) }

// withStores opens a directory, founding it if it is new, and returns whatever
// would have stopped the node.
func withStores(path string, use func(*Stores)) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = cause.(stopped).error
		}
	}()
	dir, err := Open(path, "n1")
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

func takeSnapshot(t *testing.T, s *Stores, index uint64) {
	sink, err := s.Snapshots.Create(1, index, 1, raft.Configuration{}, 1, nil)
	must(t, err)
	_, err = sink.Write([]byte("state"))
	must(t, errors.Join(err, sink.Close()))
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
	for _, c := range []struct{ file, old, replacement string }{
		{logFile, "payload 15;", "paxload 15;"},
		{logFile, "CurrentTerm\x01", "CurrentTerm\x03"},
		{logFile, "CurrentTerm", "CurrentTerl"},
		{identityFile, `"cluster": "c"`, `"cluster": "b"`},
		{"snapshots/*/meta.json", `"Index":10`, `"Index":11`},
		{"snapshots/*/meta.json", `{"Version"`, `z"Version"`},
		{"snapshots/*/state.bin", "state", "stale"},
	} {
		dir := t.TempDir()
		must(t, withStores(dir, func(s *Stores) {
			appendEntries(t, s, 2, 20)
			takeSnapshot(t, s, 10)
		}))
		path := replaceIn(t, filepath.Join(dir, c.file), c.old, c.replacement)
		err := withStores(dir, func(s *Stores) { _, _, _ = s.Snapshots.Open(s.Snapshots.Latest().ID) })
		if damage := new(DamageError); !errors.As(err, &damage) || damage.Path != path {
			t.Errorf("%q in %s: got %v", c.replacement, c.file, err)
		}
	}
}

func TestALostFileIsNotAFreshStart(t *testing.T) {
	for _, name := range []string{logFile, identityFile, snapshotsDir} {
		dir := t.TempDir()
		must(t, withStores(dir, func(s *Stores) {
			appendEntries(t, s, 2, 20)
			takeSnapshot(t, s, 10)
			must(t, s.Log.DeleteRange(1, 10))
		}))
		must(t, os.RemoveAll(filepath.Join(dir, name)))
		if damage := new(DamageError); !errors.As(withStores(dir, func(*Stores) {}), &damage) {
			t.Errorf("the directory opens without %s", name)
		}
	}
}

func TestADirectoryRefusesOtherNodesAndNewerFormats(t *testing.T) {
	dir := t.TempDir()
	refuses := func(node, want string) {
		if _, err := Open(dir, node); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	must(t, withStores(dir, func(*Stores) { refuses("n1", "in use by another node") }))
	refuses("n2", `belongs to node "n1"`)
	replaceIn(t, filepath.Join(dir, identityFile), `"version": 1`, `"version": 9`)
	refuses("n1", "format version 9")
}

func TestALogThatASnapshotHasOvertakenIsErasedAtStart(t *testing.T) {
	dir := t.TempDir()
	must(t, withStores(dir, func(s *Stores) {
		appendEntries(t, s, 2, 5)
		takeSnapshot(t, s, 50)
	}))
	must(t, withStores(dir, func(s *Stores) {
		if last, _ := s.Log.LastIndex(); last != 0 {
			t.Errorf("the log still ends at %d", last)
		}
	}))
}

func TestAnErasedTailConflictsUntilTheNextAppend(t *testing.T) {
	must(t, withStores(t.TempDir(), func(s *Stores) {
		appendEntries(t, s, 2, 20)
		s.Log.Superseded(10, 7)
		must(t, s.Log.DeleteRange(1, 20))
		var at, after raft.Log
		must(t, errors.Join(s.Log.GetLog(10, &at), s.Log.GetLog(11, &after)))
		if at.Term != 7 || after.Term != 0 {
			t.Errorf("the terms are %d and %d, want 7 and 0", at.Term, after.Term)
		}
		appendEntries(t, s, 11, 11)
		if err := s.Log.GetLog(12, &after); !errors.Is(err, raft.ErrLogNotFound) {
			t.Errorf("entry 12 gives %v", err)
		}
	}))
}

func TestDeletedEntriesAreGoneFromCacheAndStore(t *testing.T) {
	must(t, withStores(t.TempDir(), func(s *Stores) {
		appendEntries(t, s, 2, 3*deleteChunk)
		must(t, errors.Join(s.Log.DeleteRange(1, 2*deleteChunk+5), s.Log.DeleteRange(3*deleteChunk-5, 3*deleteChunk)))
		for index := uint64(1); index <= 3*deleteChunk; index++ {
			kept := 2*deleteChunk+5 < index && index < 3*deleteChunk-5
			if err := s.Log.GetLog(index, new(raft.Log)); (err == nil) != kept {
				t.Fatalf("entry %d gives %v", index, err)
			}
		}
	}))
}

func TestADamagedPageHeaderNamesTheFile(t *testing.T) {
	dir := t.TempDir()
	must(t, withStores(dir, func(s *Stores) { appendEntries(t, s, 2, 500) }))
	path := filepath.Join(dir, logFile)
	content, err := os.ReadFile(path)
	must(t, err)
	content[bytes.Index(content, []byte("payload 250;"))/os.Getpagesize()*os.Getpagesize()] ^= 0x40
	must(t, os.WriteFile(path, content, 0o600))
	if err := withStores(dir, func(*Stores) {}); err == nil || !strings.Contains(err.Error(), path+" is damaged") {
		t.Errorf("got %v", err)
	}
}
