package server

import (
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// A client whose connection closes resends what has no reply, and go-redis resends all of
// a pipeline of which any part has none. So when a node stops, or is cut off, it closes a
// connection only between two pipelines, and only once the replies are safe with the client.

const (
	// A pipeline is taken to be whole after pipelinePause with no input. Input that ends
	// within a request, or is of bulkBytes or more, shows that more is coming, and is
	// followed by a longer wait.
	pipelinePause = 50 * time.Millisecond
	bulkBytes     = 4 * limits.KiB
	// A connection that never pauses is shared by callers who each resend only their own
	// commands. It is served for shortDrain, or for longestDrain while its input is in bulk.
	shortDrain   = 500 * time.Millisecond
	longestDrain = 5 * time.Second
	// readingTime is allowed for a client that does not hang up to read its last replies.
	readingTime = 500 * time.Millisecond
)

// Shutdown answers the requests that clients have sent, and closes every connection.
func (s *Server) Shutdown() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	for _, c := range s.clients() {
		c.Dismiss()
	}
	stopped := make(chan struct{})
	go func() {
		s.running.Wait()
		close(stopped)
	}()
	unsent := map[*conn]int{}
	for began := time.Now(); ; {
		for _, c := range s.clients() {
			before := unsent[c]
			unsent[c] = c.Unsent()
			if isNotReading := unsent[c] == before; before > 0 && (isNotReading || time.Since(began) > longestDrain) {
				c.Kill()
			}
		}
		select {
		case <-stopped:
			return
		case <-time.After(farewell):
		}
	}
}

// dismissDependents sends away the clients that need a leader. Most libraries look for
// another node only when a connection closes.
func (s *Server) dismissDependents() {
	s.tracker.InvalidateAll()
	for _, c := range s.clients() {
		if c.needsLeader.Load() {
			c.Dismiss()
		}
	}
}

// Dismiss ends the connection once all that the client has sent is answered.
func (c *conn) Dismiss() {
	c.dismissed.Store(true)
	c.Interrupt()
}

// finishPipeline serves the rest of what the client is sending. It holds the replies back,
// since a client that had them would begin its next pipeline.
func (c *conn) finishPipeline() {
	for began := time.Now(); c.isOpen(); c.serveBuffered() {
		pause, limit := pipelinePause, shortDrain
		if c.parser.Buffered() > 0 || c.parser.IsSkipping() || c.lastRead >= bulkBytes {
			pause, limit = farewell, longestDrain
		}
		if time.Since(began) > limit || !c.receiveWithin(pause) {
			return
		}
	}
}

// receiveWithin reads once, unless the client has sent nothing for as long as a pause.
func (c *conn) receiveWithin(pause time.Duration) (received bool) {
	last := c.active
	for c.active == last && c.isOpen() {
		deadline := time.Now().Add(max(last+pause-c.server.now(), glance))
		if timedOut := c.receive(deadline); timedOut && !c.in.HasInput() {
			break
		}
	}
	return c.active != last
}

// awaitHangUp ends this side of a dismissed connection, and gives the client time to read.
// To close with input unread would reset the connection and lose replies, and so would
// the announcement of another master, on which go-redis closes it.
func (c *conn) awaitHangUp() {
	if c.Unsent() > 0 && c.out.WaitBelow(1) == nil {
		c.repliedAt = c.server.now()
	}
	if patience := c.repliedAt + readingTime - c.server.now(); c.repliedAt != 0 && patience > 0 {
		c.discardInput(patience)
	}
}

// refuseRequest answers a request that cannot be parsed, and ends the connection. If it is
// only too large, the rest of its pipeline is served first.
func (c *conn) refuseRequest(err error) {
	if !c.parser.IsSkipping() {
		c.execute()
		c.reject(nil, command.Error(err.Error()))
	}
	if c.parser.IsSkipping() || c.user() == nil {
		c.closing = true
		return
	}
	c.parser.Skip()
	c.Dismiss()
}
