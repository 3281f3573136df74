package wal

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
	"github.com/latchkey-kv/latchkey/test/fault/disk"
)

// model is what a log should hold.
type model []*raft.Log

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folderOn has segments that begin with some number of sectors. Its discarded files are
// emptied for good, whether or not their removal is synced.
func folderOn(machine *disk.Memory, sectors int64) Folder {
	return Folder{FS: machine.Mount(), Path: "wal", FirstSegmentBytes: sectors * sectorBytes, Discard: func(file vfs.File) {
		_ = errors.Join(file.Truncate(0), file.Sync(), file.Close())
	}}
}

// tiny has segments of 2 to 128 sectors.
func tiny(machine *disk.Memory) Folder { return folderOn(machine, 2) }

func newStore(t testing.TB, sectors int64) (*disk.Memory, *Store) {
	machine := disk.NewMemory(disk.Options{})
	folder := folderOn(machine, sectors)
	must(t, errors.Join(Create(folder), folder.FS.SyncDir(".")))
	s, err := Open(folder)
	must(t, err)
	return machine, s
}

// afterPowerCut returns a copy that has a share of what was not synced.
func afterPowerCut(machine *disk.Memory, share float64) *disk.Memory {
	left := machine.Clone()
	left.LosePowerKeeping(share)
	return left
}

// edit changes the content of a segment.
func edit(t testing.TB, machine *disk.Memory, path string, change func([]byte) []byte) {
	content, err := vfs.ReadFile(machine.Mount(), path)
	must(t, err)
	must(t, vfs.WriteFile(machine.Mount(), path, change(content)))
}

func (m model) isIn(s *Store) bool {
	first, last := s.bounds()
	if len(m) == 0 {
		return last == 0
	}
	return first == m[0].Index && last == m[len(m)-1].Index && !slices.ContainsFunc(m, func(want *raft.Log) bool {
		var got raft.Log
		return s.GetLog(want.Index, &got) != nil || got.Term != want.Term || got.Type != want.Type || !bytes.Equal(got.Data, want.Data)
	})
}

func (m model) append(random *rand.Rand) (model, func(*Store) error) {
	next := 1 + random.Uint64N(100)
	if len(m) > 0 {
		next = m[len(m)-1].Index + 1
	}
	var entries model
	for i := range 1 + random.Uint64N(3) {
		exact := contentBytes - headerBytes - entryHeaderBytes
		data := make([]byte, []int{0, 30, exact, exact + 1, random.IntN(3000)}[random.IntN(5)])
		if random.IntN(4) > 0 { // the rest look like blank sectors
			_, _ = rand.NewChaCha8([32]byte{byte(random.Uint32())}).Read(data)
		}
		entries = append(entries, &raft.Log{Index: next + i, Term: random.Uint64(), Type: raft.LogType(random.IntN(6)), Data: data})
	}
	return slices.Concat(m, entries), func(s *Store) error { return s.StoreLogs(entries) }
}

// change picks something to do to a log, and returns what the log should then be.
func (m model) change(random *rand.Rand) (model, func(*Store) error) {
	if len(m) == 0 || random.IntN(4) > 0 {
		return m.append(random)
	}
	cut := random.IntN(len(m))
	gone, kept := m[:cut+1], m[cut+1:]
	if random.IntN(2) == 0 {
		gone, kept = m[cut:], m[:cut]
	}
	return kept, func(s *Store) error { return s.DeleteRange(gone[0].Index, gone[len(gone)-1].Index) }
}

// recovers opens what a crash has left, which must be one of some logs, and must
// stay that one through a second power cut, during the recovery or after it.
func recovers(left *disk.Memory, random *rand.Rand, legal ...model) error {
	var during []*disk.Memory
	left.Watch(func(disk.Op) { during = append(during, afterPowerCut(left, 0.5)) })
	s, err := Open(tiny(left))
	if err != nil {
		return err
	}
	left.Disarm()
	holds := func(s *Store) int { return slices.IndexFunc(legal, func(m model) bool { return m.isIn(s) }) }
	found := holds(s)
	if found < 0 {
		return errors.New("the log is neither as it was before the change nor as after")
	}
	if again, err := Open(tiny(during[random.IntN(len(during))])); err != nil || holds(again) < 0 {
		return fmt.Errorf("a power cut during the recovery spoils the log: %w", err)
	}
	if again, err := Open(tiny(afterPowerCut(left, 0))); err != nil || !legal[found].isIn(again) {
		return fmt.Errorf("what was recovered is not synced: %w", err)
	}
	grown, appendTo := legal[found].append(random)
	if err := errors.Join(appendTo(s), s.Close()); err != nil {
		return err
	}
	if again, err := Open(tiny(afterPowerCut(left, 0))); err != nil || !grown.isIn(again) {
		return fmt.Errorf("an append after the recovery is lost: %w", err)
	}
	return nil
}

func TestACrashAtEveryWriteLosesNothingThatWasAcknowledged(t *testing.T) {
	for seed := range uint64(2) {
		machine, s := newStore(t, 2)
		changes, luck := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
		var mu sync.Mutex // segments are made and removed in the background
		var before, after model
		check := func() {
			for _, left := range []*disk.Memory{machine.Clone(), afterPowerCut(machine, 0), afterPowerCut(machine, 0.5), afterPowerCut(machine, 0.9)} {
				if err := recovers(left, luck, before, after); err != nil && !t.Failed() {
					t.Errorf("seed %d: %v", seed, err)
				}
			}
		}
		machine.Watch(func(op disk.Op) {
			mu.Lock()
			defer mu.Unlock()
			if op.IsDone {
				check()
			}
		})
		for range 60 {
			mu.Lock()
			next, do := after.change(changes)
			after = next
			mu.Unlock()
			must(t, do(s))
			if !next.isIn(s) {
				t.Fatalf("seed %d: the log is not as it should be", seed)
			}
			mu.Lock()
			before = next
			check()
			mu.Unlock()
		}
		must(t, s.Close())
		if s.segments[0].number == 0 {
			t.Errorf("seed %d: no segment was ever removed", seed)
		}
	}
}

func TestWhatAFailedSyncLeftInTheCacheIsWrittenAgain(t *testing.T) {
	for seed := range uint64(100) {
		machine, s := newStore(t, 2)
		random := rand.New(rand.NewPCG(seed, 0))
		var before model
		for range seed % 10 {
			after, do := before.change(random)
			must(t, do(s))
			before = after
		}
		after, do := before.change(random)
		machine.Set(disk.FailingSyncs)
		if do(s) == nil {
			t.Fatal("the sync did not fail")
		}
		_ = s.Close() // a removal may have failed too
		if err := recovers(machine.Clone(), random, before, after); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestATornBatchIsCoveredAgainAfterAFailedSync(t *testing.T) {
	machine, s := newStore(t, 64)
	must(t, s.StoreLog(&raft.Log{Index: 1, Data: make([]byte, 5*sectorBytes)}))
	edit(t, machine, s.active().path, func(content []byte) []byte { clear(content[:sectorBytes]); return content })
	machine.Set(disk.FailingSyncs)
	if _, err := Open(folderOn(machine, 64)); err == nil {
		t.Fatal("the sync did not fail")
	}
	machine.Set(disk.Healthy)
	s, err := Open(folderOn(machine, 64))
	must(t, err)
	log := model{{Index: 1, Data: []byte("short")}}
	must(t, s.StoreLogs(log))
	s, err = Open(folderOn(afterPowerCut(machine, 0), 64))
	if err != nil || !log.isIn(s) {
		t.Errorf("the entry is lost: %v", err)
	}
}

// filled returns a log of several segments, whose last batch is one sector.
func filled(t testing.TB) (*disk.Memory, *Store) {
	machine, s := newStore(t, 2)
	for index := range uint64(16) {
		must(t, s.StoreLog(&raft.Log{Index: index + 1, Term: 1, Data: make([]byte, (15-index)%3*400)}))
	}
	if s.next != nil {
		_, _ = s.next() // so that the files no longer change
	}
	return machine, s
}

func isDamage(err error, name string) bool {
	damage := new(DamageError)
	return errors.As(err, &damage) && damage.Path == name
}

// eachWrittenSector calls try for each sector that is in use. Its function spoil opens a copy of the log with that sector changed.
func eachWrittenSector(t *testing.T, try func(spoil func(func(sector)) error, path string, isLast bool)) {
	machine, s := filled(t)
	for _, in := range s.segments {
		_, written, err := in.scan()
		must(t, err)
		for number := range written {
			try(func(change func(sector)) error {
				spoiled := machine.Clone()
				edit(t, spoiled, in.path, func(content []byte) []byte { change(content[number*sectorBytes:][:sectorBytes]); return content })
				_, err := Open(tiny(spoiled))
				return err
			}, in.path, in == s.active() && number == s.used-1)
		}
	}
}

func TestAFlippedBitIsDamageEvenInTheLastBatch(t *testing.T) {
	eachWrittenSector(t, func(spoil func(func(sector)) error, path string, _ bool) {
		for at := range sectorBytes {
			if err := spoil(func(one sector) { one[at] ^= 1 << (at % 8) }); !isDamage(err, path) {
				t.Fatalf("byte %d of a sector of %s: %v", at, path, err)
			}
		}
	})
}

func TestABlankedSectorIsDamageUnlessItEndsTheLog(t *testing.T) {
	eachWrittenSector(t, func(spoil func(func(sector)) error, path string, isLast bool) {
		if err := spoil(func(one sector) { clear(one) }); isLast != (err == nil) || !isLast && !isDamage(err, path) {
			t.Fatalf("a sector of %s: %v", path, err)
		}
	})
}

func TestALostOrShortSegmentIsDamage(t *testing.T) {
	machine, s := filled(t)
	for _, in := range s.segments {
		lost, short := machine.Clone(), machine.Clone()
		must(t, lost.Mount().RemoveAll(in.path))
		edit(t, short, in.path, func(content []byte) []byte { return content[:sectorBytes] })
		for _, spoiled := range []*disk.Memory{lost, short} {
			if _, err := Open(tiny(spoiled)); !isDamage(err, in.path) {
				t.Errorf("%s: %v", in.path, err)
			}
		}
	}
}

func TestRotIsNoticedOnReadingToo(t *testing.T) {
	machine, s := filled(t)
	edit(t, machine, s.segments[0].path, func(content []byte) []byte { content[headerBytes] ^= 1; return content })
	if err := s.GetLog(1, new(raft.Log)); !isDamage(err, s.segments[0].path) {
		t.Errorf("got %v", err)
	}
}

func TestAGapIsRefused(t *testing.T) {
	_, s := filled(t)
	if s.StoreLog(&raft.Log{Index: 18}) == nil || s.StoreLog(&raft.Log{Index: 16}) == nil || s.DeleteRange(3, 4) == nil {
		t.Error("a change that leaves a gap, or overwrites an entry, was taken")
	}
}

// The sectors are sealed, so that the fuzzer gets past their checksums.
func FuzzReplay(f *testing.F) {
	f.Add(appendEntryHeader(header{1, 1, headerBytes + entryHeaderBytes}.appendTo(nil), &raft.Log{}), header{2, 2, headerBytes}.appendTo(nil))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		machine, s := newStore(t, 2)
		w := sectorWriter{segment: s.active()}
		for _, batch := range [][]byte{first, second} {
			w.batch = w.next
			w.write(batch)
			must(t, w.finish())
		}
		must(t, vfs.WriteFile(s.folder.FS, s.folder.pathOf(1), make([]byte, 4*sectorBytes)))
		if s, err := Open(tiny(machine)); err == nil {
			for index := s.table.first; index < s.table.next(); index++ {
				must(t, s.GetLog(index, new(raft.Log)))
			}
		}
	})
}

func TestAFullDiskMattersOnlyOnceTheNextSegmentIsNeeded(t *testing.T) {
	const sectors = 64 // and each entry takes one
	for _, isFreed := range []bool{true, false} {
		machine, s := newStore(t, sectors)
		machine.SetCapacity(machine.UsedBytes())
		for index := range uint64(sectors - 1) {
			must(t, s.StoreLog(&raft.Log{Index: index + 1}))
		}
		if _, err := s.next(); err == nil {
			t.Fatal("the next segment was made on a full disk")
		}
		if isFreed {
			machine.SetCapacity(0)
		}
		if err := s.StoreLog(&raft.Log{Index: sectors}); (err == nil) != isFreed {
			t.Errorf("with room again: %t, the append that fills the segment gives %v", isFreed, err)
		}
	}
}
