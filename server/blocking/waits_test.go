package blocking

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

type client struct{ isKilled bool }

func (*client) Interrupt()       {}
func (c *client) IsKilled() bool { return c.isKilled }
func (c *client) HasLeft() bool  { return c.isKilled }

// node keeps the tries that it is given, for the test to finish.
type node struct {
	replica *fsmtest.Cluster
	tries   []*fsm.Request
	done    []func(error)
}

func (*node) RequestTimeout() time.Duration { return time.Second }

func (n *node) Submit(_ time.Duration, _ func() bool, request *fsm.Request, done func(error)) {
	n.tries, n.done = append(n.tries, request), append(n.done, done)
}

func (n *node) Inspect(look func(*fsm.Machine, logical.Time)) { look(n.replica.Machine(), 0) }

// fixture is three clients that wait for one list, oldest first.
type fixture struct {
	node
	*Waits
	clients [3]client
	waits   []*Wait
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{node: node{replica: fsmtest.New(t, fsm.NoObserver{})}, Waits: New()}
	f.Node = &f.node
	for i := range f.clients {
		waiter := f.NewWaiter(&f.clients[i])
		f.replica.Hooks.Registrar = waiter
		f.replica.Do("blpop", "jobs", "0")
		f.waits = append(f.waits, waiter.Take())
	}
	f.replica.Hooks.Registrar = nil
	return f
}

func (f *fixture) push(jobs ...string) {
	f.replica.Do(append([]string{"rpush", "jobs"}, jobs...)...)
	f.KeyChanged(0, "jobs")
	f.Serve(f.replica.Machine())
}

func (f *fixture) expectTrying(t *testing.T, want ...bool) {
	t.Helper()
	for i, w := range f.waits {
		if w.trying != want[i] {
			t.Errorf("wait %d is being tried: %v", i, w.trying)
		}
	}
}

func TestOnlyAsManyAreTriedAsThereAreElements(t *testing.T) {
	f := newFixture(t)
	f.push("a", "b")
	f.expectTrying(t, true, true, false)
}

func TestAKilledClientLeavesTheElementToTheNextInLine(t *testing.T) {
	f := newFixture(t)
	f.clients[0].isKilled = true
	f.push("a")
	f.expectTrying(t, false, true, false)
}

func TestAKilledClientIsNotTriedAgain(t *testing.T) {
	f := newFixture(t)
	f.clients[1].isKilled = true
	f.RetryAll()
	f.expectTrying(t, true, false, true)
}

func TestAFailedTryLeavesTheElementToTheNextInLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.push("a")
		f.done[0](cluster.ErrWithdrawn)
		synctest.Wait()
		f.expectTrying(t, false, true, false)
		if end := f.waits[0].Outcome(); end == nil || !errors.Is(end.Err, cluster.ErrWithdrawn) {
			t.Errorf("the first has ended with %+v", end)
		}
	})
}

func TestAWaitThatTimesOutStillGetsWhatItsTryHasPopped(t *testing.T) {
	f := newFixture(t)
	f.push("a")
	first, try := f.waits[0], f.tries[0]
	first.waiter.Unblock(nil)
	if end := first.Outcome(); end != nil {
		t.Fatalf("it has ended with %+v while its try was in flight", end)
	}
	id := fsm.BatchID{Incarnation: f.replica.Incarnation(), Sequence: 100}
	f.replica.Append(&fsm.Batch{ID: id, Commands: []fsm.Command{try.Steps[0].Command}}, try)
	if end := first.Outcome(); end == nil || string(end.Reply) != "*2\r\n$4\r\njobs\r\n$1\r\na\r\n" || f.Len() != 2 {
		t.Errorf("it has ended with %+v, and %d are blocked", end, f.Len())
	}
}

func TestOnlyAsManyOfAGroupAreTriedAsCanBeServed(t *testing.T) {
	f := &fixture{node: node{replica: fsmtest.New(t, fsm.NoObserver{})}, Waits: New()}
	f.Node = &f.node
	f.replica.Do("xgroup", "create", "s", "one", "$", "mkstream")
	f.replica.Do("xgroup", "create", "s", "all", "$")
	for _, group := range []string{"one", "all", "one", "all", "one"} {
		waiter := f.NewWaiter(&client{})
		f.replica.Hooks.Registrar = waiter
		f.replica.Do("xreadgroup", "group", group, "c", "count", map[string]string{"one": "1", "all": "0"}[group], "block", "0", "streams", "s", ">")
		f.waits = append(f.waits, waiter.Take())
	}
	f.replica.Hooks.Registrar = nil
	change := func(args ...string) {
		f.replica.Do(args...)
		f.KeyChanged(0, "s")
		f.Serve(f.replica.Machine())
	}
	change("xadd", "s", "*", "f", "v")
	f.expectTrying(t, true, true, false, false, false)
	change("xadd", "s", "*", "f", "v")
	f.expectTrying(t, true, true, true, false, false)

	f.failed(f.waits[0], cluster.ErrTryAgain) // its entry goes to the next in line
	f.expectTrying(t, false, true, true, false, true)
	change("xgroup", "destroy", "s", "all")
	f.expectTrying(t, false, true, true, true, true)
}
