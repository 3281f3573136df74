package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/resp"
)

// plainConn is a connection for what go-redis cannot do: it gives a reply with its type and
// order, and sends an argument that is not in memory.
type plainConn struct {
	socket *patientConn
	in     *bufio.Reader
	out    *bufio.Writer
	ctx    context.Context
}

// patientConn fails a read or a write that makes no progress for a time, unless that is 0.
type patientConn struct {
	net.Conn
	patience time.Duration
}

func (c *patientConn) extend() {
	var deadline time.Time
	if c.patience > 0 {
		deadline = time.Now().Add(c.patience)
	}
	_ = c.SetDeadline(deadline) // it fails only if what follows does
}

func (c *patientConn) Read(p []byte) (int, error) {
	c.extend()
	return c.Conn.Read(p)
}

func (c *patientConn) Write(p []byte) (int, error) {
	c.extend()
	return c.Conn.Write(p)
}

// replyError is an error that a server has replied with. It is a redis.Error.
type replyError string

func (e replyError) Error() string { return string(e) }
func (replyError) RedisError()     {}

// dialPlain connects and logs in. The connection is closed when ctx ends.
func dialPlain(ctx context.Context, e endpoint.Endpoint, patience time.Duration) (*plainConn, error) {
	dialing, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	conn, err := e.Dial(dialing)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	socket := &patientConn{conn, patience}
	c := &plainConn{socket: socket, in: bufio.NewReader(socket), out: bufio.NewWriterSize(socket, 64<<10), ctx: ctx}
	switch {
	case e.Username != "":
		_, err = c.do("AUTH", e.Username, e.Password)
	case e.Password != "":
		_, err = c.do("AUTH", e.Password)
	}
	if err != nil {
		c.close()
		return nil, e.ExplainHandshake(ctx, err)
	}
	return c, nil
}

func (c *plainConn) close() { _ = c.socket.Close() }

// send queues a command. A failure shows at the next receive.
func (c *plainConn) send(args ...string) {
	fmt.Fprintf(c.out, "*%d\r\n", len(args))
	c.sendArgs(args...)
}

func (c *plainConn) sendArgs(args ...string) {
	for _, arg := range args {
		fmt.Fprintf(c.out, "$%d\r\n%s\r\n", len(arg), arg)
	}
}

// receive sends what is queued, and reads a reply. One that is an error is also a replyError.
func (c *plainConn) receive() (resp.Value, error) {
	sendErr := c.out.Flush()
	if errors.Is(sendErr, os.ErrDeadlineExceeded) {
		return resp.Value{}, sendErr
	}
	reply, err := resp.ReadValue(c.in) // a server that has hung up may have said why
	switch {
	case err != nil:
		return reply, cmp.Or(context.Cause(c.ctx), sendErr, err)
	case reply.Type == '-':
		return reply, replyError(reply.Text)
	}
	return reply, nil
}

func (c *plainConn) do(args ...string) (resp.Value, error) {
	c.send(args...)
	return c.receive()
}
