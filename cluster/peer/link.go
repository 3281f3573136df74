package peer

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/outbox"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

const (
	// A link that has been silent for linkPatience is dialled anew. TCP alone
	// would take minutes to give up, or to retry once the network is back.
	pingInterval = 500 * time.Millisecond
	linkPatience = 2 * time.Second

	// backlogBytes is how much may wait for a peer before messages are dropped.
	backlogBytes = 4 << 20
)

// Handler is the node behind a Mesh.
type Handler interface {
	// Receive takes a message, and must not wait for long. Answers go to from.
	Receive(from *Channel, message Message)
	// Call carries out a call. It returns a pointer, of the type that the
	// request's sender expects.
	Call(request any, snapshot io.Reader) raft.RPCResponse
}

// Channel is one connection of a link. An answer goes back on the Channel that
// brought the question, so it can never reach a later run of the node that asked.
type Channel struct {
	// Node is the other end.
	Node string

	conn    *conn
	outbox  *outbox.Outbox
	handler Handler
}

func (m *Mesh) newChannel(c *conn, node string) *Channel {
	c.patience = linkPatience
	_ = c.socket.SetWriteDeadline(time.Time{})
	return &Channel{Node: node, conn: c, outbox: outbox.New(c.socket), handler: m.Handler}
}

// Send sends a message without waiting. On a nil Channel it is lost.
func (c *Channel) Send(message Message) {
	if c == nil || c.outbox.Pending() > backlogBytes {
		return
	}
	frame := wire.NewFrame(48)
	message.encode(frame)
	_, _ = c.outbox.Write(frame.Frame()) // receive sees the failure too
}

func (c *Channel) receive() error {
	for {
		payload, err := wire.ReadFrame(c.conn.reader, maxFrameBytes)
		if err != nil {
			return err
		}
		switch message, err := decodeMessage(payload); {
		case err != nil:
			return err
		case message == ping{}:
			c.Send(pong{})
		case message != pong{}:
			c.handler.Receive(c, message)
		}
	}
}

// Link keeps a Channel open to one peer.
type Link struct {
	channel atomic.Pointer[Channel]
}

// Link starts a Link, which lasts until the Mesh is closed. It calls connected
// each time that it has a new Channel.
func (m *Mesh) Link(node string, connected func()) *Link {
	link := &Link{}
	m.running.Go(func() {
		for ; m.ctx.Err() == nil; m.sleep(pingInterval) {
			link.Channel().Send(ping{})
		}
	})
	m.running.Go(func() {
		var reported time.Time
		for ; m.ctx.Err() == nil; m.sleep(RedialInterval) {
			c, _, err := m.dial(node, forLink)
			if err == nil {
				m.Logger.Info("connected to a peer", "peer", node)
				reported = time.Time{}
				channel := m.newChannel(c, node)
				link.channel.Store(channel)
				connected()
				err = channel.receive()
				link.channel.Store(nil)
				c.close()
				m.closeIdle(node)
				m.Logger.Info("disconnected from a peer", "peer", node, "reason", err)
			} else if m.ctx.Err() == nil && time.Since(reported) > complaintInterval {
				reported = time.Now()
				m.Logger.Warn("cannot reach a peer", "peer", node, "reason", err)
			}
		}
	})
	return link
}

// Channel returns the link's connection, or nil while it has none.
func (l *Link) Channel() *Channel { return l.channel.Load() }
