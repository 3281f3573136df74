package endpoint

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"
)

// pingPatience bounds the search for a cause, which only improves an error.
const pingPatience = 3 * time.Second

// ErrLoginDropped is how a node with no leader turns away a login that it cannot check.
var ErrLoginDropped = errors.New("it hung up at the login, as a node does that has no leader")

// ExplainHandshake adds the cause to an error of a new connection that was hung up on.
// go-redis drops an error reply to HELLO, so this asks again, with a PING and no login.
func (e Endpoint) ExplainHandshake(ctx context.Context, err error) error {
	if !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	switch reply := e.ping(ctx); {
	case e.TLS == nil && (reply == "" || strings.Contains(reply, "TLS")):
		return fmt.Errorf("it hung up, and may need TLS: %w", err)
	case strings.HasPrefix(reply, "-ERR "):
		return fmt.Errorf("it hung up, and says %q: %w", reply[1:], err)
	case reply != "" && e.Password != "":
		return fmt.Errorf("%w: %w", ErrLoginDropped, err)
	}
	return err
}

// ping returns the first line of the reply, or "" if there is none.
func (e Endpoint) ping(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	conn, err := e.Dial(ctx)
	if err != nil {
		return ""
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	_, _ = io.WriteString(conn, "PING\r\n") // a node that refuses the connection has replied already
	line, _, _ := bufio.NewReader(conn).ReadLine()
	return string(line)
}

// Dial opens a connection, with TLS if the endpoint has it.
func (e Endpoint) Dial(ctx context.Context) (net.Conn, error) {
	dial := e.Dialer
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	socket, err := dial(ctx, "tcp", e.Addr)
	if err != nil || e.TLS == nil {
		return socket, err
	}
	config := e.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(e.Addr) // the address has been checked
	}
	secure := tls.Client(socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return secure, nil
}
