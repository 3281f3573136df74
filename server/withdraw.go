package server

import (
	"errors"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/sys/liveness"
)

// slowGrant is a wait long enough that a client may have given up on a lock or a job.
// Until then one that has closed its end may only have stopped writing, as netcat does.
const slowGrant = 100 * time.Millisecond

// propose runs the steps through the log. Only the last can wait or grant. If it
// does, it is withdrawn or undone once its client has left, and the others still run.
func (c *conn) propose() error {
	r := &c.run
	last := &r.Steps[len(r.Steps)-1]
	if last.Spec == nil || !last.Spec.Has(command.Blocking) {
		return c.submit(nil)
	}
	err := c.submit(c.hasGivenUp)
	switch {
	case errors.Is(err, cluster.ErrWithdrawn):
		c.closing, c.gone = true, true
		if r.Steps = r.Steps[:len(r.Steps)-1]; len(r.Steps) > 0 {
			return c.propose()
		}
		return nil
	case err == nil && last.Ticket != 0 && r.wait == nil && c.hasGivenUp():
		c.Kill() // it must not be told of a grant that is taken back
		c.cancel(last)
	}
	return err
}

// hasGivenUp may be called by another goroutine while the connection's own waits.
func (c *conn) hasGivenUp() bool { return c.server.now()-c.active > slowGrant && c.hasLeft() }

// hasLeft may be called by any goroutine.
func (c *conn) hasLeft() bool { return c.killed.Load() || liveness.HasEnded(c.socket) }
