package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"time"
)

// handshakePatience is how long a client may take to set up TLS.
const handshakePatience = 10 * time.Second

// handshake sets up TLS, if the socket has it. The first read would do so too,
// but with no time limit.
func (c *conn) handshake() {
	socket, secured := c.socket.(interface{ HandshakeContext(context.Context) error })
	if !secured {
		return
	}
	ctx, cancel := context.WithTimeout(c.server.ctx, handshakePatience)
	defer cancel()
	err := socket.HandshakeContext(ctx)
	if err == nil {
		return
	}
	c.server.config.Logger.Debug("a client's TLS handshake failed", "from", c.socket.RemoteAddr().String(), "reason", err)
	if plain := (tls.RecordHeaderError{}); errors.As(err, &plain) && plain.Conn != nil {
		_ = plain.Conn.SetDeadline(time.Now().Add(farewell))
		_, _ = io.WriteString(plain.Conn, "-ERR this port needs TLS: use a rediss:// URL, or redis-cli --tls\r\n")
	}
	c.Kill()
}
