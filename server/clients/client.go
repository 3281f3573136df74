package clients

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/blocking"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/socket"
)

// Session is what a Client needs of the code that serves it. It is called on the client's own goroutine.
type Session interface {
	// Profile fills in what the Client does not know itself.
	Profile() Profile
	HasUser(name string) bool
}

// Client is one connection, as the node's other goroutines know it. They may use its exported
// fields, and the methods Profile, Address and IsListening.
type Client struct {
	ID     int64
	Socket *socket.Conn
	Waiter *blocking.Waiter

	registry *Registry
	session  Session
	reply    local.Reply
	born     time.Time
	noTouch  atomic.Bool
	labels

	mu      sync.Mutex
	profile Profile
}

// labels is what a client has said of itself.
type labels struct{ name, library, libraryVersion string }

// Profile is a copy of what a connection's goroutine knows, for other goroutines to read.
type Profile struct {
	User, LastCommand string
	DB                int
	// Queued counts the commands of a transaction, and is -1 outside of one.
	Queued, QueuedBytes int
	WatchedKeys         int
	Subscriptions       [pubsub.Kinds]int
	// Calls counts the commands that have run, Requests those received, and Pipelines the groups in which they came.
	Calls, Requests, Pipelines int64
	// Redirection is -1 unless tracking is on.
	Redirection                                     int64
	IsConfirmed, IsBroadcast, IsMonitor, StaleReads bool

	labels
	buffered int
	protocol resp.Protocol
}

// New returns a Client that is not in the registry yet.
func (r *Registry) New(conn *socket.Conn, waiter *blocking.Waiter, session Session) *Client {
	return &Client{Socket: conn, Waiter: waiter, registry: r, session: session, reply: local.Reply{Writer: &conn.Reply}, born: time.Now()}
}

// ShowProfile brings the client's profile up to date.
func (c *Client) ShowProfile() {
	p := c.session.Profile()
	p.labels, p.buffered, p.protocol = c.labels, c.Socket.Parser.Buffered(), c.reply.Protocol
	c.mu.Lock()
	defer c.mu.Unlock()
	c.profile = p
}

// Profile returns the profile as it was last shown.
func (c *Client) Profile() Profile {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.profile
}

// IsListening reports whether the client is subscribed, blocked or a monitor, and so is silent for a reason.
func (c *Client) IsListening() bool {
	return c.Socket.Mailbox.IsSubscribed() || c.Waiter.IsWaiting() || c.Profile().IsMonitor
}

// Touches reports whether the client has left CLIENT NO-TOUCH off.
func (c *Client) Touches() bool { return !c.noTouch.Load() }

// Address returns the client's address.
func (c *Client) Address() string { return c.Socket.RemoteAddress() }

// Name returns the name that the client has given itself.
func (c *Client) Name() string { return c.name }

// CheckName refuses a text that cannot be a client's name.
func CheckName(name string) command.Error { return local.CheckLabel(name, "Client names") }

// SetName takes a name that CheckName has accepted.
func (c *Client) SetName(name string) { c.name = strings.Clone(name) }

// Reset undoes the CLIENT commands, but for SETINFO.
func (c *Client) Reset() {
	c.name, c.Socket.ReplyMode = "", socket.ReplyOn
	c.noTouch.Store(false)
	c.Socket.NoEvict.Store(false)
}

// Describe returns the client's own line of CLIENT LIST, as of now.
func (c *Client) Describe() string {
	c.ShowProfile()
	return strings.TrimSpace(c.line())
}

// line returns the client's line of CLIENT LIST. Libraries expect each of
// Redis's fields, also those about buffers that a node does not have.
func (c *Client) line() string {
	p, conn, unsent := c.Profile(), c.Socket, c.Socket.Unsent()
	flags := local.Flags{}.Add(p.IsMonitor, "O").Add(conn.Mailbox.IsSubscribed(), "P").Add(p.Queued >= 0, "x").Add(c.Waiter.IsWaiting(), "b").
		Add(p.Redirection >= 0, "t").Add(p.IsBroadcast, "B").Add(p.StaleReads, "r").Add(conn.NoEvict.Load(), "e").Add(c.noTouch.Load(), "T")
	events := local.Flags{"r"}.Add(unsent > 0, "w")

	var line strings.Builder
	fmt.Fprintf(&line, "id=%d addr=%s laddr=%s fd=%d name=%s ", c.ID, c.Address(), conn.LocalAddress(), conn.Descriptor(), p.name)
	fmt.Fprintf(&line, "age=%d idle=%d flags=%s db=%d ", time.Since(c.born)/time.Second, conn.Idle()/time.Second, cmp.Or(strings.Join(flags, ""), "N"), p.DB)
	fmt.Fprintf(&line, "sub=%d psub=%d ssub=%d ", p.Subscriptions[pubsub.Channel], p.Subscriptions[pubsub.Pattern], p.Subscriptions[pubsub.Shard])
	fmt.Fprintf(&line, "multi=%d watch=%d qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d ", p.Queued, p.WatchedKeys, p.buffered, p.QueuedBytes)
	fmt.Fprintf(&line, "rbs=0 rbp=0 obl=0 oll=0 omem=%d tot-mem=%d events=%s ", unsent, p.buffered+p.QueuedBytes+unsent, strings.Join(events, ""))
	fmt.Fprintf(&line, "cmd=%s user=%s redir=%d resp=%d ", cmp.Or(p.LastCommand, "NULL"), p.User, p.Redirection, p.protocol)
	fmt.Fprintf(&line, "lib-name=%s lib-ver=%s io-thread=0 ", p.library, p.libraryVersion)
	fmt.Fprintf(&line, "tot-net-in=%d tot-net-out=%d tot-cmds=%d ", conn.InputBytes.Load(), conn.OutputBytes.Load(), p.Calls)
	fmt.Fprintf(&line, "read-events=%d avg-pipeline-len-sum=%d avg-pipeline-len-cnt=%d\n", conn.Reads.Load(), p.Requests, p.Pipelines)
	return line.String()
}
