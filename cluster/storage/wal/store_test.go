package wal

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
)

// model is what a log should hold.
type model []*raft.Log

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t testing.TB) (*memory, *Store) {
	disk := newMemory()
	must(t, create(disk.tiny()))
	s, err := open(disk.tiny())
	must(t, err)
	return disk, s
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
func recovers(left *memory, random *rand.Rand, legal ...model) error {
	var during []*memory
	left.changed = func() { during = append(during, left.afterPowerCut(random, 0.5)) }
	s, err := open(left.tiny())
	if err != nil {
		return err
	}
	left.changed = func() {}
	holds := func(s *Store) int { return slices.IndexFunc(legal, func(m model) bool { return m.isIn(s) }) }
	found := holds(s)
	if found < 0 {
		return errors.New("the log is neither as it was before the change nor as after")
	}
	if again, err := open(during[random.IntN(len(during))].tiny()); err != nil || holds(again) < 0 {
		return fmt.Errorf("a power cut during the recovery spoils the log: %w", err)
	}
	if again, err := open(left.afterPowerCut(random, 0).tiny()); err != nil || !legal[found].isIn(again) {
		return fmt.Errorf("what was recovered is not synced: %w", err)
	}
	grown, appendTo := legal[found].append(random)
	if err := errors.Join(appendTo(s), s.Close()); err != nil {
		return err
	}
	if again, err := open(left.afterPowerCut(random, 0).tiny()); err != nil || !grown.isIn(again) {
		return fmt.Errorf("an append after the recovery is lost: %w", err)
	}
	return nil
}

func TestACrashAtEveryWriteLosesNothingThatWasAcknowledged(t *testing.T) {
	for seed := range uint64(2) {
		disk, s := newStore(t)
		changes, luck := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
		var before, after model
		check := func() {
			for _, left := range []*memory{disk.copy(), disk.afterPowerCut(luck, 0), disk.afterPowerCut(luck, 0.5), disk.afterPowerCut(luck, 0.9)} {
				if err := recovers(left, luck, before, after); err != nil && !t.Failed() {
					t.Errorf("seed %d: %v", seed, err)
				}
			}
		}
		disk.changed = check
		for range 60 {
			disk.mu.Lock()
			next, do := after.change(changes)
			after = next
			disk.mu.Unlock()
			must(t, do(s))
			if !next.isIn(s) {
				t.Fatalf("seed %d: the log is not as it should be", seed)
			}
			disk.mu.Lock()
			before = next
			check()
			disk.mu.Unlock()
		}
		must(t, s.Close())
		if s.segments[0].number == 0 {
			t.Errorf("seed %d: no segment was ever removed", seed)
		}
	}
}

func TestWhatAFailedSyncLeftInTheCacheIsWrittenAgain(t *testing.T) {
	for seed := range uint64(100) {
		disk, s := newStore(t)
		random := rand.New(rand.NewPCG(seed, 0))
		var before model
		for range seed % 10 {
			after, do := before.change(random)
			must(t, do(s))
			before = after
		}
		after, do := before.change(random)
		disk.mu.Lock()
		disk.failsSyncs = true
		disk.mu.Unlock()
		if do(s) == nil {
			t.Fatal("the sync did not fail")
		}
		_ = s.Close() // a removal may have failed too
		if err := recovers(disk.copy(), random, before, after); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestATornBatchIsCoveredAgainAfterAFailedSync(t *testing.T) {
	disk := newMemory()
	roomy := shelf{disk, 64}
	must(t, create(roomy))
	s, err := open(roomy)
	must(t, err)
	must(t, s.StoreLog(&raft.Log{Index: 1, Data: make([]byte, 5*sectorBytes)}))
	segment := disk.cached[nameOf(0)]
	clear(segment.now[:sectorBytes])
	clear(segment.safe[:sectorBytes])
	disk.failsSyncs = true
	if _, err := open(roomy); err == nil {
		t.Fatal("the sync did not fail")
	}
	disk.failsSyncs = false
	s, err = open(roomy)
	must(t, err)
	log := model{{Index: 1, Data: []byte("short")}}
	must(t, s.StoreLogs(log))
	s, err = open(shelf{disk.afterPowerCut(rand.New(rand.NewPCG(0, 0)), 0), 64})
	if err != nil || !log.isIn(s) {
		t.Errorf("the entry is lost: %v", err)
	}
}

// filled returns a closed log of several segments, whose last batch is one sector.
func filled(t testing.TB) (*memory, *Store) {
	disk, s := newStore(t)
	for index := range uint64(16) {
		must(t, s.StoreLog(&raft.Log{Index: index + 1, Term: 1, Data: make([]byte, (15-index)%3*400)}))
	}
	must(t, s.Close())
	return disk, s
}

func isDamage(err error, name string) bool {
	damage := new(DamageError)
	return errors.As(err, &damage) && damage.Path == name
}

// eachWrittenSector calls try with a copy of the log for each sector that is in use.
func eachWrittenSector(t *testing.T, try func(disk *memory, name string, one sector, isLast bool)) {
	disk, s := filled(t)
	for _, in := range s.segments {
		name := nameOf(in.number)
		for at := 0; at < len(disk.cached[name].now) && !sector(disk.cached[name].now[at:]).isBlank(); at += sectorBytes {
			spoiled := disk.copy()
			try(spoiled, name, spoiled.cached[name].now[at:at+sectorBytes], in == s.active() && int64(at) == (s.used-1)*sectorBytes)
		}
	}
}

func TestAFlippedBitIsDamageEvenInTheLastBatch(t *testing.T) {
	eachWrittenSector(t, func(disk *memory, name string, one sector, _ bool) {
		for at := range one {
			one[at] ^= 1 << (at % 8)
			if _, err := open(disk.tiny()); !isDamage(err, name) {
				t.Fatalf("byte %d of a sector of %s: %v", at, name, err)
			}
			one[at] ^= 1 << (at % 8)
		}
	})
}

func TestABlankedSectorIsDamageUnlessItEndsTheLog(t *testing.T) {
	eachWrittenSector(t, func(disk *memory, name string, one sector, isLast bool) {
		clear(one)
		if _, err := open(disk.tiny()); isLast != (err == nil) || !isLast && !isDamage(err, name) {
			t.Fatalf("a sector of %s: %v", name, err)
		}
	})
}

func TestALostOrShortSegmentIsDamage(t *testing.T) {
	disk, s := filled(t)
	for _, in := range s.segments {
		name, lost, short := nameOf(in.number), disk.copy(), disk.copy()
		delete(lost.cached, name)
		short.cached[name].now = short.cached[name].now[:sectorBytes]
		for _, spoiled := range []*memory{lost, short} {
			if _, err := open(spoiled.tiny()); !isDamage(err, name) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestRotIsNoticedOnReadingToo(t *testing.T) {
	disk, s := filled(t)
	disk.cached[nameOf(0)].now[headerBytes] ^= 1
	if err := s.GetLog(1, new(raft.Log)); !isDamage(err, nameOf(0)) {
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
		disk, s := newStore(t)
		w := sectorWriter{segment: s.active()}
		for _, batch := range [][]byte{first, second} {
			w.batch = w.next
			w.write(batch)
			must(t, w.finish())
		}
		disk.put(nameOf(1), make([]byte, 4*sectorBytes))
		if s, err := open(disk.tiny()); err == nil {
			for index := s.directory.first; index < s.directory.next(); index++ {
				must(t, s.GetLog(index, new(raft.Log)))
			}
		}
	})
}

// fullFolder has no room for a new file while it is told so.
type fullFolder struct {
	folder
	isFull *atomic.Bool
}

func (f fullFolder) open(name string) (file, int64, error) {
	if f.isFull.Load() {
		return nil, 0, syscall.ENOSPC
	}
	return f.folder.open(name)
}

func TestAFullDiskMattersOnlyOnceTheNextSegmentIsNeeded(t *testing.T) {
	const sectors = 64 // and each entry takes one
	for _, isFreed := range []bool{true, false} {
		disk := fullFolder{newMemory(), new(atomic.Bool)}
		must(t, create(shelf{disk, sectors}))
		s, err := open(shelf{disk, sectors})
		must(t, err)
		disk.isFull.Store(true)
		for index := range uint64(sectors - 1) {
			must(t, s.StoreLog(&raft.Log{Index: index + 1}))
		}
		if _, err := s.spare(); err == nil {
			t.Fatal("the next segment was made on a full disk")
		}
		disk.isFull.Store(!isFreed)
		if err := s.StoreLog(&raft.Log{Index: sectors}); (err == nil) != isFreed {
			t.Errorf("with room again: %t, the append that fills the segment gives %v", isFreed, err)
		}
	}
}
