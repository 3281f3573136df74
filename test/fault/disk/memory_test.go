package disk

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

func succeeds(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, on vfs.FS, path string) vfs.File {
	file, err := on.OpenFile(path, os.O_CREATE|os.O_RDWR)
	succeeds(t, err)
	return file
}

// fill writes a sector for each letter.
func fill(file vfs.File, first int64, letters string) error {
	var content []byte
	for _, letter := range []byte(letters) {
		content = append(content, bytes.Repeat([]byte{letter}, sectorBytes)...)
	}
	_, err := file.WriteAt(content, first*sectorBytes)
	return err
}

// lettersOf returns the first byte of each sector.
func lettersOf(on vfs.FS, path string) (letters string) {
	content, err := vfs.ReadFile(on, path)
	if err != nil {
		return "missing"
	}
	for one := range slices.Chunk(content, sectorBytes) {
		letters += string(one[:1])
	}
	return letters
}

// outcomes returns all that many power losses leave.
func outcomes(m *Memory, look func(*Mount) string) string {
	seen := map[string]bool{}
	for range 500 {
		left := m.Clone()
		left.LosePower()
		seen[look(left.Mount())] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(seen)), " ")
}

func TestAMemoryReadsAsTheRealFileSystemDoes(t *testing.T) {
	history := func(on vfs.FS, dir string) (seen []string) {
		random := rand.New(rand.NewPCG(1, 0))
		path := filepath.Join(dir, "a", "file")
		succeeds(t, on.MkdirAll(filepath.Dir(path)))
		file := create(t, on, path)
		defer file.Close()
		for range 2000 {
			at, p := random.Int64N(4000), bytes.Repeat([]byte{byte(random.IntN(3))}, random.IntN(1500))
			switch random.IntN(5) {
			case 0:
				succeeds(t, file.Truncate(at))
			case 1, 2:
				_, err := file.WriteAt(p, at)
				succeeds(t, err)
			default:
				n, err := file.ReadAt(p, at)
				seen = append(seen, fmt.Sprint(string(p[:n]), err))
			}
		}
		succeeds(t, on.Rename(filepath.Join(dir, "a"), filepath.Join(dir, "b")))
		names, err := on.List(dir)
		seen = append(seen, fmt.Sprint(names, err, file.IsUnlinked(), vfs.Exists(on, path)))
		succeeds(t, on.RemoveAll(filepath.Join(dir, "b")), on.RemoveAll(path))
		_, err = on.OpenFile(path, os.O_CREATE|os.O_RDWR)
		return append(seen, fmt.Sprint(file.IsUnlinked(), errors.Is(err, os.ErrNotExist)))
	}
	ours, theirs := history(NewMemory(Options{}).Mount(), "/some/dir"), history(vfs.System{}, t.TempDir())
	for i := range theirs {
		if ours[i] != theirs[i] {
			t.Fatalf("result %d is %q, and not %q", i, ours[i], theirs[i])
		}
	}
}

func TestAPowerLossKeepsAnySubsetOfTheSectorsThatWereNotSynced(t *testing.T) {
	m := NewMemory(Options{})
	file := create(t, m.Mount(), "log")
	succeeds(t, fill(file, 0, "aaa"), file.Sync(), m.Mount().SyncDir("."), fill(file, 1, "bc"))
	m.Kill()
	if got := lettersOf(m.Mount(), "log"); got != "abc" {
		t.Errorf("a kill leaves %s", got)
	}
	if got := outcomes(m, func(left *Mount) string { return lettersOf(left, "log") }); got != "aaa aac aba abc" {
		t.Errorf("a power loss leaves %s", got)
	}
}

func TestAPowerLossKeepsAnySubsetOfTheNamesThatWereNotSynced(t *testing.T) {
	m := NewMemory(Options{})
	on := m.Mount()
	succeeds(t, vfs.WriteFile(on, "a", []byte("x")), vfs.WriteFile(on, "c", nil), on.SyncDir("."))
	succeeds(t, on.Rename("a", "b"), on.RemoveAll("c"), vfs.WriteFile(on, "d", nil))
	got := outcomes(m, func(left *Mount) string {
		names, _ := left.List(".")
		return strings.Join(names, "")
	})
	if got != "a ac acd ad b bc bcd bd" {
		t.Errorf("a power loss leaves %s", got)
	}
}

func TestAFailedSyncLeavesSectorsInTheCacheAlone(t *testing.T) {
	m := NewMemory(Options{})
	file := create(t, m.Mount(), "log")
	succeeds(t, fill(file, 0, "aaa"), file.Sync(), m.Mount().SyncDir("."), fill(file, 0, "bb"))
	m.Set(FailingSyncs)
	if err := file.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("the sync gives %v", err)
	}
	m.Set(Healthy)
	m.Kill()
	file = create(t, m.Mount(), "log")
	succeeds(t, fill(file, 1, "bb"), file.Sync())
	cached := lettersOf(m.Mount(), "log")
	m.LosePowerKeeping(0)
	if synced := lettersOf(m.Mount(), "log"); cached != "bbb" || synced != "abb" {
		t.Errorf("the cache has %s, and the disk %s", cached, synced)
	}
}

func TestAnEndedRunGoesOnInPrivate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMemory(Options{})
		old := m.Mount()
		_, err := old.Lock("lock")
		file := create(t, old, "log")
		succeeds(t, err, fill(file, 0, "a"))
		if _, err := m.Mount().Lock("lock"); !errors.Is(err, syscall.EWOULDBLOCK) {
			t.Errorf("a second lock gives %v", err)
		}
		m.Set(Hung)
		written := make(chan error)
		go func() { written <- fill(file, 0, "b") }()
		time.Sleep(time.Second)
		m.Kill()
		_, err = m.Mount().Lock("lock")
		succeeds(t, err, <-written, old.RemoveAll("lock"))
		if was, is := lettersOf(old, "log"), lettersOf(m.Mount(), "log"); was != "b" || is != "a" || !vfs.Exists(m.Mount(), "lock") {
			t.Errorf("the old run reads %s, and the new one %s", was, is)
		}
	})
}

func TestATrapFallsBetweenTwoSets(t *testing.T) {
	for want, trap := range map[string]Trap{"": {}, "1": {After: true}, "12": {Skip: 2}, "123": {Skip: 2, After: true}} {
		m := NewMemory(Options{})
		on := m.Mount()
		store, err := on.OpenBolt("raft.db", false)
		succeeds(t, err, on.SyncDir("."))
		trap.Files, trap.Fire = Stable, func(Op) { m.LosePower() }
		m.Arm(trap)
		for _, key := range []string{"1", "2", "3", "4"} {
			succeeds(t, vfs.WriteFile(on, "other", nil), store.Set([]byte(key), []byte(key)))
		}
		store, err = m.Mount().OpenBolt("raft.db", true)
		succeeds(t, err)
		var got string
		for _, key := range []string{"1", "2", "3", "4"} {
			value, _ := store.Get([]byte(key))
			got += string(value)
		}
		if got != want {
			t.Errorf("the keys are %q, and not %q", got, want)
		}
	}
}

func TestSlowHungAndFrozenDisksTakeVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMemory(Options{SyncTime: time.Second})
		m.SyncDelay.Store(int64(2 * time.Second))
		file := create(t, m.Mount(), "log")
		read := func() error { _, err := file.Size(); return err }
		for i, c := range []struct {
			fault Fault
			call  func() error
			want  time.Duration
		}{{Healthy, file.Sync, 3 * time.Second}, {Hung, file.Sync, 9 * time.Second}, {Hung, read, 0}, {Frozen, read, 9 * time.Second}} {
			m.Set(c.fault)
			healing, began := time.AfterFunc(9*time.Second, func() { m.Set(Healthy) }), time.Now()
			succeeds(t, c.call())
			healing.Stop()
			if took := time.Since(began).Truncate(time.Second); took != c.want {
				t.Errorf("case %d took %v", i, took)
			}
		}
	})
}

func TestAFullMemoryTakesWhatFits(t *testing.T) {
	m := NewMemory(Options{})
	m.SetCapacity(3 * sectorBytes)
	file := create(t, m.Mount(), "log")
	succeeds(t, fill(file, 0, "aa"))
	err := fill(file, 1, "bbb")
	space, _ := m.Mount().Space(".")
	if got := lettersOf(m.Mount(), "log"); !errors.Is(err, syscall.ENOSPC) || got != "abb" || space.FreeBytes != 0 {
		t.Errorf("the write gives %v, and leaves %s and %+v", err, got, space)
	}
}

func TestACopyCanBeRestoredAfterAWipe(t *testing.T) {
	m := NewMemory(Options{})
	file := create(t, m.Mount(), "log")
	succeeds(t, fill(file, 0, "a"))
	old := m.Clone()
	succeeds(t, fill(file, 0, "b"))
	m.Wipe()
	wiped := lettersOf(m.Mount(), "log")
	m.Restore(old)
	if got := outcomes(m, func(left *Mount) string { return lettersOf(left, "log") }); wiped != "missing" || got != "a" {
		t.Errorf("the file is %s after the wipe, and %s after the restore", wiped, got)
	}
}

func TestZerosTakeNoMemory(t *testing.T) {
	file := create(t, NewMemory(Options{}).Mount(), "log")
	_, err := file.WriteAt(make([]byte, 1<<20), 0)
	succeeds(t, err, file.Sync())
	if n := file.(*memoryFile).inode; n.synced.size != 1<<20 || cap(n.cached.sectors)+cap(n.synced.sectors)+cap(n.dirty) > 0 {
		t.Errorf("a blank file has %d bytes, and room for %d sectors", n.synced.size, cap(n.cached.sectors))
	}
}
