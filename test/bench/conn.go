package main

import (
	"bufio"
	"fmt"
	"net"
	"time"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

type command []string

// conn is a bare connection. A full client would take more of the cores that it
// shares with the servers.
type conn struct {
	socket   net.Conn
	replies  *bufio.Reader
	requests *resp.Writer
}

// dial returns a connection that lasts until it is closed, or the run ends.
func dial(r *run, address string) *conn {
	c, err := connect(address)
	r.must(err)
	r.Cleanup(c.close)
	return c
}

func connect(address string) (*conn, error) {
	socket, err := net.DialTimeout("tcp", address, harness.Patience)
	if err != nil {
		return nil, err
	}
	return &conn{socket, bufio.NewReader(socket), resp.NewWriter(resp.RESP2)}, nil
}

func (c *conn) close() { _ = c.socket.Close() }

// do sends commands in one pipeline, and returns the last reply. An error reply
// is an error.
func (c *conn) do(commands ...command) (reply resp.Value, err error) {
	c.requests.Truncate(0)
	for _, args := range commands {
		c.requests.Bulks(args)
	}
	_ = c.socket.SetDeadline(time.Now().Add(harness.Patience))
	if _, err := c.socket.Write(c.requests.Bytes()); err != nil {
		return reply, err
	}
	for _, args := range commands {
		if reply, err = resp.ReadValue(c.replies); err != nil {
			return reply, fmt.Errorf("%s: %w", args[0], err)
		}
		if reply.Type == '-' {
			return reply, fmt.Errorf("%s: %s", args[0], reply.Text)
		}
	}
	return reply, nil
}

// expect sends a command that has only one right reply.
func (c *conn) expect(want string, args command) error {
	reply, err := c.do(args)
	if err == nil && reply.Text != want {
		return fmt.Errorf("%s returned %s, not %s", args[0], reply, want)
	}
	return err
}
