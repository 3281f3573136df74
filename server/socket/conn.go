// Package socket is the bytes that pass between a node and one client: the requests coming
// in, and the replies and messages going out. It keeps both within the clients' share of
// memory, and closes the connection so that no reply is lost. It knows of no command.
//
// A Conn belongs to one goroutine, which waits in a read of the socket whenever it is idle
// or blocked. Other goroutines may call only the methods in this file.
package socket

import (
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/internal/sys/liveness"
	"github.com/latchkey-kv/latchkey/internal/sys/lobby"
	"github.com/latchkey-kv/latchkey/internal/sys/outbox"
	"github.com/latchkey-kv/latchkey/internal/sys/rawio"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/push"
	"github.com/latchkey-kv/latchkey/server/quota"
	"github.com/latchkey-kv/latchkey/server/settings"
	"github.com/latchkey-kv/latchkey/server/stats"
)

const (
	// A stock client resends its whole pipeline when the connection closes, so a client is
	// protected from eviction for resendTime after a write. By then its own timeout has passed.
	resendTime = 20 * time.Second
	// closingTimeout is how long a client that is being dropped gets to read why.
	closingTimeout = time.Second
)

// longAgo, as a deadline, ends a read or a write at once.
var longAgo = time.Unix(1, 0)

// Shared is what all the connections of a node have in common.
type Shared struct {
	Settings *settings.Live
	Stats    *stats.Stats
	Logger   hclog.Logger
	// lobby bounds the connections that are being refused or closed.
	lobby lobby.Lobby
}

// Session is the code that serves a Conn. It is called on the Conn's own goroutine.
type Session interface {
	// ShowProfile brings up to date what other clients see of this one.
	ShowProfile()
	// KeepsRights is asked before messages are delivered. If not, it closes the connection.
	KeepsRights() bool
	// QueuedBytes is the memory that earlier requests still take, as in a transaction.
	QueuedBytes() int
}

// Conn is one client's connection.
type Conn struct {
	// Parser has the input that has not been served, and Reply the replies that have not been sent.
	Parser    resp.Parser
	Reply     resp.Writer
	ReplyMode ReplyMode
	// IsHeld keeps the replies in Reply, with no messages among them, so that they can be edited.
	IsHeld  bool
	Mailbox *push.Mailbox
	Account *quota.Account
	// NeedsLeader is set once the client has used the cluster, other than for stale reads.
	// NoEvict is set by CLIENT NO-EVICT.
	NeedsLeader, NoEvict atomic.Bool
	// InputBytes and OutputBytes count all that has been received and sent, and Reads the reads that brought any.
	InputBytes, OutputBytes, Reads atomic.Int64

	node    *Shared
	session Session
	socket  net.Conn
	address string

	in       *rawio.Socket
	deadline time.Time // of reads, as this goroutine last set it
	lastRead int       // how many bytes the last read brought

	out       *outbox.Outbox
	repliedAt time.Duration
	// audible is where the last message in Reply ends. CLIENT REPLY silences only the rest.
	audible int

	// closing ends the connection once its replies are sent. gone means that the
	// client has closed its end.
	closing, gone bool
	// leaveLobby is set once the connection counts as a client no more.
	leaveLobby func()

	receivedAt, protectedUntil              atomic.Int64 // by Stats.Uptime
	interrupted, killed, dismissed, evicted atomic.Bool
	// alarm is raised along with interrupted, for when the socket is not being read.
	alarm sched.Signal
}

// New returns the Conn of a client that has just connected.
func New(node *Shared, socket net.Conn, session Session) *Conn {
	c := &Conn{node: node, session: session, socket: socket, in: rawio.New(socket), out: outbox.New(socket), alarm: sched.NewSignal()}
	c.address = socket.RemoteAddr().String()
	c.receivedAt.Store(int64(c.now()))
	c.Reply.Protocol = resp.RESP2
	c.Mailbox = push.NewMailbox(c)
	c.Account = node.Settings.Pool.Open(c)
	c.out.Meter = c.Account.AddUnsent
	return c
}

func (c *Conn) now() time.Duration { return c.node.Stats.Uptime() }

// RemoteAddress returns the client's address.
func (c *Conn) RemoteAddress() string { return c.address }

// LocalAddress returns the address that the client has connected to.
func (c *Conn) LocalAddress() string { return c.socket.LocalAddr().String() }

// Descriptor returns the number of the socket, or -1 if it has none.
func (c *Conn) Descriptor() int {
	descriptor := -1
	if system, ok := rawio.Bare(c.socket).(syscall.Conn); ok {
		if raw, err := system.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { descriptor = int(fd) }) // it fails once the socket is closed
		}
	}
	return descriptor
}

// Idle returns how long ago the client last sent anything.
func (c *Conn) Idle() time.Duration { return c.now() - time.Duration(c.receivedAt.Load()) }

// Interrupt makes the connection's goroutine return from Receive or Pause.
func (c *Conn) Interrupt() {
	if !c.interrupted.Swap(true) {
		_ = c.socket.SetReadDeadline(longAgo)
		c.alarm.Raise()
	}
}

// Kill ends the connection, and drops what has not been sent.
func (c *Conn) Kill() {
	c.killed.Store(true)
	_ = c.socket.SetWriteDeadline(longAgo)
	c.Interrupt()
}

// IsKilled reports whether Kill has been called.
func (c *Conn) IsKilled() bool { return c.killed.Load() }

// Dismiss ends the connection once all that the client has sent is answered.
func (c *Conn) Dismiss() {
	c.dismissed.Store(true)
	c.Interrupt()
}

// IsDismissed reports whether Dismiss has been called.
func (c *Conn) IsDismissed() bool { return c.dismissed.Load() }

// HasLeft reports whether the connection is killed, or the system says that the client has closed its end.
func (c *Conn) HasLeft() bool { return c.killed.Load() || liveness.HasEnded(c.socket) }

// SetProbing has the system probe the client's host by a policy.
func (c *Conn) SetProbing(policy liveness.Policy) { policy.Apply(c.socket) }

// HasVanished reports whether the client's host has been silent for longer than a policy allows.
func (c *Conn) HasVanished(policy liveness.Policy) bool {
	return c.Idle() >= policy.Limit() && policy.IsOverdue(c.socket)
}

// Unsent returns how many bytes the client has yet to take.
func (c *Conn) Unsent() int { return c.out.Pending() }

// CountMessages counts the bytes that come into the connection's mailbox, or leave it.
func (c *Conn) CountMessages(bytes int) { c.Account.Add(bytes) }

// Progress changes whenever the client sends or reads anything.
func (c *Conn) Progress() int64 { return c.receivedAt.Load() + c.out.Progress() }

// NoteWrites must be called before the client's writes are proposed.
func (c *Conn) NoteWrites() { c.protectedUntil.Store(int64(c.now() + resendTime)) }

// IsProtected reports whether the client might resend a write, or has set CLIENT NO-EVICT.
func (c *Conn) IsProtected() bool {
	return int64(c.now()) < c.protectedUntil.Load() || c.NoEvict.Load()
}

// Overflow closes the connection, since the client has left too many messages unread.
func (c *Conn) Overflow() {
	c.node.Stats.OverflowedClients.Add(1)
	c.Kill()
}

// Evict closes the connection to free its memory.
func (c *Conn) Evict() {
	c.node.Stats.EvictedClients.Add(1)
	c.node.Logger.Warn("closing a client, since clients hold more than maxmemory-clients", "address", c.RemoteAddress())
	c.evicted.Store(true)
	c.Kill()
}
