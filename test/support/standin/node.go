// Package standin runs a server, or one of its parts, with no process, disk or network. Its
// Node is one state machine in place of a cluster. Use it inside a testing/synctest bubble.
package standin

import (
	"sync"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/server"
)

// RequestTimeout is the Node's.
const RequestTimeout = 3 * time.Second

// Node applies each request as an entry of its own, in order.
type Node struct {
	// Node is nil, so the methods that no test needs are missing.
	server.Node
	// AfterApply, if set, is called after each entry, with the replica still locked.
	AfterApply func()

	observer cluster.Observer
	queue    chan func()

	mu       sync.Mutex // the replica's lock
	replica  *fsmtest.Cluster
	sequence uint64
	outage   error
}

// NewNode returns a Node that works until the end of the test.
func NewNode(t *testing.T, observer cluster.Observer) *Node {
	n := &Node{observer: observer, queue: make(chan func(), 1024), replica: fsmtest.New(t, events{observer})}
	observer.Applied(n.replica.Machine())
	go func() {
		for apply := range n.queue {
			apply()
		}
	}()
	t.Cleanup(func() { close(n.queue) })
	return n
}

// SetOutage makes every request wait out its timeout and fail with an error, until that is nil.
func (n *Node) SetOutage(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.outage = err
}

func (n *Node) reachLeader(timeout time.Duration) error {
	n.mu.Lock()
	err := n.outage
	n.mu.Unlock()
	if err != nil {
		time.Sleep(timeout)
	}
	return err
}

// Stall applies nothing until resume is called.
func (n *Node) Stall() (resume func()) {
	resumed := make(chan struct{})
	n.queue <- func() { <-resumed }
	return func() { close(resumed) }
}

// Submit is as in cluster.Node, and so are the methods below.
func (n *Node) Submit(timeout time.Duration, hasLeft func() bool, request *fsm.Request, done func(error)) {
	n.queue <- func() {
		err := n.reachLeader(timeout)
		if err == nil && hasLeft != nil && hasLeft() {
			err = cluster.ErrWithdrawn
		}
		if err == nil {
			n.apply(request)
		}
		done(err)
	}
}

func (n *Node) apply(request *fsm.Request) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sequence++
	batch := &fsm.Batch{ID: fsm.BatchID{Incarnation: n.replica.Incarnation(), Sequence: n.sequence}}
	for _, step := range request.Steps {
		if step.IsLogged() {
			batch.Commands = append(batch.Commands, step.Command)
		}
	}
	n.replica.Append(batch, request)
	n.observer.Applied(n.replica.Machine())
	if n.AfterApply != nil {
		n.AfterApply()
	}
}

// SubmitUntilApplied applies a command even in an outage.
func (n *Node) SubmitUntilApplied(cmd fsm.Command) {
	n.queue <- func() {
		n.apply(&fsm.Request{Steps: []fsm.Step{{Command: cmd, Spec: &command.Spec{Flags: command.Write}}}})
	}
}

// CatchUpWithin returns the time of the last entry, which never moves.
func (n *Node) CatchUpWithin(timeout time.Duration) (logical.Time, error) {
	return 0, n.reachLeader(timeout)
}

// CatchUpOnce needs no leader.
func (n *Node) CatchUpOnce() (logical.Time, error) { return 0, nil }

// CatchUpUsers is CatchUpWithin.
func (n *Node) CatchUpUsers(timeout time.Duration) error { return n.reachLeader(timeout) }

// Read runs reads.
func (n *Node) Read(_ time.Duration, request *fsm.Request, at logical.Time, maxBytes int) (premature bool, _ error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.replica.Machine().Reader().Read(request, at, 0, maxBytes), nil
}

// Inspect shows the replica.
func (n *Node) Inspect(look func(*fsm.Machine, logical.Time)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	look(n.replica.Machine(), 0)
}

// Figures returns the replica's.
func (n *Node) Figures() (figures fsm.Figures) {
	n.Inspect(func(m *fsm.Machine, _ logical.Time) { figures = m.Figures() })
	return figures
}

// Status is that of a cluster of one.
func (*Node) Status() cluster.Status { return cluster.Status{NodeID: "n1", Level: level.Latest} }

// IsCutOff is false even in an outage.
func (*Node) IsCutOff() bool { return false }

// IsBusy is false even in a stall.
func (*Node) IsBusy() bool { return false }

// Leaderless is always 0.
func (*Node) Leaderless() time.Duration { return 0 }

// RequestTimeout returns the constant.
func (*Node) RequestTimeout() time.Duration { return RequestTimeout }

// Descriptors is always 0.
func (*Node) Descriptors() int { return 0 }

// KeyRead does nothing.
func (*Node) KeyRead(keyspace.Name, logical.Time) {}

// events turns the state machine's events into the cluster's.
type events struct{ cluster.Observer }

func (e events) Woken(id ticket.ID, token int64)             { e.Observer.Woken(id.Serial, token) }
func (e events) TicketsDropped(ticket.Incarnation)           { e.Observer.TicketsDropped() }
func (events) Discarded(int, int64)                          {}
func (events) ScriptLogged(int, string)                      {}
func (events) Marked(string)                                 {}
func (events) AwaitFence([]lock.GrantID)                     {}
func (events) RanHeavy(*fsm.Member, *command.Spec, []string) {}
func (events) Usage() state.Usage                            { return state.NoObserver{}.Usage() }
func (events) Relay(string, string)                          {}
func (events) Granted()                                      {}
func (events) LockChanged(lock.Event)                        {}
func (events) Panicked(string, string)                       {}
