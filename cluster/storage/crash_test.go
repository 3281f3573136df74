package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/test/fault/disk"
)

const memoryDir = "/data"

// state is all that a directory shows when it is opened.
type state struct {
	cluster, nonce string
	generation     uint64
	term           uint64
	vote           string
	snapshot       uint64
	// terms has a digit for the term of each entry in the log, from first on.
	first uint64
	terms string
}

// contentOf gives entries and snapshots from part of a sector to several sectors.
func contentOf(term, index uint64) []byte {
	return bytes.Repeat(fmt.Appendf(nil, "%d-%d;", term, index), 1+int(index*index*37%700))
}

// stateOn opens the directory as a node would, and checks the content of its entries and its snapshot.
func stateOn(on Disk) (shown state, err error) {
	defer catchStop(&err)
	dir, err := Open(on, memoryDir, "n1", WAL)
	if err != nil {
		return shown, err
	}
	defer dir.Close()
	shown.cluster, shown.nonce = dir.Identity.Cluster, dir.Identity.Nonce
	if dir.Identity.IsBlank() {
		return shown, nil
	}
	generations, err := dir.Generations()
	if err != nil {
		return shown, err
	}
	shown.generation = uint64(len(generations.Seen))
	s, err := dir.Stores(hclog.NewNullLogger(), stop)
	if err != nil {
		return shown, err
	}
	defer s.Close()
	shown.term, _ = s.Stable.GetUint64([]byte(currentTermKey))
	shown.vote = thisRelease.read(s.Stable)
	shown.first, _ = s.Log.FirstIndex()
	last, _ := s.Log.LastIndex()
	for index := max(shown.first, 1); index <= last; index++ {
		var entry raft.Log
		if err := s.Log.GetLog(index, &entry); err != nil || index > 1 && !bytes.Equal(entry.Data, contentOf(entry.Term, index)) {
			return shown, fmt.Errorf("entry %d is wrong: %w", index, err)
		}
		shown.terms += fmt.Sprint(entry.Term)
	}
	if latest := s.Snapshots.Latest(); latest.ID != "" {
		_, source, _ := s.Snapshots.Open(latest.ID)
		defer source.Close()
		if content, err := io.ReadAll(source); err != nil || !bytes.Equal(content, contentOf(latest.Term, latest.Index)) {
			return shown, fmt.Errorf("the snapshot is wrong: %w", err)
		}
		shown.snapshot = latest.Index
	}
	return shown, nil
}

// life takes a directory through every kind of change. Before each, it gives expect the
// state that the change leads to. After each, it calls done.
func life(on Disk, expect func(state), done func()) (err error) {
	defer catchStop(&err)
	var now state
	step := func(change func() error) {
		expect(now)
		if err := change(); err != nil {
			stop(err)
		}
		done()
	}
	dir, err := Open(on, memoryDir, "n1", WAL)
	if err != nil {
		return err
	}
	defer dir.Close()
	id := dir.Identity
	now.nonce = id.Nonce
	step(func() error { return nil })

	id.Cluster = "c"
	now.cluster, now.term, now.vote, now.first, now.terms = "c", 1, "0 ", 1, "1"
	step(func() error {
		return dir.Found(id, raft.Configuration{Servers: []raft.Server{{ID: "n1", Address: "a"}}}, stop)
	})
	s, err := dir.Stores(hclog.NewNullLogger(), stop)
	if err != nil {
		return err
	}
	defer s.Close()

	vote := func(term uint64, candidate string) {
		now.term = term
		step(func() error { return s.Stable.SetUint64([]byte(currentTermKey), term) })
		now.vote = fmt.Sprint(term, " ", candidate)
		step(func() error { thisRelease.vote(s.Stable, term, candidate); return nil })
	}
	appendTo := func(last uint64) {
		if now.terms == "" {
			now.first = now.snapshot + 1
		}
		var entries []*raft.Log
		for index := now.first + uint64(len(now.terms)); index <= last; index++ {
			entries = append(entries, &raft.Log{Index: index, Term: now.term, Data: contentOf(now.term, index)})
		}
		now.terms += strings.Repeat(fmt.Sprint(now.term), len(entries))
		step(func() error { return s.Log.StoreLogs(entries) })
	}
	snapshot := func(index uint64) {
		now.snapshot = index
		step(func() error { return writeSnapshot(s, now.term, index, contentOf(now.term, index)) })
	}
	compact := func(through uint64) {
		now.first, now.terms = through+1, now.terms[through+1-now.first:]
		step(func() error { return s.Log.DeleteRange(1, through) })
	}
	install := func(index uint64) {
		now.first, now.terms = 0, "" // a start erases the log if Raft has not
		snapshot(index)
		step(func() error { return s.Log.DeleteRange(1, 100) })
	}

	vote(2, "a")
	appendTo(2)
	appendTo(9)
	now.generation = 1
	step(func() error {
		return dir.SaveGenerations(identity.Generations{Seen: map[string]identity.Generation{"n2": {}}})
	})
	vote(3, "b")
	now.terms = now.terms[:6]
	step(func() error { return s.Log.DeleteRange(7, 9) })
	appendTo(12)
	snapshot(10)
	compact(8)
	appendTo(20)
	snapshot(20)
	compact(19)
	install(30) // past the end of the log
	appendTo(35)
	vote(4, "a")
	install(33) // within the log, which has another term there
	appendTo(34)
	return nil
}

// expectation is what a crash may leave: the state before the change under way, or after it.
type expectation struct {
	mu            sync.Mutex
	before, after state
}

func (e *expectation) expect(next state) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.after = next
}

func (e *expectation) done() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.before = e.after
}

// check also requires that what a start has shown outlives a power cut.
func (e *expectation) check(left *disk.Memory) error {
	shown, err := stateOn(left.Mount())
	if err != nil {
		return err
	}
	isNew := e.before == state{} && shown == state{nonce: shown.nonce}
	if !isNew && shown != e.before && shown != e.after {
		return fmt.Errorf("it shows %+v, and neither %+v nor %+v", shown, e.before, e.after)
	}
	left.LosePowerKeeping(0)
	if again, err := stateOn(left.Mount()); err != nil || again != shown {
		return fmt.Errorf("it showed %+v, and after a power cut %+v: %w", shown, again, err)
	}
	return nil
}

func TestACrashAtEveryWriteLeavesTheStateBeforeOrAfter(t *testing.T) {
	machine, e := disk.NewMemory(disk.Options{}), new(expectation)
	crashes := map[disk.Files]int{}
	crash := func(op disk.Op) {
		e.mu.Lock()
		defer e.mu.Unlock()
		if !op.IsDone || t.Failed() {
			return
		}
		crashes[op.Files()]++
		for _, share := range []float64{-1, 0, 0.3, 0.5, 0.7, 0.9} { // the first is a kill
			left := machine.Clone()
			if share >= 0 {
				left.LosePowerKeeping(share)
			}
			if err := e.check(left); err != nil {
				t.Errorf("%v, keeping %v: %v", op, share, err)
			}
		}
	}
	machine.Watch(crash)
	must(t, life(machine.Mount(), e.expect, func() { e.done(); crash(disk.Op{Name: "a change", IsDone: true}) }))
	for files := disk.AnyFile; files <= disk.Snapshots; files++ {
		if crashes[files] == 0 {
			t.Errorf("no crash fell on %v", files)
		}
	}
}

func TestAFaultAtEveryWriteLeavesTheStateBeforeOrAfter(t *testing.T) {
	for _, fault := range []disk.Fault{disk.Failing, disk.FailingSyncs, disk.Full} {
		for grace, isStruck := int64(0), true; isStruck; grace++ {
			machine, e := disk.NewMemory(disk.Options{Seed: uint64(grace)}), new(expectation)
			machine.Grace.Store(grace)
			machine.Set(fault)
			failure := life(machine.Mount(), e.expect, e.done)
			isStruck = machine.Struck.Load() > 0
			if !isStruck && (failure != nil || grace < 50) {
				t.Fatalf("%d writes and syncs ended with %v", grace, failure)
			}
			killed, cut := machine.Clone(), machine.Clone()
			cut.LosePower()
			if err := errors.Join(e.check(killed), e.check(cut)); err != nil {
				t.Fatalf("on a disk that is %v after %d calls (%v): %v", fault, grace, failure, err)
			}
		}
	}
}

// Virtual time would stand still if a goroutine waited for a sync.Mutex whose holder waits for the disk.
func TestEveryWaitForAHungDiskLetsVirtualTimePass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := disk.NewMemory(disk.Options{SyncTime: time.Millisecond})
		must(t, withStoresOn(machine.Mount(), memoryDir, WAL, func(s *Stores) {
			appendEntries(t, s, 2, 200)
			machine.Set(disk.Hung)
			var writers sync.WaitGroup
			writers.Go(func() { appendEntries(t, s, 201, 2000) })
			writers.Go(func() { _ = s.Log.DeleteRange(1, 100) })
			writers.Go(func() { thisRelease.vote(s.Stable, 2, "a") })
			writers.Go(func() { takeSnapshot(t, s, 150) })
			time.Sleep(time.Second)
			writers.Go(s.Snapshots.evict)
			time.Sleep(time.Second)
			must(t, s.Log.GetLog(200, new(raft.Log)))
			if overdue := s.Log.Overdue(); overdue < 1900*time.Millisecond || overdue > 2*time.Second {
				t.Errorf("after 2s the write is %v overdue", overdue)
			}
			machine.Set(disk.Healthy)
			writers.Wait()
			if last, _ := s.Log.LastIndex(); last != 2000 || s.Log.Overdue() != 0 {
				t.Errorf("the log ends at %d, and a write is %v overdue", last, s.Log.Overdue())
			}
		}))
	})
}
