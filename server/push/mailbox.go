package push

import (
	"sync"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// Client is the connection behind a Mailbox. Its methods must not wait.
type Client interface {
	// Interrupt wakes its goroutine, which then calls Collect.
	Interrupt()
	// Unsent returns how many bytes it has collected but not yet sent.
	Unsent() int
	// CountMessages is told of the bytes that come into the Mailbox, and that leave it.
	CountMessages(bytes int)
	// Dismiss ends it once its commands are answered, and Kill at once.
	Dismiss()
	Kill()
	// Overflow is Kill for a client that has left too many messages unread.
	Overflow()
}

// Mailbox holds one connection's messages until it is between two replies. So an
// invalidation never overtakes the reply that it invalidates.
type Mailbox struct {
	client Client // nil once it has called Close
	// posted counts the messages that have ever come in, and collected those that have left.
	posted, collected atomic.Int64
	// subscriptions counts those of every kind.
	subscriptions atomic.Int64

	mu       sync.Mutex
	protocol resp.Protocol
	messages [][]byte
	bytes    int
	closed   bool
}

// NewMailbox returns the Mailbox of a new connection.
func NewMailbox(client Client) *Mailbox { return &Mailbox{client: client, protocol: resp.RESP2} }

// SetProtocol chooses the form of later messages.
func (m *Mailbox) SetProtocol(protocol resp.Protocol) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.protocol = protocol
}

// IsSubscribed reports whether the connection has any subscription.
func (m *Mailbox) IsSubscribed() bool { return m.subscriptions.Load() > 0 }

// Posted counts the messages that have ever been posted. It marks a place in their order.
func (m *Mailbox) Posted() int64 { return m.posted.Load() }

// HasUpTo reports whether any message up to a place has yet to be collected.
func (m *Mailbox) HasUpTo(place int64) bool { return m.collected.Load() < place }

// Collect takes the messages up to a place. They are shared with other mailboxes. If it
// leaves any, it interrupts the client again, since only a post to an empty Mailbox does.
func (m *Mailbox) Collect(place int64) (messages [][]byte) {
	if !m.HasUpTo(place) {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	messages = m.take(int(max(place-m.collected.Load(), 0)))
	if len(m.messages) > 0 {
		m.client.Interrupt()
	}
	return messages
}

func (m *Mailbox) take(count int) (messages [][]byte) {
	messages, m.messages = m.messages[:count], m.messages[count:]
	if len(m.messages) == 0 {
		m.messages = nil
	}
	bytes := 0
	for _, message := range messages {
		bytes += len(message)
	}
	m.collected.Add(int64(count))
	if bytes > 0 {
		m.bytes -= bytes
		m.client.CountMessages(-bytes)
	}
	return messages
}

// Close makes a Mailbox with no subscriptions refuse messages. It lets go of the
// client and its buffers, since a Tracker may hold the Mailbox for long.
func (m *Mailbox) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.take(len(m.messages))
	m.closed, m.client = true, nil
}

// end closes a subscriber's connection. In RESP3 it may have other commands in flight,
// which it would send again if they got no reply.
func (m *Mailbox) end() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	if m.protocol == resp.RESP3 {
		m.client.Dismiss()
	} else {
		m.client.Kill()
	}
}

// IsClosed reports whether the connection has gone.
func (m *Mailbox) IsClosed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.closed
}

func (m *Mailbox) post(message *message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.protocol == resp.RESP3 || m.IsSubscribed() { // else the client would take the message for a reply
		m.add(message.in(m.protocol))
	}
}

// PostEncoded posts a message that is the same in both protocols, and that the client expects
// though it has no subscription. Its bytes must never change.
func (m *Mailbox) PostEncoded(encoded []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(encoded)
}

func (m *Mailbox) add(encoded []byte) {
	switch {
	case m.closed:
	case m.bytes+m.client.Unsent() > limits.UnreadMessageBytes:
		m.take(len(m.messages))
		m.closed = true
		m.client.Overflow()
	default:
		m.messages, m.bytes = append(m.messages, encoded), m.bytes+len(encoded)
		m.client.CountMessages(len(encoded))
		m.posted.Add(1)
		if len(m.messages) == 1 {
			m.client.Interrupt()
		}
	}
}

// message is encoded once for each protocol, however many clients get it.
type message struct {
	write   func(*resp.Writer)
	encoded [resp.RESP3 + 1][]byte
}

func (m *message) in(protocol resp.Protocol) []byte {
	if m.encoded[protocol] == nil {
		w := resp.NewWriter(protocol)
		m.write(w)
		m.encoded[protocol] = w.Bytes()
	}
	return m.encoded[protocol]
}
