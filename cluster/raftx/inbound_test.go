package raftx

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/members"
	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
)

// recorder is a Machine that tells what it applies.
type recorder struct {
	Machine
	applied chan uint64
}

func (m recorder) Apply(index fsm.Index, _ fsm.Term, _ []byte) error {
	m.applied <- uint64(index)
	return nil
}

func (recorder) Work() int                      { return 0 }
func (recorder) Skip(fsm.Index)                 {}
func (recorder) Load(io.Reader) (func(), error) { return func() {}, nil }

// ledNode is Raft on real stores, and the test is its leader.
type ledNode struct {
	*Raft
	applied chan uint64
	t       *testing.T
}

var pair = raft.Configuration{Servers: []raft.Server{{ID: "leader", Address: "leader"}, {ID: "led", Address: "led", Suffrage: raft.Nonvoter}}}

func newLedNode(t *testing.T) ledNode {
	fatal := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	dir, err := storage.Open(storage.SystemDisk{}, t.TempDir(), "led", storage.WAL)
	fatal(err)
	t.Cleanup(dir.Close)
	id := dir.Identity
	id.Cluster = "c"
	fatal(dir.Found(id, pair, fatal))
	applied := make(chan uint64, 100)
	r, err := Start(t.Context(), dir, Config{
		ID: "led", ElectionTimeout: time.Hour, SnapshotBytes: DefaultSnapshotBytes, Machine: recorder{applied: applied},
		Members: members.NewView(members.Config{Self: func() identity.Identity { return id }}),
		Synced:  func(time.Duration) {}, Random: rand.Uint64, Logger: hclog.NewNullLogger(), Fatal: fatal,
	})
	fatal(err)
	stopped := make(chan error)
	go func() { stopped <- r.Run(func(*Leader) {}, func() {}) }()
	t.Cleanup(func() { fatal(<-stopped) })
	return ledNode{r, applied, t}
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
	if result, _ := n.serveAppend(request); !result.(*raft.AppendEntriesResponse).Success {
		n.t.Fatalf("entries %d to %d were refused", prev+1, last)
	}
}

func (n ledNode) install(term, index uint64) {
	n.t.Helper()
	request := &raft.InstallSnapshotRequest{
		RPCHeader: headerOf("leader"), SnapshotVersion: raft.SnapshotVersionMax, Term: term,
		LastLogIndex: index, LastLogTerm: term, Configuration: raft.EncodeConfiguration(pair), ConfigurationIndex: 1, Size: 1,
	}
	if _, err := n.serveInstall(request, bytes.NewReader([]byte{0})); err != nil {
		n.t.Fatal(err)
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

func TestAnErasedTailConflictsUntilTheNextAppend(t *testing.T) {
	n := newLedNode(t)
	n.append(2, 1, 20, 1)
	n.install(3, 5)
	n.install(3, 10)
	seen := log{n.stores.Log, n.Raft}
	var entry raft.Log
	if err := seen.GetLog(11, &entry); err != nil || entry.Term != 0 {
		t.Errorf("entry 11 is of term %d: %v", entry.Term, err)
	}
	n.append(3, 10, 11, 10)
	if err := seen.GetLog(12, &entry); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("entry 12 gives %v", err)
	}
}

func TestASnapshotThatIsCutShortGoesOnFailing(t *testing.T) {
	var sent bytes.Buffer
	snapshot := &sizedReader{rest: io.LimitedReader{R: &sent, N: 2}}
	for range 2 {
		sent.WriteByte(0)
		if _, err := io.ReadAll(snapshot); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("reading it gives %v", err)
		}
	}
}

func TestAppendsDoNotPileUpBehindABusyRaft(t *testing.T) {
	t.Parallel()
	n := newLedNode(t)
	n.turn <- struct{}{}
	request := &raft.AppendEntriesRequest{RPCHeader: headerOf("leader"), Term: 2, PrevLogEntry: 1, PrevLogTerm: 1}
	if _, err := n.serveAppend(request); !errors.Is(err, errNoTurn) {
		t.Errorf("the answer is %v", err)
	}
}

func TestASlowEntryHoldsUpNeitherCommitsNorAnInstall(t *testing.T) {
	const last, snapshot = 3 * maxBacklog, 4 * maxBacklog
	n := newLedNode(t)
	n.append(2, 1, 200, 200) // the recorder has room for 100, and then hangs
	for index := uint64(200); index < last; index += 8 {
		n.append(2, index, index+8, index+8)
	}
	n.install(2, snapshot)
	n.append(2, snapshot, snapshot+1, snapshot+1)
	count := 0
	for <-n.applied <= snapshot {
		count++
	}
	if count > cap(n.applied)+1 {
		t.Errorf("it has applied %d entries that the snapshot covers", count)
	}
}

func TestADeposedLeaderCannotPassOnItsSuccessorsEntries(t *testing.T) {
	n := newLedNode(t)
	n.append(2, 1, 2, 1)
	entries := &raft.AppendEntriesRequest{RPCHeader: headerOf("leader"), Term: 2, PrevLogEntry: 2, PrevLogTerm: 2, Entries: []*raft.Log{{Index: 3, Term: 3}}}
	snapshot := &raft.InstallSnapshotRequest{RPCHeader: headerOf("leader"), Term: 2, LastLogIndex: 9, LastLogTerm: 3}
	for _, call := range []any{entries, snapshot} {
		if _, err := n.Serve(identity.Identity{Node: "leader"}, call, nil); !errors.Is(err, errDeposed) || n.LastIndex() != 2 {
			t.Errorf("a %T gives %v, and the log ends at %d", call, err, n.LastIndex())
		}
	}
}
