package clients

import (
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// network carries the connections between a site's nodes, and can cut them.
type network []*relay

// newNetwork must be called before the nodes start.
func newNetwork(t *testing.T, nodes []*harness.Node) (all network) {
	for _, from := range nodes {
		peers := []string{from.ID + "=" + from.PeerAddr}
		for _, to := range nodes {
			if to != from {
				r := &relay{t: t, from: from, to: to, address: harness.Address(harness.FreePort(t))}
				r.restore()
				t.Cleanup(r.refuse)
				all, peers = append(all, r), append(peers, to.ID+"="+r.address)
			}
		}
		from.Flags[slices.Index(from.Flags, "--peers")+1] = strings.Join(peers, ",")
	}
	return all
}

// around returns the ways to and from a node.
func (n network) around(node *harness.Node) network {
	return slices.DeleteFunc(slices.Clone(n), func(r *relay) bool { return r.from != node && r.to != node })
}

// dialledBy returns the ways that a node's own connections take.
func (n network) dialledBy(node *harness.Node) network {
	return slices.DeleteFunc(slices.Clone(n), func(r *relay) bool { return r.from != node })
}

func (n network) each(change func(*relay)) {
	for _, r := range n {
		change(r)
	}
}

// relay carries the connections that one node dials to another.
type relay struct {
	t        *testing.T
	from, to *harness.Node
	address  string

	mu       sync.Mutex
	listener net.Listener // nil while it refuses
	sockets  []net.Conn
	isSilent bool
}

// silence loses all that is sent, and closes nothing.
func (r *relay) silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isSilent = true
}

// refuse closes the connections and the port, as the death of the node would.
func (r *relay) refuse() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listener != nil {
		_ = r.listener.Close()
	}
	for _, socket := range r.sockets {
		_ = socket.Close()
	}
	r.listener, r.sockets = nil, nil
}

func (r *relay) restore() {
	r.refuse() // connections that have lost bytes are of no use
	listener, err := net.Listen("tcp", r.address)
	if err != nil {
		r.t.Fatal(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listener, r.isSilent = listener, false
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			r.connect(near)
		}
	}()
}

func (r *relay) connect(near net.Conn) {
	far, err := net.Dial("tcp", r.to.PeerAddr)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		_ = near.Close()
		return
	}
	r.sockets = append(r.sockets, near, far)
	go r.carry(near, far)
	go r.carry(far, near)
}

func (r *relay) carry(source, sink net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := source.Read(buffer)
		if !r.passes() {
			_, _ = io.Copy(io.Discard, source)
			return
		}
		if _, writeErr := sink.Write(buffer[:n]); err != nil || writeErr != nil {
			_ = sink.Close()
			return
		}
	}
}

func (r *relay) passes() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.isSilent && r.listener != nil
}
