// Package peer carries everything that passes between nodes, on one port.
//
// A connection opens with a greeting and an answer, in JSON, by which each side
// checks the other's identity, version and password. After that it carries
// checksummed frames of package wire, for one of two purposes: calls, which wait
// for their results (Raft's own traffic), or a link, on which messages flow both
// ways without waiting (proposals, read indexes, probes and commit notices).
package peer

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/lobby"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// RedialInterval is how often a peer that is down is tried.
	RedialInterval = 50 * time.Millisecond
	// complaintInterval is how often the same refusal is logged.
	complaintInterval = time.Minute
)

// Location is where to find a member, and how to know it.
type Location struct {
	Nonce string
	// Addresses are tried in turn.
	Addresses []string
}

// DialFunc opens a connection to a peer's address.
type DialFunc func(ctx context.Context, address string) (net.Conn, error)

// Config is what a Mesh needs of its node.
type Config struct {
	// Self returns the node's identity, which changes when the cluster is founded.
	Self func() identity.Identity
	// Address is where the others can reach the node.
	Address string
	// MaxLevel is the highest level that it will follow.
	MaxLevel level.Level
	// Memory is what it may use.
	Memory limits.Memory
	// Passwords is zero where the nodes know each other by their certificates.
	Passwords Passwords
	Guard     Guard
	Locate    func(node string) Location
	Dial      DialFunc
	Handler   Handler
	Logger    hclog.Logger
}

// Mesh is one node's connections with all the others.
type Mesh struct {
	Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	// lobby has the connections whose handshake has not ended.
	lobby lobby.Lobby

	mu         sync.Mutex
	idle       map[string][]*conn   // for calls, by nonce, or by address for another shard's node
	inbound    map[string]int       // how many connections each nonce has made to this node
	complained map[string]time.Time // by message
}

// NewMesh returns a Mesh with no connections.
func NewMesh(config Config) *Mesh {
	m := &Mesh{Config: config, idle: map[string][]*conn{}, inbound: map[string]int{}, complained: map[string]time.Time{}}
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
				sched.Sleep(m.ctx, RedialInterval) // such as when out of descriptors
				continue
			}
			leaveLobby := m.lobby.Enter(socket)
			m.running.Go(func() { m.serve(m.newConn(socket), leaveLobby) })
		}
	})
}

func (m *Mesh) serve(c *conn, leaveLobby func()) {
	defer leaveLobby()
	defer c.close()
	hello, proof, err := m.exchangeAsListener(c)
	if err != nil {
		return
	}
	reply, err := m.welcome(hello)
	reply.Proof = proof
	if reply.Refusal != "" && !m.Self().IsBlank() {
		m.complain("refused a peer", c, err)
	}
	if c.writeJSON(reply) != nil || err != nil {
		return
	}
	leaveLobby()
	m.establish(c, hello.remote(), hello.check)
	m.countInbound(hello.From.Nonce, +1)
	defer m.countInbound(hello.From.Nonce, -1)
	switch hello.Purpose {
	case forCalls, forShard:
		m.serveCalls(c, hello.From, hello.Purpose)
	case forLink:
		_ = m.newChannel(c).receive() // the side that dialled reports the end
	}
}

func (m *Mesh) countInbound(nonce string, delta int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inbound[nonce] += delta
	if m.inbound[nonce] == 0 {
		delete(m.inbound, nonce)
	}
}

// hasInbound is false only once all that the node has sent here has been acted on.
func (m *Mesh) hasInbound(nonce string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.inbound[nonce] > 0
}

func (m *Mesh) complain(message string, c *conn, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.complained[message]) > complaintInterval {
		m.complained[message] = time.Now()
		m.Logger.Warn(message, "from", c.socket.RemoteAddr().String(), "reason", err)
	}
}
