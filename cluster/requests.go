package cluster

import (
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/cluster/proposer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// The outcomes of a request that gets no reply.
var (
	ErrTryAgain  = peer.ErrTryAgain
	ErrUncertain = peer.ErrUncertain
	ErrWithdrawn = proposer.ErrWithdrawn
)

// ErrBusy is ErrTryAgain from a node that has a leader. See IsBusy.
var ErrBusy error = busyError{}

type busyError struct{}

func (busyError) Error() string {
	return "TRYAGAIN this node is busy with a slow command, and the command was not applied"
}

func (busyError) Unwrap() error { return ErrTryAgain }

// RequestTimeout returns how long a request waits for a leader and a majority.
func (n *Node) RequestTimeout() time.Duration { return n.config.RequestTimeout }

// Submit runs a request through the log. See proposer.Proposer.Submit.
func (n *Node) Submit(timeout time.Duration, hasLeft func() bool, request *fsm.Request, done func(error)) {
	n.proposer.Submit(timeout, hasLeft, request, done)
}

// SubmitUntilApplied logs a command that has no reply and is safe to apply twice, however long that takes.
func (n *Node) SubmitUntilApplied(command fsm.Command) { n.proposer.SubmitUntilApplied(command) }

// CatchUp waits until this replica has every write that was acknowledged
// anywhere before the call, and returns the time at which to Read.
func (n *Node) CatchUp() (logical.Time, error) { return n.CatchUpWithin(n.config.RequestTimeout) }

// CatchUpWithin is CatchUp for a caller that may have less than the request timeout left.
func (n *Node) CatchUpWithin(timeout time.Duration) (logical.Time, error) {
	at, err := n.reader.Await(timeout)
	if err != nil && n.IsBusy() {
		err = ErrBusy
	}
	return at, err
}

// CatchUpUsers is CatchUpWithin for a login. It waits only for changes to the users.
func (n *Node) CatchUpUsers(timeout time.Duration) error { return n.reader.AwaitUsers(timeout) }

// CatchUpOnce is CatchUp for reads that may be stale. It waits only until the
// node has caught up once, so that a restart never shows less than before it.
func (n *Node) CatchUpOnce() (logical.Time, error) {
	if !n.hasCaughtUp() {
		return n.CatchUp()
	}
	return n.replica.Now(), nil
}

// Read runs reads as of a time from CatchUp or CatchUpOnce. See replica.Replica.Read.
func (n *Node) Read(timeout time.Duration, request *fsm.Request, at logical.Time, maxBytes int) (premature bool, _ error) {
	return n.replica.Read(timeout, request, at, maxBytes)
}

// Inspect shows this node's replica, as it is, and its best guess of the time.
func (n *Node) Inspect(look func(m *fsm.Machine, now logical.Time)) { n.replica.Inspect(look) }

// Figures describes this node's replica, and waits for no entry.
func (n *Node) Figures() fsm.Figures { return n.replica.Figures() }

// Now returns this node's best guess of the time.
func (n *Node) Now() logical.Time { return n.replica.Now() }
