package server

import (
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/resp"
)

func init() {
	register("connection", []row{
		{command.Spec{Name: "quit", Arity: -1, Flags: command.Fast,
			Summary: "Closes the connection."}, quit, beforeAuth | whileSubscribed | unqueued},
		{command.Spec{Name: "reset", Arity: 1, Flags: command.Fast,
			Summary: "Makes the connection as good as new."}, reset, beforeAuth | whileSubscribed | unqueued},
		{command.Spec{Name: "readonly", Arity: 1, Flags: command.Fast,
			Summary: "Lets this connection's reads skip the leader, and so be stale."}, allowStale(true), 0},
		{command.Spec{Name: "readwrite", Arity: 1, Flags: command.Fast,
			Summary: "Makes this connection's reads linearizable again."}, allowStale(false), 0},
	})
}

// session is what a client has chosen for its connection.
type session struct {
	login      login
	db         int
	name       string
	staleReads bool
	replyMode  replyMode
	noEvict    bool
	noTouch    bool

	transaction   *transaction // nil outside MULTI
	watch         watch
	subscriptions [pubsub.Kinds]map[string]struct{}
	gathering     gathering
	tracking      *tracking // nil unless it is on
	backup        *backup   // nil unless one is being read
}

// endSession gives up all that the connection holds in the server and the cluster.
func (c *conn) endSession() {
	c.endWatch()
	c.stopTracking()
	c.endBackup()
	c.endSubscriptions()
}

func (c *conn) setProtocol(protocol resp.Protocol) {
	c.mailbox.SetProtocol(protocol)
	c.collectMessages()
	c.reply.Protocol = protocol
}

func quit(c *conn, _ []string) command.Error {
	c.closing = true
	return c.ok()
}

func reset(c *conn, _ []string) command.Error {
	c.unsubscribeQuietly()
	c.dropSilenced()
	c.endSession()
	c.session = session{}
	c.setProtocol(resp.RESP2)
	c.reply.Status("RESET")
	return ""
}

func allowStale(allowed bool) handler {
	return func(c *conn, _ []string) command.Error {
		c.staleReads = allowed
		return c.ok()
	}
}
