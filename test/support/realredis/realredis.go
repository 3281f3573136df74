// Package realredis starts a real Redis for tests to compare with.
package realredis

import (
	"bufio"
	"cmp"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/resp"
)

const patience = 30 * time.Second

// Missing ends a test that lacks something it needs: it skips, but in CI, where
// everything is installed, it fails.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing", what)
	}
	t.Skipf("%s is missing", what)
}

// Server is a Redis that lives as long as a test.
type Server struct {
	// Socket is the path of the Unix socket that it listens on.
	Socket string
}

// Name says what is missing if IsInstalled reports false.
const Name = "redis-server 7.2, on the PATH or in REDIS_SERVER,"

// release is a version of Redis, and the variable that may name its program.
type release struct{ version, variable string }

var (
	redis7 = release{"7.2", "REDIS_SERVER"}
	redis8 = release{"8.8", "REDIS8_SERVER"}
)

func (r release) program() string { return cmp.Or(os.Getenv(r.variable), "redis-server") }

func (r release) isInstalled() bool {
	version, err := exec.Command(r.program(), "--version").Output()
	return err == nil && strings.Contains(string(version), "v="+r.version+".")
}

// IsInstalled is for a test that goes on without a Redis 7.2.
func IsInstalled() bool { return redis7.isInstalled() }

// Start starts Redis 7.2: $REDIS_SERVER, or else the redis-server on the PATH.
func Start(t testing.TB) *Server {
	t.Helper()
	return redis7.start(t)
}

// Start8 starts Redis 8.8, which the commands of the latest level follow: $REDIS8_SERVER, or
// else the redis-server on the PATH.
func Start8(t testing.TB) *Server {
	t.Helper()
	return redis8.start(t)
}

func (r release) start(t testing.TB) *Server {
	t.Helper()
	if !r.isInstalled() {
		Missing(t, "redis-server "+r.version+", on the PATH or in "+r.variable+",")
	}
	dir, err := os.MkdirTemp("", "redis") // t.TempDir can be too long for a socket's path
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{Socket: filepath.Join(dir, "socket")}
	cmd := exec.Command(r.program(), "--port", "0", "--unixsocket", s.Socket, "--dir", dir, "--save", "")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = os.RemoveAll(dir)
	})
	return s
}

// Dial connects to the server.
func (s *Server) Dial(t testing.TB) *Conn {
	t.Helper()
	return Dial(t, "unix", s.Socket)
}

// Conn is a bare connection to any server that speaks RESP. Errors end the test.
type Conn struct {
	net.Conn
	t      testing.TB
	reader *bufio.Reader
}

// Dial connects to a server that may still be starting.
func Dial(t testing.TB, network, address string) *Conn {
	t.Helper()
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		conn, err := net.Dial(network, address)
		if err == nil {
			return Over(t, conn)
		}
		if time.Since(start) > patience {
			t.Fatal(err)
		}
	}
}

// Over speaks RESP on a connection, and closes it when the test ends.
func Over(t testing.TB, conn net.Conn) *Conn {
	t.Cleanup(func() { _ = conn.Close() })
	return &Conn{Conn: conn, t: t, reader: bufio.NewReader(conn)}
}

// Read returns the bytes that follow the last reply received.
func (c *Conn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// Do sends a command and returns its reply.
func (c *Conn) Do(args ...string) resp.Value {
	c.t.Helper()
	c.Send(args...)
	return c.Receive()
}

// Send sends a command.
func (c *Conn) Send(args ...string) {
	c.t.Helper()
	request := resp.NewWriter(resp.RESP2)
	request.Bulks(args)
	if _, err := c.Write(request.Bytes()); err != nil {
		c.t.Fatal(err)
	}
}

// Receive returns the next reply or message.
func (c *Conn) Receive() resp.Value {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(patience))
	value, err := resp.ReadValue(c.reader)
	if err != nil {
		c.t.Fatal(err)
	}
	return value
}
