package peer

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/outbox"
	"github.com/latchkey-kv/latchkey/internal/sys/rawio"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// maxFrameBytes leaves room for the largest request with all its framing.
const maxFrameBytes = 2 * limits.RequestBytes

// conn is a connection that is closed with its Mesh, if not before.
type conn struct {
	// remote is set by the handshake.
	remote Remote
	// isBarred is set for a remote that has not proved that it knows the password, and
	// reports whether that is no longer allowed.
	isBarred func() bool

	socket  net.Conn
	in, out *rawio.Socket
	reader  *bufio.Reader
	// outbox is for writes that must not wait.
	outbox *outbox.Outbox
	forget func() bool
	// patience is how long a read or a write may make no progress. Zero is for ever.
	patience time.Duration
}

// progressBytes is how much must be written within a conn's patience.
const progressBytes = 256 << 10

func (m *Mesh) newConn(socket net.Conn) *conn {
	c := &conn{socket: socket, in: rawio.New(socket), out: rawio.New(socket), outbox: outbox.New(socket), patience: handshakeTimeout}
	c.reader = bufio.NewReaderSize(c, 64<<10)
	c.forget = context.AfterFunc(m.ctx, func() { _ = socket.Close() })
	return c
}

func (c *conn) close() {
	c.forget()
	_ = c.socket.Close()
}

func (c *conn) deadline() time.Time {
	if c.patience == 0 {
		return time.Time{}
	}
	return time.Now().Add(c.patience)
}

func (c *conn) Read(p []byte) (int, error) {
	_ = c.socket.SetReadDeadline(c.deadline()) // if this fails, so does the read
	n, err := c.in.Read(p)
	if c.isBarred != nil && c.isBarred() {
		return 0, errUnproven
	}
	return n, err
}

func (c *conn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		_ = c.socket.SetWriteDeadline(c.deadline())
		piece := p[written:min(len(p), written+progressBytes)]
		rest, n := c.out.TryWrite(piece), 0
		if len(rest) > 0 {
			n, err = c.socket.Write(rest)
		}
		written += len(piece) - len(rest) + n
	}
	return written, err
}

func (c *conn) writeJSON(value any) error {
	content, err := json.Marshal(value)
	frame := wire.NewFrame(len(content))
	frame.Bytes(content)
	_, writeErr := c.Write(frame.Frame())
	return errors.Join(err, writeErr)
}

// ask sends one message of the handshake, and reads the next.
func (c *conn) ask(question, reply any) error {
	if err := c.writeJSON(question); err != nil {
		return err
	}
	return c.readJSON(reply)
}

func (c *conn) readJSON(value any) error {
	payload, err := wire.ReadFrame(c.reader, handshakeBytes)
	if err != nil {
		return err
	}
	return json.Unmarshal(wire.NewDecoder(payload).Bytes(), value)
}
