package server

import (
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// waited is how much of the request timeout a connection has used. A client has one
// timeout for a command or a pipeline, and resends when that passes. So a command that
// waits more than once, as for its login and then for the log, has one timeout too.
type waited struct {
	// byCommand is for the present run, while there was a leader. It does not add up over
	// a pipeline, which may rightly keep a healthy cluster busy for any time.
	byCommand time.Duration
	// leaderless is for all the requests that have been received together.
	leaderless time.Duration
}

// readPoint waits for one with what is left of the request timeout.
func (c *conn) readPoint() (at logical.Time, err error) {
	err = c.waitForCluster(func(timeout time.Duration) error {
		at, err = c.server.node.ReadPointWithin(timeout)
		return err
	})
	return at, err
}

// submit runs the steps through the log. hasLeft is as for cluster.Node.SubmitUnless.
func (c *conn) submit(hasLeft func() bool) error {
	node, r := c.server.node, &c.run
	// Meanwhile another master may be named, to which this client then takes its commands.
	if node.IsCutOff() {
		if _, err := c.readPoint(); err != nil || c.hasGivenUp() {
			return cluster.ErrTryAgain
		}
	}
	return c.waitForCluster(func(timeout time.Duration) error {
		node.SubmitWithin(timeout, hasLeft, &r.Request, r.onResult)
		return <-r.done
	})
}

// waitForCluster calls wait with what is left of the request timeout.
func (c *conn) waitForCluster(wait func(timeout time.Duration) error) error {
	node, used := c.server.node, &c.run.waited
	c.needsLeader.Store(!c.staleReads)
	if c.dismissed.Load() && node.IsCutOff() {
		return cluster.ErrTryAgain
	}
	timeout := node.RequestTimeout()
	shortest := timeout / 10 // enough for a cluster that has just come back
	began, before := c.server.now(), node.Leaderless()
	err := wait(max(timeout-used.byCommand-used.leaderless, shortest))
	took := c.server.now() - began
	leaderless := min(node.Leaderless()-before, took)
	used.leaderless += leaderless
	used.byCommand += took - leaderless
	return err
}
