package harness

import (
	"bufio"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// Dial returns a bare connection to the node, on which errors end the test.
func (n *Node) Dial(t testing.TB) *realredis.Conn {
	t.Helper()
	conn := n.DialAnonymously(t)
	if password := n.cluster.password; password != "" {
		if reply := conn.Do("AUTH", password); reply.Type == '-' {
			t.Fatalf("AUTH on %s: %s", n.ID, reply.Text)
		}
	}
	return conn
}

// DialAnonymously is Dial with no AUTH.
func (n *Node) DialAnonymously(t testing.TB) *realredis.Conn {
	t.Helper()
	return realredis.Over(t, n.cluster.secure(realredis.Dial(t, "tcp", n.Addr).Conn))
}

// Client returns a go-redis client of the node. It never retries, which could
// hide an error or apply a command twice.
func (n *Node) Client(t T) *redis.Client {
	client := redis.NewClient(&redis.Options{
		Addr:        n.Addr,
		Password:    n.cluster.password,
		TLSConfig:   n.cluster.TLS,
		MaxRetries:  -1,
		DialTimeout: Patience,
		ReadTimeout: Patience,
	})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Try sends one command on a connection of its own. An error reply is an error.
func (n *Node) Try(args ...string) (resp.Value, error) {
	conn, err := net.DialTimeout("tcp", n.Addr, Patience)
	if err != nil {
		return resp.Value{}, err
	}
	conn = n.cluster.secure(conn)
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(Patience))
	reader := bufio.NewReader(conn)
	do := func(args ...string) (resp.Value, error) {
		request := resp.NewWriter(resp.RESP2)
		request.Bulks(args)
		if _, err := conn.Write(request.Bytes()); err != nil {
			return resp.Value{}, err
		}
		reply, err := resp.ReadValue(reader)
		if err == nil && reply.Type == '-' {
			err = fmt.Errorf("%s on %s: %s", args[0], n.ID, reply.Text)
		}
		return reply, err
	}
	if password := n.cluster.password; password != "" {
		if reply, err := do("AUTH", password); err != nil {
			return reply, err
		}
	}
	return do(args...)
}

// Do is Try for a command that must succeed.
func (n *Node) Do(args ...string) resp.Value {
	n.cluster.t.Helper()
	reply, err := n.Try(args...)
	if err != nil {
		n.cluster.t.Fatalf("%v", err)
	}
	return reply
}

// Info is the fields of a reply to INFO.
type Info map[string]string

// ParseInfo reads a reply to INFO.
func ParseInfo(text string) Info {
	info := Info{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			info[name] = value
		}
	}
	return info
}

// Info returns the fields of some sections of INFO, or of the default ones.
func (n *Node) Info(sections ...string) Info {
	n.cluster.t.Helper()
	return ParseInfo(n.Do(append([]string{"INFO"}, sections...)...).Text)
}

// InfoInt returns a field of INFO that must be there, and be an integer.
func (n *Node) InfoInt(field string) int64 {
	n.cluster.t.Helper()
	value, err := strconv.ParseInt(n.Info()[field], 10, 64)
	if err != nil {
		n.cluster.t.Fatalf("%s in the INFO of %s: %v", field, n.ID, err)
	}
	return value
}
