package pipeline

import (
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// Node is the cluster, as a Pipeline uses it. See cluster.Node.
type Node interface {
	command.Toucher
	CatchUpWithin(timeout time.Duration) (logical.Time, error)
	CatchUpOnce() (logical.Time, error)
	CatchUpUsers(timeout time.Duration) error
	Read(timeout time.Duration, request *fsm.Request, at logical.Time, maxBytes int) (premature bool, _ error)
	Submit(timeout time.Duration, hasLeft func() bool, request *fsm.Request, done func(error))
	SubmitUntilApplied(command fsm.Command)
	IsCutOff() bool
	IsBusy() bool
	Leaderless() time.Duration
	RequestTimeout() time.Duration
}

// waited is how much of the request timeout a connection has used. A client has one
// timeout for a command or a pipeline, and resends when that passes. So a command that
// waits more than once, as for its login and then for the log, has one timeout too.
type waited struct {
	// byCommand is the present run's waiting while there was a leader. It does not add up over
	// a pipeline, which may rightly keep a healthy cluster busy for any time.
	byCommand time.Duration
	// leaderless is the waiting with no leader, of all the requests that were received together.
	leaderless time.Duration
}

// CatchUp answers the commands so far, and then waits until the replica has every write
// that was acknowledged anywhere before the call.
func (p *Pipeline) CatchUp() error {
	return p.catchUp(func(timeout time.Duration) error {
		_, err := p.shared.Node.CatchUpWithin(timeout)
		return err
	})
}

// CatchUpUsers is CatchUp for the changes to users alone, so it does not wait for a slow command.
func (p *Pipeline) CatchUpUsers() error { return p.catchUp(p.shared.Node.CatchUpUsers) }

func (p *Pipeline) catchUp(wait func(timeout time.Duration) error) error {
	p.Execute()
	err := p.failure
	if err == nil {
		err = p.WaitForCluster(wait)
	}
	if err != nil {
		p.FailWhatFollows()
		return err
	}
	p.session.SettleLogin(nil)
	return nil
}

func (p *Pipeline) awaitReadIndex() (at logical.Time, err error) {
	err = p.WaitForCluster(func(timeout time.Duration) error {
		at, err = p.shared.Node.CatchUpWithin(timeout)
		return err
	})
	return at, err
}

// submit runs a request through the log. hasLeft is as for cluster.Node.Submit.
func (p *Pipeline) submit(hasLeft func() bool, request *fsm.Request) error {
	node := p.shared.Node
	// While this node is cut off another master may be named, and the client may take its
	// commands there. So they are not proposed until the node is back, and the client still here.
	if node.IsCutOff() {
		if _, err := p.awaitReadIndex(); err != nil || p.hasGivenUp() {
			return cluster.ErrTryAgain
		}
	}
	return p.WaitForCluster(func(timeout time.Duration) error {
		node.Submit(timeout, hasLeft, request, p.onResult)
		return <-p.done
	})
}

// WaitForCluster calls wait with what is left of the request timeout.
func (p *Pipeline) WaitForCluster(wait func(timeout time.Duration) error) error {
	node, used := p.shared.Node, &p.waited
	p.conn.NeedsLeader.Store(!p.StaleReads)
	if p.conn.IsDismissed() && node.IsCutOff() {
		return cluster.ErrTryAgain
	}
	began, before := p.recorder.Uptime(), node.Leaderless()
	err := wait(p.timeLeft())
	took := p.recorder.Uptime() - began
	leaderless := min(node.Leaderless()-before, took)
	used.leaderless += leaderless
	used.byCommand += took - leaderless
	p.recorder.WaitedFor(took)
	return err
}

func (p *Pipeline) timeLeft() time.Duration {
	timeout := p.shared.Node.RequestTimeout()
	shortest := timeout / 10 // enough for a cluster that has just come back
	return max(timeout-p.waited.byCommand-p.waited.leaderless, shortest)
}
