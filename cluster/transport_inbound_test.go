package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/storage"
)

// installer is a state machine that does for Raft what replica does, and tells what it applies.
type installer struct {
	raft.FSM
	core    *core
	applied chan uint64
}

func (m installer) Apply(log *raft.Log) any {
	m.applied <- log.Index
	return nil
}

func (m installer) Restore(io.ReadCloser) error {
	meta := m.core.stores.Snapshots.Latest()
	m.core.stores.Log.Superseded(meta.Index)
	m.core.compactor.restored(meta)
	return nil
}

// ledNode is Raft on real stores, and the test is its leader.
type ledNode struct {
	installer
	t *testing.T
}

var pair = raft.Configuration{Servers: []raft.Server{{ID: "leader", Address: "leader"}, {ID: "led", Address: "led", Suffrage: raft.Nonvoter}}}

func newLedNode(t *testing.T) ledNode {
	fatal := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	n := &Node{ctx: t.Context(), config: Config{ID: "led", ElectionTimeout: time.Hour, Logger: hclog.NewNullLogger()}}
	dir, err := storage.Open(storage.SystemDisk{}, t.TempDir(), n.config.ID, storage.WAL)
	fatal(err)
	t.Cleanup(dir.Close)
	id := dir.Identity
	id.Cluster = "c"
	fatal(dir.Found(id, pair, fatal))
	c := &core{transport: newTransport(n)}
	c.stores, err = dir.Stores(n.config.Logger, fatal)
	fatal(err)
	c.compactor = newCompactor(n, c)
	machine := installer{core: c, applied: make(chan uint64, 100)}
	c.Raft, err = raft.NewRaft(n.raftConfig(), machine, c.stores.Log, c.stores.Stable, c.stores.Snapshots, c.transport)
	fatal(err)
	n.directory.init()
	n.core.Store(c)
	t.Cleanup(func() { fatal(errors.Join(c.Shutdown().Error(), c.stores.Close())) })
	return ledNode{machine, t}
}

// append sends the entries after prev, up to last, of a leader whose log is all of its own term but for the first.
func (n ledNode) append(term, prev, last, committed uint64) {
	n.t.Helper()
	request := &raft.AppendEntriesRequest{RPCHeader: headerOf("leader"), Term: term, PrevLogEntry: prev, PrevLogTerm: term, LeaderCommitIndex: committed}
	if prev == 1 {
		request.PrevLogTerm = 1
	}
	for index := prev + 1; index <= last; index++ {
		request.Entries = append(request.Entries, &raft.Log{Index: index, Term: term})
	}
	if result := n.core.transport.serveAppend(n.core, request); !result.Response.(*raft.AppendEntriesResponse).Success {
		n.t.Fatalf("entries %d to %d were refused", prev+1, last)
	}
}

func (n ledNode) install(term, index uint64) {
	n.t.Helper()
	request := &raft.InstallSnapshotRequest{
		RPCHeader: headerOf("leader"), SnapshotVersion: raft.SnapshotVersionMax, Term: term,
		LastLogIndex: index, LastLogTerm: term, Configuration: raft.EncodeConfiguration(pair), ConfigurationIndex: 1, Size: 1,
	}
	if result := n.core.transport.serveInstall(n.core, request, bytes.NewReader([]byte{0})); result.Error != nil {
		n.t.Fatal(result.Error)
	}
}

func TestAppendsGoOnAfterASnapshot(t *testing.T) {
	const snapshot = 10
	for _, staleTail := range []uint64{snapshot - 1, snapshot, snapshot + 1, snapshot + 5} {
		// Each pair is an append's previous entry and its last. One is repeated when its answer is lost.
		for _, appends := range [][][2]uint64{
			{{snapshot, 13}},
			{{snapshot, snapshot}, {snapshot, 11}, {11, 13}},
			{{snapshot, 12}, {snapshot, 13}},
			{{5, 8}, {8, 13}},
		} {
			t.Run(fmt.Sprint(staleTail, appends), func(t *testing.T) {
				n := newLedNode(t)
				n.append(2, 1, staleTail, 1)
				n.install(3, snapshot)
				for _, sent := range appends {
					n.append(3, sent[0], sent[1], sent[1])
				}
				if applied := []uint64{<-n.applied, <-n.applied, <-n.applied}; !slices.Equal(applied, []uint64{11, 12, 13}) {
					t.Errorf("it applied %v", applied)
				}
			})
		}
	}
}

func TestAppendsDoNotPileUpBehindABusyRaft(t *testing.T) {
	t.Parallel()
	n := newLedNode(t)
	n.core.transport.turn <- struct{}{}
	request := &raft.AppendEntriesRequest{RPCHeader: headerOf("leader"), Term: 2, PrevLogEntry: 1, PrevLogTerm: 1}
	if err := n.core.transport.serveAppend(n.core, request).Error; !errors.Is(err, errBusy) {
		t.Errorf("the answer is %v", err)
	}
}
