package server

import (
	"net"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/server/admin"
	"github.com/latchkey-kv/latchkey/server/auth"
	"github.com/latchkey-kv/latchkey/server/clients"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/pipeline"
	"github.com/latchkey-kv/latchkey/server/push"
	"github.com/latchkey-kv/latchkey/server/socket"
	"github.com/latchkey-kv/latchkey/server/stats"
	"github.com/latchkey-kv/latchkey/server/subscription"
	"github.com/latchkey-kv/latchkey/server/trace"
	"github.com/latchkey-kv/latchkey/server/transaction"
)

const (
	// shrinkAfter is how long a connection is quiet before it gives buffers back.
	shrinkAfter = time.Second
	// restingReplyBytes is the largest reply buffer that it keeps while it is quiet.
	restingReplyBytes = 8 * limits.KiB
)

// conn joins the parts of one client's connection, and belongs to that client's goroutine.
type conn struct {
	server *Server
	reply  local.Reply
	// last is the latest command.
	last local.Command
	// requests counts those that have been received, and pipelines the groups in which they came.
	requests, pipelines int64

	socket        *socket.Conn
	client        *clients.Client
	recorder      *stats.Recorder
	login         *auth.Login
	pipeline      *pipeline.Pipeline
	transaction   *transaction.State
	subscriptions *subscription.Set
	tracking      *push.Tracking
	trace         *trace.Session
	admin         *admin.Session
}

func newConn(s *Server, accepted net.Conn) *conn {
	c := &conn{server: s, recorder: &stats.Recorder{Stats: s.stats, Settings: s.settings}}
	c.socket = socket.New(s.sockets, accepted, c)
	c.reply = local.Reply{Writer: &c.socket.Reply}
	c.login = auth.NewLogin(s.users, s.table, &s.stats.Denials, c.reply, c)
	c.pipeline = pipeline.New(s.pipelines, c.socket, c, c.recorder)
	c.client = s.clients.New(c.socket, c.pipeline.Waiter, c)
	c.recorder.Client = c.client
	c.transaction = transaction.New(c.pipeline, s.settings, c.reply, c.runQueued)
	c.subscriptions = subscription.NewSet(subscription.Shared{Hub: &s.hub, Announcer: s.announcer, Settings: s.settings}, c.socket, c.pipeline, c.login, c.recorder)
	c.tracking = push.NewTracking(&s.tracker, c.socket.Mailbox, c.reply, c)
	c.trace = trace.NewSession(&s.monitors, c.socket, c.transaction)
	c.admin = admin.NewSession(s.node, &s.stats.SlowLog, c.reply, c.CatchUp)
	c.ShowProfile()
	return c
}

// serve is the life of a connection.
func (c *conn) serve() {
	defer c.close()
	c.socket.Handshake(c.server.ctx)
	for c.socket.IsOpen() {
		c.serveBuffered()
		if c.socket.IsDismissed() {
			c.socket.FinishPipeline(c.serveBuffered)
			return
		}
		c.socket.Flush()
		if c.socket.IsOpen() {
			c.receive()
			c.socket.ExplainEviction()
		}
	}
}

// receive waits for input. A connection that stays quiet gives its large buffers back.
func (c *conn) receive() {
	var deadline time.Time
	if c.socket.Parser.IsOversized() || c.pipeline.IsOversized() || c.reply.Cap() > restingReplyBytes {
		deadline = time.Now().Add(shrinkAfter)
	}
	if timedOut := c.socket.Receive(deadline); timedOut {
		c.socket.Parser.Shrink()
		c.pipeline.Shrink()
		c.reply.Shrink()
	}
}

// serveBuffered serves every request that has arrived in full.
func (c *conn) serveBuffered() {
	for before := c.requests; c.socket.IsOpen(); {
		args, err := c.pipeline.Next(c.IsLoggedIn())
		switch {
		case err != nil:
			c.refuseRequest(err)
		case len(args) > 0:
			if c.requests == before {
				c.pipelines++
			}
			c.requests++
			c.handle(args)
		case !c.pipeline.IsEmpty() || c.subscriptions.HasGathered():
			c.execute() // this may receive more
		default:
			c.pipeline.Drained()
			return
		}
	}
}

// refuseRequest answers a request that cannot be parsed, and ends the connection. If the
// request is only too large, the rest of its pipeline is served first.
func (c *conn) refuseRequest(err error) {
	parser := &c.socket.Parser
	if !parser.IsSkipping() {
		c.execute()
		c.reject(local.Command{}, command.Error(err.Error()))
	}
	if parser.IsSkipping() || !c.IsLoggedIn() {
		c.socket.CloseAfterReplies()
		return
	}
	parser.Skip()
	c.socket.Dismiss()
}

func (c *conn) close() {
	c.socket.Flush()
	c.endSession()
	c.socket.Close(func() { c.server.clients.Remove(c.client) })
}

// endSession gives up all that the connection holds in the server and the cluster.
func (c *conn) endSession() {
	c.transaction.End()
	c.tracking.Stop()
	c.trace.Stop()
	c.admin.EndBackup()
	c.subscriptions.Close()
}
