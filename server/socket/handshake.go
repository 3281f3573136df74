package socket

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"time"
)

// handshakeTimeout is how long a client may take to set up TLS.
const handshakeTimeout = 10 * time.Second

// Handshake sets up TLS, if the socket has it. The first read would do so too,
// but with no time limit.
func (c *Conn) Handshake(ctx context.Context) {
	socket, secured := c.socket.(interface{ HandshakeContext(context.Context) error })
	if !secured {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	err := socket.HandshakeContext(ctx)
	if err == nil {
		return
	}
	c.node.Logger.Debug("a client's TLS handshake failed", "from", c.RemoteAddress(), "reason", err)
	if plain := (tls.RecordHeaderError{}); errors.As(err, &plain) && plain.Conn != nil {
		_ = plain.Conn.SetDeadline(time.Now().Add(closingTimeout))
		_, _ = io.WriteString(plain.Conn, "-ERR this port needs TLS: use a rediss:// URL, or redis-cli --tls\r\n")
	}
	c.Kill()
}
