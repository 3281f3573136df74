package socket

import (
	"io"
	"time"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// A client whose connection closes resends what has no reply, and go-redis resends all of
// a pipeline of which any part has none. So when a node stops, or is cut off, it closes a
// connection only between two pipelines, and only once the client has had time to read the replies.

const (
	// A pipeline is taken to be whole after pipelinePause with no input. Input that ends
	// within a request, or is of bulkBytes or more, shows that more is coming, and is
	// followed by a wait of bulkPause.
	pipelinePause = 50 * time.Millisecond
	bulkPause     = time.Second
	bulkBytes     = 4 * limits.KiB
	// A connection that never pauses is shared by callers who each resend only their own
	// commands. It is served for shortDrain, or for LongestDrain while its input is in bulk.
	shortDrain = 500 * time.Millisecond
	// LongestDrain is the most that a dismissed client is served for.
	LongestDrain = 5 * time.Second
	// readingTime is allowed for a client that does not hang up to read its last replies.
	readingTime = 500 * time.Millisecond
)

// IsOpen reports whether more requests are to be served.
func (c *Conn) IsOpen() bool { return !c.closing && !c.IsKilled() }

// CloseAfterReplies serves no more requests, but lets the replies so far be sent.
func (c *Conn) CloseAfterReplies() { c.closing = true }

// MarkGone notes that the client has closed its end.
func (c *Conn) MarkGone() { c.closing, c.gone = true, true }

// IsGone reports whether the client is known to have closed its end.
func (c *Conn) IsGone() bool { return c.gone }

// Refuse tells a new client why it is not served.
func (c *Conn) Refuse(reason string) {
	c.Reply.Error(reason)
	c.send() // now, since the lobby may close the socket before the connection's goroutine has run
	c.closing = true
	c.enterLobby()
}

// enterLobby bounds the connections that are still open, but count as clients no more.
func (c *Conn) enterLobby() {
	if c.leaveLobby == nil {
		c.leaveLobby = c.node.lobby.Enter(c.socket)
	}
}

// ExplainEviction tells an evicted client why, unless it has replies to read first. It must be
// called between requests, where an error cannot be taken for the reply to a command that has run.
func (c *Conn) ExplainEviction() {
	if c.evicted.Load() && c.Unsent() == 0 {
		_ = c.socket.SetWriteDeadline(time.Now().Add(closingTimeout))
		start := c.Reply.Len()
		c.Reply.Error("OOM this connection is closed, since the node's clients hold more than 'maxmemory-clients'")
		c.node.Stats.Replied(c.Reply.Bytes()[start:])
	}
}

// FinishPipeline receives the rest of what a dismissed client is sending, and has it served.
// The replies are held back, since a client that had them would begin its next pipeline.
func (c *Conn) FinishPipeline(serve func()) {
	for began := time.Now(); c.IsOpen(); serve() {
		pause, limit := pipelinePause, shortDrain
		if c.Parser.Buffered() > 0 || c.Parser.IsSkipping() || c.lastRead >= bulkBytes {
			pause, limit = bulkPause, LongestDrain
		}
		if time.Since(began) > limit || !c.receiveWithin(pause) {
			return
		}
	}
}

// receiveWithin reads once, unless the client has sent nothing for as long as a pause.
func (c *Conn) receiveWithin(pause time.Duration) (received bool) {
	before := c.Parser.Buffered()
	for c.Parser.Buffered() == before && c.IsOpen() {
		timedOut := c.Receive(time.Now().Add(max(pause-c.Idle(), pollTimeout)))
		if timedOut && !c.in.HasInput() {
			break
		}
	}
	return c.Parser.Buffered() != before
}

// Close waits until what has been flushed is sent, and closes the socket. To close with input
// unread would reset the connection and lose replies, so it may first discard input for a while.
// It calls forget as soon as the connection counts as a client no more, and may call it again.
func (c *Conn) Close(forget func()) {
	c.Mailbox.Close()
	c.Parser = resp.Parser{}
	c.Account.Input.Set(0)
	defer c.Account.Close() // until its replies are sent, the client can be evicted for them
	if c.IsDismissed() && c.IsOpen() {
		c.awaitHangUp()
	} else if c.out.WaitBelow(1) == nil && !c.gone && !c.IsKilled() {
		c.enterLobby()
		forget()
		c.discardInput(closingTimeout)
	}
	forget()
	c.socket.Close()
	if c.leaveLobby != nil {
		c.leaveLobby()
	}
}

// awaitHangUp gives a dismissed client time to read. It still counts as a client meanwhile,
// since go-redis closes the connection, replies unread, once another master is announced.
func (c *Conn) awaitHangUp() {
	if c.Unsent() > 0 && c.out.WaitBelow(1) == nil {
		c.repliedAt = c.now()
	}
	if c.repliedAt != 0 {
		c.discardInput(c.repliedAt + readingTime - c.now())
	}
}

// discardInput ends this side of the connection, and reads until the client ends the other.
func (c *Conn) discardInput(timeout time.Duration) {
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok && timeout > 0 && socket.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(timeout))
		_, _ = io.Copy(io.Discard, c.socket)
	}
}
