package peer

import (
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/fsm"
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

// ChangeKind is a way to change the members.
type ChangeKind string

// Add gives a node a seat without a vote, or with no nonce reserves one.
const (
	Add     ChangeKind = "add"
	Promote ChangeKind = "promote"
	Remove  ChangeKind = "remove"
)

// ChangeRequest asks the leader to change the members.
type ChangeRequest struct {
	Kind                 ChangeKind
	Node, Nonce, Address string
	// Repeated means that an earlier request may have made the change.
	Repeated bool
}

// ChangeResult has an index by which the change was committed, or why it is not.
type ChangeResult struct {
	Index   fsm.Index
	Refusal string
}

// ProposeRequest is a Proposal too large for a link, where it would hold up
// the probes and read points behind it.
type ProposeRequest struct{ Proposal Proposal }

// FollowersRequest asks the leader for a slice of Follower.
type FollowersRequest struct{}

// Follower is what the leader knows of a member.
type Follower struct {
	ID string
	// Answering means that the leader has heard from it just now.
	Answering bool
	// Lag counts the committed entries that it is not known to have.
	Lag uint64
}

// Done is the result of a call that has no other.
type Done struct{}

// Call sends a request to a node, and waits for its result. Both are pointers
// to one of Raft's RPC types, or to one of this package's. A snapshot follows a
// raft.InstallSnapshotRequest.
func (m *Mesh) Call(node string, request, result any, snapshot io.Reader) error {
	where := m.Locate(node)
	c, err := m.takeConn(node, where)
	if err != nil {
		return err
	}
	payload, err := exchange(c, encodeRequest(request), snapshot)
	if err != nil {
		c.close()
		m.closeIdle(where.Nonce) // whatever broke this one has most likely broken those
		return err
	}
	if snapshot != nil {
		c.close()
	} else {
		m.returnConn(where.Nonce, c)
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

func (m *Mesh) takeConn(node string, where Location) (*conn, error) {
	m.mu.Lock()
	if idle := m.idle[where.Nonce]; len(idle) > 0 {
		defer m.mu.Unlock()
		m.idle[where.Nonce] = idle[:len(idle)-1]
		return idle[len(idle)-1], nil
	}
	m.mu.Unlock()
	return m.dial(node, where, forCalls)
}

func (m *Mesh) returnConn(nonce string, c *conn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.idle[nonce]) < maxIdleConns {
		m.idle[nonce] = append(m.idle[nonce], c)
	} else {
		c.close()
	}
}

// closeIdle keeps a vote from being lost on a connection to a peer's last run.
func (m *Mesh) closeIdle(nonce string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.idle[nonce] {
		c.close()
	}
	delete(m.idle, nonce)
}
