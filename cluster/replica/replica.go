// Package replica is a node's copy of the state machine, and the lock around it. One
// goroutine applies entries, and any number read.
package replica

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/clock"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/cluster/usage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// Proposer has the node's own requests, which the replica answers. See package proposer.
type Proposer interface {
	Incarnation() ticket.Incarnation
	Claim(fsm.BatchID) iter.Seq[*fsm.Request]
	Woken()
	Applied(fsm.BatchID)
	Reconcile([]fsm.Member)
}

// Reclaimer frees the memory of deleted data. See package reclaim.
type Reclaimer interface {
	Discarded(values int, bytes int64)
	Resized(bytes int64)
	Hold() (release func())
}

// Config is what a Replica needs of its node. Its functions are called by the goroutine
// that applies entries, with the replica unlocked but for the last three.
type Config struct {
	Observer  Observer
	Proposer  Proposer
	Reclaimer Reclaimer
	Usage     *usage.Table
	Clock     *clock.Clock
	Random    func() uint64
	Logger    hclog.Logger

	// RecordLevel must store a new level before it returns.
	RecordLevel func(level.Level)
	// NoteMaster is called after each entry, before any read index is released for it.
	NoteMaster func(fsm.Master)
	// NoteShards is called after each entry, before its requests are answered. It must not wait.
	NoteShards func(*shard.State)
	// Advanced is called after each entry.
	Advanced func(fsm.Index)
	// ExpectDeadline is told the state machine's next deadline after each entry.
	ExpectDeadline func(logical.Time)
	// NeedEviction is called after each entry that leaves keys to evict.
	NeedEviction func()
	// AwaitFence returns once a fence is committed.
	AwaitFence func(fsm.Fence)
	// MeterLock is told of each grant that begins or ends.
	MeterLock func(lock.Event)
	// Relay is told of each PUBLISH on a shard, with the term of its entry.
	Relay func(term fsm.Term, channel, message string)
}

// Replica is a node's state machine.
type Replica struct {
	config Config

	// Only the goroutine that applies entries changes the machine, so that one reads it without the lock.
	access  *access
	machine *fsm.Machine
	marks   marks
	// writing is held by that goroutine, and by whatever must come between two entries but can go on beside reads.
	writing sched.Gate
	// entry is the one that is being applied.
	entry applying

	// These are copies of the machine's, so that those who ask wait for no slow entry.
	applied, level atomic.Uint64
	announced      atomic.Pointer[[]fsm.Member]
	outlook        atomic.Pointer[fsm.Outlook]
}

type applying struct {
	index fsm.Index
	term  fsm.Term
	time  logical.Time
	// isReplayed means that the node has yet to catch up for the first time.
	isReplayed bool
	fences     int
	// since is when it began, or when its last heavy command ended.
	since time.Time
}

// New returns an empty Replica.
func New(config Config) *Replica {
	r := &Replica{config: config}
	r.machine = fsm.New(r.events())
	r.access = newAccess(r.machine.Reader())
	r.outlook.Store(r.machine.Outlook())
	r.level.Store(uint64(level.First))
	r.announced.Store(new([]fsm.Member))
	return r
}

// Read runs reads as of a time. See fsm.Reader.Read. It gives up with peer.ErrTryAgain if an entry
// keeps it waiting for a timeout.
func (r *Replica) Read(timeout time.Duration, request *fsm.Request, at logical.Time, maxBytes int) (premature bool, _ error) {
	if !r.access.read(timeout, func(reader fsm.Reader) { premature = reader.Read(request, at, r.config.Random(), maxBytes) }) {
		return false, peer.ErrTryAgain
	}
	return premature, nil
}

// Inspect shows the state machine as it is, and the node's best guess of the time. Writes wait for look.
func (r *Replica) Inspect(look func(m *fsm.Machine, now logical.Time)) {
	r.InspectUntil(context.Background(), look)
}

// InspectUntil is Inspect, but reports false if ctx ends while an entry keeps it waiting.
func (r *Replica) InspectUntil(ctx context.Context, look func(m *fsm.Machine, now logical.Time)) bool {
	return r.access.inspect(ctx, func() { look(r.machine, r.now(r.machine.Progress())) })
}

// Figures returns those of the last entry applied, and waits for no other.
func (r *Replica) Figures() fsm.Figures { return r.outlook.Load().Figures }

// Now returns the node's best guess of the time, and waits for no entry.
func (r *Replica) Now() logical.Time { return r.now(r.outlook.Load().Progress) }

func (r *Replica) now(last fsm.Progress) logical.Time {
	return clock.Resume(last, r.config.Clock.Latest(), 0, false)
}

// Applied returns the index of the last entry applied.
func (r *Replica) Applied() fsm.Index { return fsm.Index(r.applied.Load()) }

// Level returns the level that is on record. Every member can read what that level writes.
func (r *Replica) Level() level.Level { return level.Level(r.level.Load()) }

// Announced returns the nodes that have logged a hello. The slice must not be changed,
// and its sequences are out of date.
func (r *Replica) Announced() []fsm.Member { return *r.announced.Load() }

// Apply applies an entry, and answers the node's own requests in it.
func (r *Replica) Apply(index fsm.Index, term fsm.Term, data []byte) error {
	entry, err := fsm.DecodeEntry(data)
	if err != nil {
		return fmt.Errorf("cannot apply entry %d: %w", index, err)
	}
	var own iter.Seq[*fsm.Request]
	batch, isBatch := entry.Body.(*fsm.Batch)
	if isBatch && r.machine.Admits(term, entry) {
		own = r.config.Proposer.Claim(batch.ID)
	}
	r.write(func() {
		r.entry = applying{index: index, term: term, time: entry.Stamp.Time, isReplayed: r.config.Proposer.Incarnation() == 0, since: time.Now()}
		r.machine.Apply(index, term, entry, own)
		r.marks.entryApplied(r.machine)
		if r.entry.isReplayed {
			r.config.Usage.ResetAll(entry.Stamp.Time)
		}
		r.config.Observer.Applied(r.machine)
	})
	r.recordLevel(r.machine.Level())
	if own != nil {
		r.config.Proposer.Applied(batch.ID)
	} else if _, ok := entry.Body.(fsm.Hello); ok {
		r.config.Proposer.Reconcile(r.machine.Members())
	}
	r.advance(index)
	figures := &r.outlook.Load().Figures
	r.config.Reclaimer.Resized(figures.KeyBytes)
	r.config.ExpectDeadline(figures.NextDeadline)
	if figures.NeedsEviction {
		r.config.NeedEviction()
	}
	return nil
}

// Work returns that of the last entry. Only the goroutine that applies entries may call it.
func (r *Replica) Work() int { return r.machine.Work() }

// Skip passes over an entry that is Raft's own.
func (r *Replica) Skip(index fsm.Index) {
	r.write(func() { r.machine.Skip(index) })
	r.advance(index)
}

func (r *Replica) write(change func()) {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.access.beginWrite(func() (release func()) {
		r.machine.Fork()
		return r.config.Reclaimer.Hold()
	})
	change()
	outlook := r.machine.Outlook()
	r.outlook.Store(outlook)
	r.config.NoteShards(outlook.Figures.Shards)
	r.config.Usage.Follow(&outlook.Figures, outlook.Progress.Time)
	r.access.endWrite(r.machine.Reader())
}

// showGrants lets the lookout renew the grants that the present entry has made so far.
func (r *Replica) showGrants() { r.outlook.Store(r.outlook.Load().WithGrantsOf(r.machine)) }

func (r *Replica) recordLevel(reached level.Level) {
	if reached > r.Level() {
		r.config.RecordLevel(reached)
		r.level.Store(uint64(reached))
	}
}

func (r *Replica) advance(index fsm.Index) {
	isSameRun := func(a, b fsm.Member) bool { return a.Incarnation == b.Incarnation }
	if members := r.machine.Members(); !slices.EqualFunc(members, r.Announced(), isSameRun) {
		r.announced.Store(new(slices.Clone(members)))
	}
	r.config.NoteMaster(r.machine.Master())
	r.applied.Store(uint64(index))
	r.config.Advanced(index)
}

// ReportGap tells the Observer that it cannot count on having seen every event.
func (r *Replica) ReportGap() {
	r.writing.Lock()
	defer r.writing.Unlock()
	r.config.Observer.EntriesSkipped()
}

// Freeze takes a snapshot, in constant time. release must be called once it has been used.
func (r *Replica) Freeze() (snapshot *fsm.Snapshot, release func()) {
	r.writing.Lock()
	defer r.writing.Unlock()
	return r.machine.Snapshot(), r.config.Reclaimer.Hold()
}

// Load builds the state of a snapshot aside. install swaps it in whole.
func (r *Replica) Load(snapshot io.Reader) (install func(), _ error) {
	machine, err := fsm.Restore(snapshot, r.events())
	if err != nil {
		return nil, err
	}
	r.recordLevel(machine.Level())
	return func() {
		r.write(func() {
			if old := r.machine; old.Progress().Index > 0 {
				r.config.Reclaimer.Discarded(0, old.State().Keys.Bytes())
			}
			r.machine = machine
			r.config.Usage.ResetAll(machine.Progress().Time)
			r.config.Observer.EntriesSkipped()
			r.config.Observer.Applied(machine)
		})
		r.config.Proposer.Reconcile(machine.Members())
		r.advance(machine.Progress().Index)
	}, nil
}
