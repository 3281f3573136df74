package fsm_test

import (
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
)

func expect(t *testing.T, c *fsmtest.Cluster, want string, args ...string) {
	t.Helper()
	if got, _ := c.Do(args...); got != want {
		t.Fatalf("%v = %q, want %q", args, got, want)
	}
}

func increment(id fsm.BatchID) *fsm.Batch {
	return &fsm.Batch{ID: id, Commands: []fsm.Command{{Args: []string{"INCR", "n"}}}}
}

func TestABatchIsAppliedOnceAndNeverAfterALaterOne(t *testing.T) {
	c := fsmtest.New(t, fsm.NoObserver{})
	for _, sequence := range []uint64{1, 1, 3, 2, 3} {
		c.Append(increment(fsm.BatchID{Incarnation: c.Incarnation(), Sequence: sequence}))
		c.Check()
	}
	expect(t, c, "$1\r\n2\r\n", "GET", "n")
}

func TestOnlyANewNonceEndsAnIncarnation(t *testing.T) {
	c := fsmtest.New(t, fsm.NoObserver{})
	c.Append(fsm.Hello{Node: "n1", Nonce: 1})
	c.Append(increment(fsm.BatchID{Incarnation: c.Incarnation(), Sequence: 1}))
	c.Append(fsm.Hello{Node: "n1", Nonce: 2})
	c.Append(increment(fsm.BatchID{Incarnation: c.Incarnation(), Sequence: 2}))
	expect(t, c, "$1\r\n1\r\n", "GET", "n")
}

func TestAnEntryStampedInAnotherTermIsIgnored(t *testing.T) {
	m := fsmtest.New(t, fsm.NoObserver{}).Machine()
	want := m.Progress()
	want.Index++
	m.Apply(want.Index, 3, fsm.Entry{Stamp: fsm.Stamp{Term: 2, Time: 5000}, Body: fsm.Tick{}}, nil)
	if got := m.Progress(); got != want {
		t.Fatalf("progress is %+v, want %+v", got, want)
	}
}
