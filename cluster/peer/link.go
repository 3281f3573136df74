package peer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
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
	Call(from identity.Identity, request any, snapshot io.Reader) (any, error)

	// Join makes a blank node a member, and returns an index by which that was committed.
	Join(newcomer Remote, address string, onlyIfReserved bool) (uint64, error)
	// Greeted reports the address that a node of this cluster has announced.
	Greeted(by identity.Identity, address string)
	// WasRemoved reports whether a node is known to be a member no more, and
	// Dismissed that another node knows this one to be.
	WasRemoved(identity.Identity) bool
	Dismissed()
}

// Channel is one connection of a link. An answer goes back on the Channel that
// brought the question, so it can never reach a later run of the node that asked.
type Channel struct {
	// Remote is the other end.
	Remote

	conn *conn
	mesh *Mesh
	// answeredAt is when the last pong came, or else the handshake.
	answeredAt atomic.Pointer[time.Time]
}

func (m *Mesh) newChannel(c *conn) *Channel {
	c.patience = linkPatience
	_ = c.socket.SetWriteDeadline(time.Time{})
	channel := &Channel{Remote: c.remote, conn: c, mesh: m}
	channel.answeredAt.Store(new(time.Now()))
	return channel
}

// AnsweredAt returns when the other end of a Link's channel last showed that it hears this one.
func (c *Channel) AnsweredAt() time.Time { return *c.answeredAt.Load() }

// Send sends a message without waiting. On a nil Channel it is lost.
func (c *Channel) Send(message Message) {
	if c == nil || c.conn.outbox.Pending() > backlogBytes {
		return
	}
	frame := wire.NewFrame(48)
	message.encode(frame)
	_, _ = c.conn.outbox.Write(frame.Frame()) // receive sees the failure too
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
		case message == ping{} && c.mesh.Handler.WasRemoved(c.Identity):
			return nil // it will dial again, and be told
		case message == ping{}:
			c.Send(pong{})
		case message == pong{}:
			c.answeredAt.Store(new(time.Now()))
		default:
			c.mesh.Handler.Receive(c, message)
		}
	}
}

// Link keeps a Channel open to one member.
type Link struct {
	Nonce string
	// Close ends the Link, as closing the Mesh does.
	Close context.CancelFunc

	channel atomic.Pointer[Channel]
	state   atomic.Pointer[LinkState]
}

// LinkState says whether a Link has a Channel, and since when that has been so.
type LinkState struct {
	IsUp  bool
	Since time.Time
	// TimedOut means that the last Channel fell silent, and was not closed.
	TimedOut bool
}

// State returns the link's. The zero Link has always been down.
func (l *Link) State() LinkState { return *cmp.Or(l.state.Load(), &LinkState{}) }

// Link starts a Link. It calls connected each time that it has a new Channel. It calls ended at each
// sign that the member's process has ended: its port refuses, and it has no connection to this node.
func (m *Mesh) Link(node, nonce string, connected, ended func()) *Link {
	ctx, cancel := context.WithCancel(m.ctx)
	link := &Link{Nonce: nonce, Close: cancel}
	link.state.Store(&LinkState{Since: time.Now()})
	m.running.Go(func() {
		for ; ctx.Err() == nil; sched.Sleep(ctx, pingInterval) {
			link.Channel().Send(ping{})
		}
	})
	m.running.Go(func() {
		var reported, lostAt time.Time
		for ; ctx.Err() == nil; sched.Sleep(ctx, untilRedial(lostAt)) {
			c, err := m.dial(node, Location{nonce, m.Locate(node).Addresses}, forLink)
			if errors.Is(err, syscall.ECONNREFUSED) && !m.hasInbound(nonce) {
				ended()
			}
			if err == nil {
				m.Logger.Info("connected to a peer", "peer", node)
				connectedAt := time.Now()
				err = link.serve(ctx, m.newChannel(c), connected)
				m.closeIdle(nonce)
				m.Logger.Info("disconnected from a peer", "peer", node, "reason", err)
				reported = time.Time{}
				if time.Since(connectedAt) > RedialInterval { // else a link that flaps would spin
					lostAt = time.Now()
				}
			} else if ctx.Err() == nil && time.Since(reported) > complaintInterval {
				reported = time.Now()
				m.Logger.Warn("cannot reach a peer", "peer", node, "reason", err)
			}
		}
	})
	return link
}

// untilRedial is short just after a link was lost. The sockets of a process that
// ends are closed one by one, so the first dial may not be refused yet.
func untilRedial(lostAt time.Time) time.Duration {
	const shortest = 200 * time.Microsecond
	return min(max(time.Since(lostAt)/4, shortest), RedialInterval)
}

func (l *Link) serve(ctx context.Context, channel *Channel, connected func()) error {
	defer channel.conn.close()
	defer context.AfterFunc(ctx, channel.conn.close)()
	defer l.channel.Store(nil)
	l.channel.Store(channel)
	l.state.Store(&LinkState{IsUp: true, Since: time.Now()})
	connected()
	err := channel.receive()
	l.state.Store(&LinkState{Since: time.Now(), TimedOut: errors.Is(err, os.ErrDeadlineExceeded)})
	return err
}

// Channel returns the link's connection, or nil while it has none. A nil Link never has.
func (l *Link) Channel() *Channel {
	if l == nil {
		return nil
	}
	return l.channel.Load()
}
