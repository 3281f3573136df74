package server

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/outbox"
	"github.com/latchkey-kv/latchkey/internal/sys/rawio"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/push"
)

const (
	// keptReplyBytes is the largest reply buffer that a connection keeps. What is
	// larger is handed to the outbox rather than copied.
	keptReplyBytes = 64 * limits.KiB
	// restingReplyBytes is the largest that it keeps while it is quiet.
	restingReplyBytes = 8 * limits.KiB
	// shrinkAfter is how long a connection is quiet before it gives buffers back.
	shrinkAfter = time.Second
	// glance is long enough to read what has already arrived.
	glance = 2 * time.Millisecond
	// After longestCatchUp that reading no longer waits for a pause, and ends as soon as
	// the socket is empty. If it never is, the limit on a request's bytes ends it.
	longestCatchUp = 250 * time.Millisecond
)

var (
	never = time.Time{}
	// longAgo, as a deadline, ends a read or a write at once.
	longAgo = time.Unix(1, 0)
)

// conn is one client. Other goroutines use only its exported methods, its
// profile and its mailbox.
type conn struct {
	server *Server
	id     int64
	socket net.Conn
	born   time.Time
	// active is when the client last sent anything, by Server.now.
	active time.Duration
	// lastRead is how many bytes that was, and repliedAt when it was last sent any.
	lastRead  int
	repliedAt time.Duration

	in       *rawio.Socket
	parser   resp.Parser
	deadline time.Time // of reads, as this goroutine last set it
	reply    resp.Writer
	out      *outbox.Outbox
	mailbox  *push.Mailbox
	// audible is where the last message in reply ends. CLIENT REPLY silences only the rest.
	audible int

	session
	library, libraryVersion string
	// reviewed is the users by which keepsRights last passed the connection.
	reviewed *acl.Users

	run     run
	profile sharedProfile
	memory  clientMemory
	// leaveLobby is set once the connection counts as a client no more.
	leaveLobby func()

	// closing ends the connection once its replies are sent. gone means that the
	// client has closed its end.
	closing, gone bool

	interrupted, killed, dismissed atomic.Bool
	// needsLeader is set once the client has used the cluster, other than for stale reads.
	needsLeader atomic.Bool
	// alarm is raised along with interrupted, for when the socket is not being read.
	alarm chan struct{}
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, born: time.Now(), active: s.now(), out: outbox.New(socket), alarm: make(chan struct{}, 1)}
	c.in, c.reply.Protocol = rawio.New(socket), resp.RESP2
	c.mailbox = push.NewMailbox(c)
	c.memory.Account = s.pool.Open(c)
	c.out.Meter, c.reply.Meter = c.memory.AddUnsent, c.growReply
	c.run.init(c)
	c.showProfile()
	return c
}

func (c *conn) serve() {
	defer c.close()
	for c.handshake(); c.isOpen(); {
		c.serveBuffered()
		if c.dismissed.Load() {
			c.finishPipeline()
			return
		}
		if c.flush(); !c.isOpen() {
			return
		}
		if !c.parser.IsOversized() && !c.run.isOversized() && c.reply.Cap() <= restingReplyBytes {
			c.receive(never)
		} else if c.receive(time.Now().Add(shrinkAfter)) {
			c.parser.Shrink()
			c.run.shrink()
			c.reply.Shrink()
		}
		c.explainEviction()
	}
}

// serveBuffered serves every request that has arrived in full.
func (c *conn) serveBuffered() {
	for c.isOpen() {
		settings := c.server.settings.Load()
		args, err := c.run.parse(&c.parser, resp.Bounds{
			ArgBytes:        int(settings.MaxStringBytes),
			RequestBytes:    c.server.requestBytes(),
			Unauthenticated: c.user() == nil,
		})
		switch {
		case err != nil:
			c.refuseRequest(err)
		case len(args) > 0:
			c.handle(args)
		case len(c.run.Steps) > 0 || len(c.gathering.changes) > 0:
			c.execute() // this may read more
		default:
			c.run.drained(c.parser.Buffered() > 0)
			return
		}
	}
}

func (c *conn) isOpen() bool { return !c.closing && !c.killed.Load() }

// receive reads once. It returns early if it is interrupted, so the caller must
// look again at whatever it is waiting for.
func (c *conn) receive(deadline time.Time) (timedOut bool) {
	if !c.reserveInput() {
		return c.doze(deadline, false)
	}
	if deadline != c.deadline {
		c.deadline = deadline
		_ = c.socket.SetReadDeadline(deadline) // if the socket is broken, the read says so
	}
	// This comes second: the line above may have undone an interruption.
	if c.interrupted.Swap(false) {
		return false
	}
	before := c.parser.Buffered()
	switch err := c.parser.Fill(c.in); {
	case err == nil:
		c.active, c.lastRead = c.server.now(), c.parser.Buffered()-before
		c.server.stats.InputBytes.Add(int64(c.lastRead))
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.deadline = longAgo
		return deadline != never && !time.Now().Before(deadline)
	default:
		c.closing, c.gone = true, true
	}
	return false
}

// catchUp reads all that the client has sent so far, or notices that it has gone.
func (c *conn) catchUp() {
	closing, start := c.closing, time.Now()
	for !c.gone && !c.killed.Load() && c.parser.Buffered() < c.server.requestBytes() {
		// On a busy machine the time can run out before the socket has been looked at.
		if isLate := c.receive(time.Now().Add(glance)) || time.Since(start) > longestCatchUp; isLate && !c.in.HasInput() {
			break
		}
	}
	c.closing = closing // a client that has only stopped writing still gets its replies
}

// flush sends the replies so far, and then any messages.
func (c *conn) flush() {
	c.showProfile()
	c.dropSilenced()
	c.collectMessages()
	c.sendReplies()
	c.slowDown()
	if c.out.WaitBelow(limits.UnreadReplyBytes) != nil {
		c.closing, c.gone = true, true
	}
}

func (c *conn) dropSilenced() {
	if c.replyMode != replyOn {
		c.reply.Truncate(c.audible)
	}
}

// collectMessages puts the waiting messages after the replies so far. It is called
// before each command, so that no reply overtakes a message, and it never waits.
func (c *conn) collectMessages() {
	if c.isSplicing() {
		return
	}
	messages := c.mailbox.Collect()
	if !c.keepsRights() { // second, since a message may have followed the loss of a right
		return
	}
	for _, message := range messages {
		if c.dropSilenced(); len(message) > keptReplyBytes {
			c.sendReplies()
			c.server.stats.OutputBytes.Add(int64(len(message)))
			c.out.Share(message)
		} else {
			c.reply.Raw(string(message))
			c.audible = c.reply.Len()
		}
	}
}

func (c *conn) sendReplies() {
	replies := c.reply.Bytes()
	c.audible = 0
	if len(replies) > 0 {
		c.repliedAt = c.server.now()
	}
	c.server.stats.OutputBytes.Add(int64(len(replies)))
	if cap(replies) > keptReplyBytes {
		c.out.Share(replies)
		c.reply.Truncate(0)
		c.reply.Shrink()
	} else {
		_, _ = c.out.Write(replies) // the error stays, and flush sees it
		c.reply.Truncate(0)
	}
	c.releaseReply()
}

func (c *conn) close() {
	c.flush()
	c.endSession()
	c.mailbox.Close()
	c.parser, c.transaction = resp.Parser{}, nil
	c.memory.Input.Set(0)
	defer c.memory.Close() // until its replies are sent, the client can be evicted for them
	if c.dismissed.Load() && c.isOpen() {
		c.awaitHangUp()
	} else if c.out.WaitBelow(1) == nil && !c.gone && !c.killed.Load() {
		c.linger()
	}
	c.server.forget(c)
	c.socket.Close()
	if c.leaveLobby != nil {
		c.leaveLobby()
	}
}

// linger discards what the client is still sending. To close with that unread
// would reset the connection, and the reply that says why could be lost.
func (c *conn) linger() {
	c.enterLobby()
	c.server.forget(c)
	c.discardInput(farewell)
}

// discardInput ends this side of the connection, and reads until the client ends the other.
func (c *conn) discardInput(patience time.Duration) {
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok && socket.CloseWrite() == nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(patience))
		_, _ = io.Copy(io.Discard, c.socket)
	}
}

// Interrupt makes the connection's goroutine look up from its socket.
func (c *conn) Interrupt() {
	if c.interrupted.Swap(true) {
		return
	}
	_ = c.socket.SetReadDeadline(longAgo)
	select {
	case c.alarm <- struct{}{}:
	default:
	}
}

// Kill ends the connection, and drops what has not been sent.
func (c *conn) Kill() {
	c.killed.Store(true)
	_ = c.socket.SetWriteDeadline(longAgo)
	c.Interrupt()
}

// Unsent returns how many bytes the client has yet to take.
func (c *conn) Unsent() int { return c.out.Pending() }
