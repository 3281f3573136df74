package peer

import (
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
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

// Add makes a node a member without a vote. With no nonce, it reserves the name for a node to come.
const (
	Add     ChangeKind = "add"
	Promote ChangeKind = "promote"
	Remove  ChangeKind = "remove"
)

// ChangeRequest asks the leader to change the members.
type ChangeRequest struct {
	Kind ChangeKind
	// Nonce is that of a node to be added, or of the one that is meant by a removal if the asker knows it.
	Node, Nonce, Address string
	// MaxLevel is that of a node to be added. Protocol 1 does not give it.
	MaxLevel level.Level
	// Repeated means that an earlier request may have made the change.
	Repeated bool
}

// ChangeResult has an index by which the change was committed, or why it is not.
type ChangeResult struct {
	Index   fsm.Index
	Refusal string
}

// ProposeRequest is a Proposal too large for a link, where it would hold up
// the probes and read indexes behind it.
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

// IncarnationRequest asks a node for its ticket.Incarnation, which is 0 until it has one.
// It needs protocol 2.
type IncarnationRequest struct{}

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
	call := &Pending{mesh: m, conn: c, nonce: where.Nonce}
	if err := call.send(encodeRequest(request), snapshot); err != nil {
		return call.fail(err)
	}
	return call.Wait(result)
}

// Pending is a call whose request has been sent. Wait or Abandon must end it.
type Pending struct {
	mesh      *Mesh
	conn      *conn
	nonce     string
	sentBytes int64
	isLast    bool // on its connection
}

// Append is a request that is encoded once, for any number of calls.
type Append struct{ frame []byte }

// NewAppend encodes a request for Begin.
func NewAppend(request *raft.AppendEntriesRequest) Append { return Append{encodeAppend(request)} }

// Begin starts a call without ever waiting. It returns nil if it would have to dial.
func (m *Mesh) Begin(nonce string, request Append) *Pending {
	c := m.takeIdle(nonce)
	if c == nil {
		return nil
	}
	c.patience = callPatience
	_ = c.socket.SetWriteDeadline(c.deadline()) // Wait sees any failure
	c.outbox.Share(request.frame)
	return &Pending{mesh: m, conn: c, nonce: nonce, sentBytes: int64(len(request.frame))}
}

func (p *Pending) send(request []byte, snapshot io.Reader) (err error) {
	p.conn.patience = callPatience
	if _, err := p.conn.Write(request); err != nil {
		return err
	}
	if p.isLast = snapshot != nil; p.isLast {
		p.conn.patience *= 5 // a second try starts from the beginning
		p.sentBytes, err = io.Copy(p.conn, snapshot)
	}
	p.sentBytes += int64(len(request))
	return err
}

// Wait waits for the result.
func (p *Pending) Wait(result any) error {
	p.conn.patience += time.Duration(p.sentBytes) * (time.Second / slowestBytesPerSecond)
	payload, err := wire.ReadFrame(p.conn.reader, maxFrameBytes)
	switch {
	case err != nil:
		return p.fail(err)
	case p.isLast:
		p.conn.close()
	default:
		p.mesh.returnConn(p.nonce, p.conn)
	}
	return decodeResult(payload, result)
}

// Abandon ends a call whose result is not wanted.
func (p *Pending) Abandon() { p.conn.close() }

func (p *Pending) fail(err error) error {
	p.conn.close()
	p.mesh.closeIdle(p.nonce) // whatever broke this one has most likely broken those
	return err
}

func (m *Mesh) serveCalls(c *conn, from identity.Identity, purpose purpose) {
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
		if _, isOfShard := request.(*ShardRequest); err != nil || isOfShard != (purpose == forShard) {
			return
		}
		var snapshot io.Reader
		if install, ok := request.(*raft.InstallSnapshotRequest); ok {
			snapshot = io.LimitReader(c.reader, install.Size)
		}
		result := encodeResult(m.Handler.Call(from, request, snapshot))
		if _, err := c.Write(result); err != nil || snapshot != nil {
			return
		}
	}
}

func (m *Mesh) takeConn(node string, where Location) (*conn, error) {
	if c := m.takeIdle(where.Nonce); c != nil {
		return c, nil
	}
	return m.dial(node, where, forCalls)
}

func (m *Mesh) takeIdle(nonce string) *conn {
	m.mu.Lock()
	defer m.mu.Unlock()
	idle := m.idle[nonce]
	if len(idle) == 0 {
		return nil
	}
	m.idle[nonce] = idle[:len(idle)-1]
	return idle[len(idle)-1]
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
