package raftx

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Machine is the node's state machine. See replica.Replica.
type Machine interface {
	Apply(index fsm.Index, term fsm.Term, data []byte) error
	Work() int
	Skip(fsm.Index)
	// Applied is needed because Raft's own applied index means only queued.
	Applied() fsm.Index
	Freeze() (snapshot *fsm.Snapshot, release func())
	Load(snapshot io.Reader) (install func(), _ error)
}

// machine is the state machine as Raft sees it.
type machine struct{ *Raft }

var _ raft.BatchingFSM = machine{}

func (m machine) Apply(entry *raft.Log) any { return m.ApplyBatch([]*raft.Log{entry})[0] }

func (m machine) ApplyBatch(entries []*raft.Log) []any {
	if l := m.leader.Load(); l != nil {
		l.noticeCommits()
	}
	m.enqueue(entries[len(entries)-1].Index)
	return make([]any, len(entries))
}

// Snapshot must not wait for the entries that Raft has handed over, or Raft would hand over no more.
func (m machine) Snapshot() (raft.FSMSnapshot, error) {
	f := &frozen{Raft: m.Raft, isTaken: make(chan struct{})}
	m.applier.after(m.applier.queued.Load(), func() {
		f.snapshot, f.release = m.config.Machine.Freeze()
		close(f.isTaken)
	})
	return f, nil
}

func (m machine) Restore(content io.ReadCloser) error {
	meta := m.stores.Snapshots.Latest()
	install, err := m.config.Machine.Load(content)
	if err != nil {
		if !errors.Is(err, wire.ErrTooNew) {
			err = &storage.DamageError{Path: m.stores.Snapshots.Path(meta.ID), Cause: err}
		}
		m.config.Fatal(err)
		return err
	}
	m.compactor.restored(meta)
	takeOver := func() {
		m.config.Members.Commit(decode(meta.Configuration), fsm.Index(meta.Index))
		install()
	}
	select {
	case <-m.started: // it came from the leader, so Raft erases the log next
		if last, _ := m.stores.Log.LastIndex(); last > meta.Index { // else the tail of an earlier install stands
			m.compactor.erased.Store(&erasedTail{meta.Index, last})
		}
		// Raft neither votes nor appends until this returns, so it must not wait for a slow entry.
		m.applier.supersede(meta.Index, takeOver)
	default:
		takeOver()
		m.applier.queued.Store(meta.Index)
		m.applier.finish(meta.Index)
	}
	return nil
}
