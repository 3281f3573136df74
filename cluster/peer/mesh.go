// Package peer carries everything that passes between nodes, on one port.
//
// A connection opens with a greeting and an answer, in JSON, by which each side
// checks the other's identity and version. After that it carries checksummed
// frames of package wire, for one of two purposes: calls, which wait for their
// results (Raft's own traffic), or a link, on which messages flow both ways
// without waiting (proposals, read points, probes and commit notices).
package peer

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/identity"
)

// Version is the peer protocol that this release speaks.
const Version = 1

const (
	handshakeTimeout = time.Second
	handshakeBytes   = 64 << 10
	// RedialInterval is how often a peer that is down is tried.
	RedialInterval = 50 * time.Millisecond
	// complaintInterval is how often the same refusal is logged.
	complaintInterval = time.Minute
)

type purpose string

const (
	forIdentity purpose = "identity"
	forCalls    purpose = "calls"
	forLink     purpose = "link"
)

type greeting struct {
	Version int               `json:"version"`
	Purpose purpose           `json:"purpose"`
	From    identity.Identity `json:"from"`
	To      string            `json:"to"`
}

type answer struct {
	Refusal string            `json:"refusal,omitempty"`
	From    identity.Identity `json:"from"`
}

// RefusedError reports that a node answered, but is not the one that was meant
// or will have nothing to do with this one.
type RefusedError struct{ Address, Reason string }

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the node at %s refuses: %q", e.Address, e.Reason)
}

// DialFunc opens a connection to a peer's address.
type DialFunc func(ctx context.Context, address string) (net.Conn, error)

// Config is what a Mesh needs of its node.
type Config struct {
	// Self returns the node's identity, which changes when the cluster is founded.
	Self func() identity.Identity
	// Address returns where a peer is now.
	Address func(node string) string
	Dial    DialFunc
	Handler Handler
	Logger  hclog.Logger
}

// Mesh is one node's connections with all the others.
type Mesh struct {
	Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu         sync.Mutex
	idle       map[string][]*conn // for calls, by node
	complained time.Time
}

// NewMesh returns a Mesh with no connections.
func NewMesh(config Config) *Mesh {
	m := &Mesh{Config: config, idle: map[string][]*conn{}}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// Close ends every connection, and waits for the goroutines that served them.
func (m *Mesh) Close() {
	m.cancel()
	m.running.Wait()
}

// Serve starts accepting peers. Close closes the listener.
func (m *Mesh) Serve(listener net.Listener) {
	context.AfterFunc(m.ctx, func() { _ = listener.Close() })
	m.running.Go(func() {
		for m.ctx.Err() == nil {
			socket, err := listener.Accept()
			if err != nil {
				m.sleep(RedialInterval) // such as when out of descriptors
				continue
			}
			m.running.Go(func() { m.serve(m.newConn(socket)) })
		}
	})
}

// Identify asks a node who it is. Even a blank one answers.
func (m *Mesh) Identify(node string) (identity.Identity, error) {
	c, other, err := m.dial(node, forIdentity)
	if err == nil {
		c.close()
	}
	return other, err
}

func (m *Mesh) dial(node string, purpose purpose) (*conn, identity.Identity, error) {
	ctx, cancel := context.WithTimeout(m.ctx, handshakeTimeout)
	defer cancel()
	address := m.Address(node)
	socket, err := m.Dial(ctx, address)
	if err != nil {
		return nil, identity.Identity{}, err
	}
	c, self := m.newConn(socket), m.Self()
	var reply answer
	if err = c.writeJSON(greeting{Version, purpose, self, node}); err == nil {
		err = c.readJSON(&reply)
	}
	if err == nil && reply.Refusal != "" {
		err = &RefusedError{address, reply.Refusal}
	} else if err == nil && purpose != forIdentity {
		err = self.Admit(reply.From)
	}
	if err != nil {
		c.close()
		return nil, reply.From, err
	}
	return c, reply.From, nil
}

func (m *Mesh) serve(c *conn) {
	defer c.close()
	var hello greeting
	if c.readJSON(&hello) != nil {
		return
	}
	reply := answer{From: m.Self()}
	if err := admit(reply.From, hello); err != nil {
		reply.Refusal = err.Error()
		if !reply.From.IsBlank() {
			m.complain(c, err)
		}
	}
	if c.writeJSON(reply) != nil || reply.Refusal != "" {
		return
	}
	switch hello.Purpose {
	case forCalls:
		m.serveCalls(c)
	case forLink:
		_ = m.newChannel(c, hello.From.Node).receive() // the side that dialled reports the end
	}
}

func admit(self identity.Identity, hello greeting) error {
	switch {
	case hello.Version != Version:
		return fmt.Errorf("node %q speaks peer protocol version %d, and node %q version %d", hello.From.Node, hello.Version, self.Node, Version)
	case hello.To != self.Node:
		return fmt.Errorf("this is node %q, not %q", self.Node, hello.To)
	case hello.Purpose == forIdentity:
		return nil
	}
	return self.Admit(hello.From)
}

func (m *Mesh) complain(c *conn, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.complained) > complaintInterval {
		m.complained = time.Now()
		m.Logger.Warn("refused a peer", "from", c.socket.RemoteAddr().String(), "reason", err)
	}
}

func (m *Mesh) sleep(d time.Duration) {
	select {
	case <-m.ctx.Done():
	case <-time.After(d):
	}
}
