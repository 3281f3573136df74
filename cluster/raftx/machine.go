package raftx

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Machine is the node's state machine. See replica.Replica.
type Machine interface {
	Apply(index fsm.Index, term fsm.Term, data []byte) error
	Skip(fsm.Index)
	EndRun()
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
	for _, entry := range entries {
		if err := m.apply(entry); err != nil {
			m.config.Fatal(fmt.Errorf("the log in %s: %w", m.config.Dir, err))
		}
	}
	m.config.Machine.EndRun()
	return make([]any, len(entries))
}

func (m machine) apply(queued *raft.Log) error {
	entry, err := m.withData(queued)
	if err != nil {
		return err
	}
	index := fsm.Index(entry.Index)
	m.compactor.grown(len(entry.Data))
	if entry.Type == raft.LogCommand {
		return m.config.Machine.Apply(index, fsm.Term(entry.Term), entry.Data)
	}
	if entry.Type == raft.LogConfiguration {
		m.config.Members.Commit(decode(raft.DecodeConfiguration(entry.Data)), index)
	}
	m.config.Machine.Skip(index)
	return nil
}

func (m machine) Snapshot() (raft.FSMSnapshot, error) {
	snapshot, release := m.config.Machine.Freeze()
	return frozen{m.Raft, snapshot, release}, nil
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
	m.config.Members.Commit(decode(meta.Configuration), fsm.Index(meta.Index))
	select {
	case <-m.started: // it came from the leader, so Raft erases the log next
		if last, _ := m.stores.Log.LastIndex(); last > meta.Index { // else the tail of an earlier install stands
			m.compactor.erased.Store(&erasedTail{meta.Index, last})
		}
	default:
	}
	m.compactor.restored(meta)
	install()
	return nil
}
