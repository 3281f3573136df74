package cluster

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// replica is the state machine as Raft sees it, and the lock around it.
type replica struct {
	node *Node
	core *core // set before Raft first calls

	mu      sync.RWMutex
	machine *fsm.Machine
	marks   marks

	// applied is the machine's index. Raft's own applied index means only queued.
	applied atomic.Uint64
	// level is the machine's, once the data directory has it on record.
	level atomic.Uint64
	// members is a copy of the machine's, so that health checks wait for no slow entry.
	members atomic.Pointer[[]fsm.Member]
}

var _ raft.BatchingFSM = (*replica)(nil)

func newReplica(n *Node) *replica {
	return &replica{node: n, machine: fsm.New(events{n.config.Observer, n})}
}

// Read runs reads as of a time from ReadPoint or StalePoint. See fsm.Machine.Read.
func (n *Node) Read(request *fsm.Request, at logical.Time, maxBytes int) (ran int, premature bool) {
	n.replica.mu.RLock()
	defer n.replica.mu.RUnlock()
	return n.replica.machine.Read(request, at, rand.Uint64(), maxBytes)
}

// Inspect shows this node's replica, as it is, and its best guess of the time.
func (n *Node) Inspect(look func(m *fsm.Machine, now logical.Time)) {
	n.replica.mu.RLock()
	defer n.replica.mu.RUnlock()
	look(n.replica.machine, resume(n.replica.machine.Progress(), n.clock.get(), 0, false))
}

func (r *replica) progress() fsm.Progress {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.machine.Progress()
}

// announced returns the nodes that have announced themselves. It must not be changed,
// and its sequences are out of date.
func (r *replica) announced() []fsm.Member {
	if members := r.members.Load(); members != nil {
		return *members
	}
	return nil
}

func (r *replica) Apply(log *raft.Log) any { return r.ApplyBatch([]*raft.Log{log})[0] }

func (r *replica) ApplyBatch(logs []*raft.Log) []any {
	l := r.node.leading()
	if l != nil {
		l.noticeCommits()
	}
	for _, queued := range logs {
		log, err := r.core.withData(queued)
		if err != nil {
			r.node.config.Fatal(err)
		}
		r.apply(log)
		r.core.compactor.grown(len(log.Data))
		r.advanced(fsm.Index(log.Index))
	}
	// Only this goroutine changes the machine, so it reads it without the lock.
	r.node.reclaimer.Resized(r.machine.State().Keys.Bytes())
	if l != nil {
		l.expectDeadline(r.machine.State().NextDeadline())
	}
	return make([]any, len(logs))
}

func (r *replica) apply(log *raft.Log) {
	index, term := fsm.Index(log.Index), fsm.Term(log.Term)
	if log.Type == raft.LogConfiguration {
		r.node.rosterCommitted(raft.DecodeConfiguration(log.Data), index)
	}
	if log.Type != raft.LogCommand {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.machine.Skip(index)
		return
	}
	entry, err := fsm.DecodeEntry(log.Data)
	if err != nil {
		r.node.config.Fatal(fmt.Errorf("cannot apply entry %d of the log in %s: %w", index, r.node.config.Dir, err))
	}
	var own *flight
	if batch, ok := entry.Body.(*fsm.Batch); ok && r.machine.Admits(term, entry) {
		own = r.node.proposer.claim(batch.ID)
	}
	r.mu.Lock()
	r.machine.Apply(index, term, entry, own.requests())
	r.marks.entryApplied(r.machine)
	r.node.config.Observer.Applied(r.machine)
	r.mu.Unlock()
	r.node.recordLevel(r.machine.Level())
	if own != nil {
		r.node.proposer.landed(own)
	} else if _, ok := entry.Body.(fsm.Hello); ok {
		r.node.proposer.reconcile(r.machine.Members())
	}
}

func (r *replica) advanced(index fsm.Index) {
	isSameRun := func(a, b fsm.Member) bool { return a.Incarnation == b.Incarnation }
	if members := r.machine.Members(); !slices.EqualFunc(members, r.announced(), isSameRun) {
		r.members.Store(new(slices.Clone(members)))
	}
	r.node.noteMaster(r.machine.Master())
	r.applied.Store(uint64(index))
	r.node.reader.release()
}

// reportGap tells the server that it cannot count on having seen every event.
func (r *replica) reportGap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.node.config.Observer.EntriesSkipped()
}

// freeze takes a snapshot. release must be called once it has been used.
func (r *replica) freeze() (snapshot *fsm.Snapshot, release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.machine.Snapshot(), r.node.reclaimer.Hold()
}

func (r *replica) Snapshot() (raft.FSMSnapshot, error) {
	snapshot, release := r.freeze()
	return &frozen{snapshot, release, r.node}, nil
}

// Restore builds the new state aside, and swaps it in whole.
func (r *replica) Restore(content io.ReadCloser) error {
	n, meta := r.node, r.core.stores.Snapshots.Latest()
	machine, err := fsm.Restore(content, events{n.config.Observer, n})
	if err != nil {
		if !errors.Is(err, wire.ErrTooNew) {
			err = &storage.DamageError{Path: r.core.stores.Snapshots.Path(meta.ID), Cause: err}
		}
		n.config.Fatal(err)
	}
	n.recordLevel(machine.Level())
	n.rosterCommitted(meta.Configuration, fsm.Index(meta.Index))
	r.mu.Lock()
	if old := r.machine; old.Progress().Index > 0 {
		n.reclaimer.Discarded(0, old.State().Keys.Bytes())
	}
	r.machine = machine
	n.config.Observer.EntriesSkipped()
	n.config.Observer.Applied(machine)
	r.mu.Unlock()

	if n.core.Load() != nil { // it came from the leader, not from this node's disk
		r.core.stores.Log.Superseded(meta.Index)
	}
	r.core.compactor.restored(meta)
	n.proposer.reconcile(machine.Members())
	r.advanced(machine.Progress().Index)
	return nil
}

// events passes on to the server what the state machine does for this node.
type events struct {
	Observer
	node *Node
}

func (e events) Discarded(values int, bytes int64) { e.node.reclaimer.Discarded(values, bytes) }

func (e events) Woken(id ticket.ID, token int64) {
	if id.Incarnation == e.node.proposer.currentIncarnation() {
		e.node.proposer.woken()
		e.Observer.Woken(id.Serial, token)
	}
}

func (e events) TicketsDropped(incarnation ticket.Incarnation) {
	if incarnation == e.node.proposer.currentIncarnation() {
		e.Observer.TicketsDropped()
	}
}

func (e events) ScriptLogged(level int, message string) {
	levels := [...]hclog.Level{hclog.Trace, hclog.Debug, hclog.Info, hclog.Warn}
	e.node.config.Logger.Log(levels[level], "a script says", "message", strconv.Quote(message))
}

func (e events) Panicked(command, trace string) {
	e.node.config.Logger.Error("a command failed on a bug in Latchkey; please report it", "command", command, "trace", trace)
}
