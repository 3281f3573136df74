package socket

import (
	"errors"
	"os"
	"time"
)

const (
	// pollTimeout is long enough to read what has already arrived.
	pollTimeout = 2 * time.Millisecond
	// After longestReadAhead, ReadAhead no longer waits for a pause, and ends as soon as
	// the socket is empty. If it never is, the limit on a request's bytes ends it.
	longestReadAhead = 250 * time.Millisecond
)

// Receive reads once into the Parser. The zero deadline never passes. Receive returns
// early if it is interrupted, so the caller must look again at whatever it is waiting for.
func (c *Conn) Receive(deadline time.Time) (timedOut bool) {
	if !c.reserveInput() {
		return c.Pause(deadline)
	}
	if deadline != c.deadline {
		c.deadline = deadline
		_ = c.socket.SetReadDeadline(deadline) // if the socket is broken, the read says so
	}
	// This comes second, since setting the deadline may have undone an interruption.
	if c.interrupted.Swap(false) {
		return false
	}
	before := c.Parser.Buffered()
	switch err := c.Parser.Fill(c.in); {
	case err == nil:
		c.receivedAt.Store(int64(c.now()))
		c.lastRead = c.Parser.Buffered() - before
		c.Reads.Add(1)
		c.InputBytes.Add(int64(c.lastRead))
		c.node.Stats.InputBytes.Add(int64(c.lastRead))
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.deadline = longAgo
		return !deadline.IsZero() && !time.Now().Before(deadline)
	default:
		c.MarkGone()
	}
	return false
}

// reserveInput reports whether the node has room for what the next read may bring.
func (c *Conn) reserveInput() bool {
	if c.Parser.IsOversized() && c.node.Settings.Pool.IsTight() {
		c.Parser.Shrink()
	}
	return c.Account.Input.Try(c.Parser.Footprint() + c.session.QueuedBytes())
}

// Pause is Receive for when nothing more may be read.
func (c *Conn) Pause(deadline time.Time) (timedOut bool) {
	var timeout <-chan time.Time
	if !deadline.IsZero() {
		timeout = time.After(time.Until(deadline))
	}
	if c.interrupted.Swap(false) {
		return false
	}
	select {
	case <-c.alarm:
		return false
	case <-timeout:
		return true
	}
}

// Await is for a connection that cannot serve its input yet. It receives while there is room,
// which is how a client is seen to leave, and otherwise it pauses.
func (c *Conn) Await(deadline time.Time) (timedOut bool) {
	if c.mayReadAhead() {
		return c.Receive(deadline)
	}
	return c.Pause(deadline)
}

func (c *Conn) mayReadAhead() bool {
	return !c.gone && c.Parser.Buffered() < c.node.Settings.RequestBytes()
}

// ReadAhead receives all that the client has sent so far, or notices that it has gone.
func (c *Conn) ReadAhead() {
	closing, start := c.closing, time.Now()
	for c.mayReadAhead() && !c.IsKilled() {
		timedOut := c.Receive(time.Now().Add(pollTimeout))
		// On a busy machine the time can run out before the socket has been looked at.
		if (timedOut || time.Since(start) > longestReadAhead) && !c.in.HasInput() {
			break
		}
	}
	c.closing = closing // a client that has only stopped writing still gets its replies
}
