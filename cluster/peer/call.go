package peer

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

const (
	// A call fails after callPatience without progress. The callee is also given
	// time to store or load what it was sent, at the slowest speed expected.
	callPatience          = 2 * time.Second
	slowestBytesPerSecond = 2 << 20

	maxIdleConns = 3
)

// TransferRequest asks the leader to hand over, to any node if To is empty.
type TransferRequest struct{ To string }

// ProposeRequest is a Proposal too large for a link, where it would hold up
// the probes and read points behind it.
type ProposeRequest struct{ Proposal Proposal }

// Done is the result of a call that has no other.
type Done struct{}

// Call sends a request to a node, and waits for its result. Both are pointers
// to one of Raft's RPC types, or to one of this package's. A snapshot follows a
// raft.InstallSnapshotRequest.
func (m *Mesh) Call(node string, request, result any, snapshot io.Reader) error {
	c, err := m.takeConn(node)
	if err != nil {
		return err
	}
	payload, err := exchange(c, encodeRequest(request), snapshot)
	if err != nil {
		c.close()
		m.closeIdle(node) // whatever broke this one has most likely broken those
		return err
	}
	if snapshot != nil {
		c.close()
	} else {
		m.returnConn(node, c)
	}
	return decodeResult(payload, result)
}

func exchange(c *conn, request []byte, snapshot io.Reader) (result []byte, err error) {
	c.patience = callPatience
	if _, err := c.Write(request); err != nil {
		return nil, err
	}
	var snapshotBytes int64
	if snapshot != nil {
		c.patience *= 5 // a second try starts from the beginning
		if snapshotBytes, err = io.Copy(c, snapshot); err != nil {
			return nil, err
		}
	}
	c.patience += time.Duration(int64(len(request))+snapshotBytes) * (time.Second / slowestBytesPerSecond)
	return wire.ReadFrame(c.reader, maxFrameBytes)
}

func (m *Mesh) serveCalls(c *conn) {
	for {
		c.patience = 0
		if _, err := c.reader.Peek(1); err != nil {
			return
		}
		c.patience = callPatience
		payload, err := wire.ReadFrame(c.reader, maxFrameBytes)
		if err != nil {
			return
		}
		request, err := decodeRequest(payload)
		if err != nil {
			return
		}
		var snapshot io.Reader
		if install, ok := request.(*raft.InstallSnapshotRequest); ok {
			snapshot = &sizedReader{rest: io.LimitedReader{R: c.reader, N: install.Size}}
		}
		if _, err := c.Write(encodeResult(m.Handler.Call(request, snapshot))); err != nil || snapshot != nil {
			return
		}
	}
}

// sizedReader reads a known number of bytes, and keeps failing once it has
// failed: Raft drains a snapshot that it gave up on, and must not wait again.
type sizedReader struct {
	rest io.LimitedReader
	err  error
}

func (r *sizedReader) Read(p []byte) (n int, _ error) {
	if r.err == nil {
		n, r.err = r.rest.Read(p)
	}
	if errors.Is(r.err, io.EOF) && r.rest.N > 0 {
		r.err = io.ErrUnexpectedEOF
	}
	return n, r.err
}

func (m *Mesh) takeConn(node string) (*conn, error) {
	m.mu.Lock()
	if idle := m.idle[node]; len(idle) > 0 {
		defer m.mu.Unlock()
		m.idle[node] = idle[:len(idle)-1]
		return idle[len(idle)-1], nil
	}
	m.mu.Unlock()
	c, _, err := m.dial(node, forCalls)
	return c, err
}

func (m *Mesh) returnConn(node string, c *conn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.idle[node]) < maxIdleConns {
		m.idle[node] = append(m.idle[node], c)
	} else {
		c.close()
	}
}

// closeIdle keeps a vote from being lost on a connection to a peer's last run.
func (m *Mesh) closeIdle(node string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.idle[node] {
		c.close()
	}
	delete(m.idle, node)
}
