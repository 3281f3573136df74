package standin

import (
	"bufio"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server"
)

// Server is a real server on a Node, whose clients are connected by pipes. A pipe has no
// buffer, so nothing can be written to a client that is not reading.
type Server struct {
	*server.Server
	Node *Node

	t        *testing.T
	listener listener
}

// Serve starts a Server, and shuts it down at the end of the test.
func Serve(t *testing.T) *Server {
	s := &Server{Server: server.New(server.Config{Memory: 1024 * limits.MiB, Logger: hclog.NewNullLogger()}), t: t, listener: make(listener)}
	s.Node = NewNode(t, s.Observer())
	go func() {
		if err := s.Serve(s.Node, s.listener); err != nil {
			t.Error(err)
		}
	}()
	t.Cleanup(func() {
		s.Shutdown()
		time.Sleep(time.Second) // for the pool's watch to see that the clients have gone
	})
	return s
}

// Dial connects a client.
func (s *Server) Dial() Client {
	ours, theirs := net.Pipe()
	s.listener <- theirs
	return NewClient(s.t, ours)
}

type listener chan net.Conn

func (l listener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l listener) Close() error {
	close(l)
	return nil
}

func (listener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

// Client is the client's end of a connection. Commands are typed as in redis-cli, and those parted by
// "; " are sent in one write. Replies are as resp.Value shows them, and "…" stands for any text.
type Client struct {
	net.Conn
	t       *testing.T
	replies *bufio.Reader
}

// NewClient returns a Client that is closed at the end of the test.
func NewClient(t *testing.T, conn net.Conn) Client {
	t.Cleanup(func() { conn.Close() })
	return Client{conn, t, bufio.NewReader(conn)}
}

// Send returns once the server has done all that it can with some commands.
func (c Client) Send(commands string) {
	c.t.Helper()
	if _, err := io.WriteString(c, strings.ReplaceAll(commands, "; ", "\r\n")+"\r\n"); err != nil {
		c.t.Fatal(err)
	}
	synctest.Wait()
}

// Expect reads replies and messages.
func (c Client) Expect(wanted ...string) {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(time.Minute))
	for i, want := range wanted {
		got, err := resp.ReadValue(c.replies)
		if err != nil || !matches(got.String(), want) {
			c.t.Fatalf("reply %d is %.300s (%v), want %s", i+1, got, err, want)
		}
	}
}

func matches(text, pattern string) bool {
	head, rest, hasGap := strings.Cut(pattern, "…")
	text, ok := strings.CutPrefix(text, head)
	if !ok || !hasGap {
		return ok && text == ""
	}
	pieces := strings.Split(rest, "…")
	for _, piece := range pieces[:len(pieces)-1] {
		if _, text, ok = strings.Cut(text, piece); !ok {
			return false
		}
	}
	return strings.HasSuffix(text, pieces[len(pieces)-1])
}

// Do is Send and Expect.
func (c Client) Do(commands string, wanted ...string) {
	c.t.Helper()
	c.Send(commands)
	c.Expect(wanted...)
}

// ExpectClose checks that the server closes the connection, with no more to say.
func (c Client) ExpectClose() {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(time.Minute))
	if rest, err := io.ReadAll(c.replies); len(rest) > 0 || err != nil {
		c.t.Fatalf("got %.200q (%v), want a close", rest, err)
	}
}
