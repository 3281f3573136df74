package replica

import (
	"bytes"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/latchkey-kv/latchkey/cluster/usage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// node is all that surrounds a Replica, and notes the order in which it is told things.
type node struct {
	Observer
	Reclaimer
	told []string
}

func (n *node) note(what ...any) { n.told = append(n.told, fmt.Sprint(what...)) }

func (n *node) Applied(*fsm.Machine) { n.note("events") }
func (n *node) EntriesSkipped()      { n.note("gap") }
func (n *node) Resized(int64)        {}
func (n *node) Hold() func()         { return func() {} }

type proposer struct {
	Proposer
	*node
}

func (p proposer) Incarnation() ticket.Incarnation          { return 1 }
func (p proposer) Reconcile([]fsm.Member)                   { p.note("reconcile") }
func (p proposer) Claim(fsm.BatchID) iter.Seq[*fsm.Request] { return slices.Values([]*fsm.Request{}) }
func (p proposer) Applied(fsm.BatchID)                      { p.note("replies") }
func (p proposer) Woken()                                   {}

func newReplica() (*Replica, *node) {
	n := &node{}
	return New(Config{
		Observer: n, Proposer: proposer{node: n}, Reclaimer: n, Random: rand.Uint64, NoteMaster: func(fsm.Master) {},
		RecordLevel:    func(reached level.Level) { n.note("level ", reached) },
		ExpectDeadline: func(logical.Time) {},
		Usage:          usage.New(usage.Config{}),
		NoteShards:     func(*shard.State) {},
		MeterLock:      func(lock.Event) {},
		Advanced:       func(index fsm.Index) { n.note("reads at ", index) },
	}), n
}

func apply(t *testing.T, r *Replica, bodies ...fsm.Body) {
	for _, body := range bodies {
		if err := r.Apply(r.Applied()+1, 1, fsm.Propose(body).Stamped(fsm.Stamp{Term: 1, Time: 1000})); err != nil {
			t.Fatal(err)
		}
	}
}

func (n *node) want(t *testing.T, told ...string) {
	t.Helper()
	if !slices.Equal(n.told, told) {
		t.Errorf("it has told of %q, want %q", n.told, told)
	}
	n.told = nil
}

func TestEventsComeBeforeRepliesAndABatchIsAnsweredOnce(t *testing.T) {
	r, n := newReplica()
	batch := &fsm.Batch{ID: fsm.BatchID{Incarnation: 1, Sequence: 1}}
	apply(t, r, fsm.Hello{Node: "a"}, batch, batch)
	n.want(t, "events", "reconcile", "reads at 1", "events", "replies", "reads at 2", "events", "reads at 3")
}

func TestALevelIsOnRecordBeforeAnyReadSeesIt(t *testing.T) {
	r, n := newReplica()
	apply(t, r, fsm.Upgrade{Level: 2})
	n.want(t, "events", "level 2", "reads at 1")

	var content bytes.Buffer
	snapshot, _ := r.Freeze()
	if err := snapshot.Encode(&content); err != nil {
		t.Fatal(err)
	}
	r, n = newReplica()
	install, err := r.Load(&content)
	if err != nil {
		t.Fatal(err)
	}
	n.want(t, "level 2")
	install()
	n.want(t, "gap", "events", "reconcile", "reads at 1")
}
