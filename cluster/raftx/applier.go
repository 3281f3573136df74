package raftx

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// Raft's queue to the state machine has 128 slots, and once they are full it commits nothing.
// Leases must be renewed through the log however long an entry takes. So Raft only says how far
// the log is committed, and a goroutine of ours applies it. To Raft that makes an entry applied
// early, so whatever waits for one of Raft's futures then waits for the applier too.

const (
	// maxBacklog is how many entries Raft may get ahead by, so that a node that cannot keep
	// up falls behind in its log, and is sent a snapshot.
	maxBacklog = 1024
	// slowEntry is how long one entry must take for that limit to be lifted.
	slowEntry = 50 * time.Millisecond
)

// applier applies the committed entries, in order.
type applier struct {
	wake sched.Signal
	// queued is the last entry that Raft has handed over.
	queued atomic.Uint64
	// busySince is when the present entry began, as a time since epoch. It is 0 between entries.
	busySince atomic.Int64
	epoch     time.Time
	// arrived is the index of the latest snapshot that a leader has begun to send.
	arrived atomic.Uint64
	stopped chan struct{}

	mu sync.Mutex
	// done is the last entry applied, and jobs is what waits for later ones.
	done uint64
	jobs []job
	// install, if set, puts a snapshot in place of the entries that are left up to its index.
	install *job
}

type job struct {
	after uint64
	run   func()
}

func newApplier() *applier {
	return &applier{wake: sched.NewSignal(), epoch: time.Now().Add(-time.Second), stopped: make(chan struct{})}
}

// enqueue is called on Raft's goroutine for the state machine.
func (r *Raft) enqueue(index uint64) {
	a := r.applier
	a.queued.Store(index)
	a.wake.Raise()
	for a.isFull() && sched.Sleep(r.ctx, time.Millisecond) {
	}
}

func (a *applier) isFull() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.queued.Load()-a.done > maxBacklog && a.busyFor() < slowEntry
}

func (a *applier) busyFor() time.Duration {
	if since := time.Duration(a.busySince.Load()); since != 0 {
		return time.Since(a.epoch) - since
	}
	return 0
}

// IsBusy reports whether the entry that is being applied is a slow one.
func (r *Raft) IsBusy() bool { return r.applier.busyFor() >= slowEntry }

// after runs a job once an entry has been applied, and before the next is. If that is so already,
// it runs the job at once. The job must be brief.
func (a *applier) after(index uint64, run func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if index <= a.done {
		run()
	} else {
		a.jobs = append(a.jobs, job{index, run})
	}
}

// finish notes an entry that has been applied, or a snapshot that has been installed.
func (a *applier) finish(index uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.done = index
	a.jobs = slices.DeleteFunc(a.jobs, func(j job) bool {
		if j.after <= index {
			j.run()
		}
		return j.after <= index
	})
}

// supersede has a snapshot installed as soon as the present entry is applied.
func (a *applier) supersede(index uint64, install func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.install = &job{index, install}
	a.queued.Store(index)
	a.wake.Raise()
}

// next returns the snapshot to install now, or else the entry to apply, or else 0.
func (a *applier) next() (install *job, index uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	install, a.install = a.install, nil
	if install != nil || a.done == a.queued.Load() {
		return install, 0
	}
	return nil, a.done + 1
}

func (a *applier) isSuperseded() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.install != nil
}

// applyCommitted runs until the node stops.
func (r *Raft) applyCommitted() {
	a := r.applier
	defer close(a.stopped)
	for r.ctx.Err() == nil {
		switch install, index := a.next(); {
		case install != nil:
			install.run()
			a.finish(install.after)
		case index == 0:
			select {
			case <-a.wake:
			case <-r.ctx.Done():
			}
		default:
			if err := r.apply(index); err == nil {
				a.finish(index)
			} else if !a.isSuperseded() { // else the entry has been erased for the snapshot
				r.config.Fatal(fmt.Errorf("the log in %s: %w", r.config.Dir, err))
				return
			}
		}
	}
}

func (r *Raft) apply(index uint64) (err error) {
	var entry raft.Log
	if r.stores.Log.GetLog(index, &entry) != nil {
		return fmt.Errorf("entry %d is committed, and is missing", index)
	}
	began := time.Since(r.applier.epoch)
	r.applier.busySince.Store(int64(began))
	defer r.applier.busySince.Store(0)
	switch entry.Type {
	case raft.LogCommand:
		err = r.config.Machine.Apply(fsm.Index(index), fsm.Term(entry.Term), entry.Data)
	case raft.LogConfiguration:
		r.config.Members.Commit(decode(raft.DecodeConfiguration(entry.Data)), fsm.Index(index))
		r.config.Machine.Skip(fsm.Index(index))
	default: // Raft hands over no other kind
		return nil
	}
	r.compactor.grown(len(entry.Data), r.config.Machine.Work(), time.Since(r.applier.epoch)-began)
	return err
}

// Committed returns an entry that is committed, whether or not it has been applied. Its data is
// nil if it is Raft's own.
func (r *Raft) Committed(index fsm.Index) (term fsm.Term, data []byte, found bool) {
	var entry raft.Log
	if uint64(index) > r.raft.CommitIndex() || r.stores.Log.GetLog(uint64(index), &entry) != nil {
		return 0, nil, false
	}
	if entry.Type != raft.LogCommand {
		entry.Data = nil
	}
	return fsm.Term(entry.Term), entry.Data, true
}

// AwaitCommit waits until more may be committed, and reports false if the node stops. Only
// the Machine may call it, while it applies an entry.
func (r *Raft) AwaitCommit() bool {
	select {
	case <-r.applier.wake:
	case <-time.After(pollInterval): // Raft does not tell of its own entries
	case <-r.ctx.Done():
	}
	return r.ctx.Err() == nil
}

// HasArrived reports whether a leader has sent a snapshot that includes an entry. The entries
// that follow that one may then never come.
func (r *Raft) HasArrived(index fsm.Index) bool { return r.applier.arrived.Load() >= uint64(index) }
