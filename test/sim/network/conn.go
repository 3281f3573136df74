package network

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// windowBytes is how much one end can write before the other must read.
const windowBytes = 128 << 10

// Conn is one end of a connection. It is a rawio.Emulated.
type Conn struct {
	process *Process
	address netip.AddrPort
	peer    *Conn
	// out is the way to the peer, and dialled the way that the connection was made.
	out, dialled *path

	// input is what the peer has sent, whether or not it has arrived. It has inputBytes.
	input      []segment
	inputBytes int
	// lastDue is when the last segment arrives. end, if its err is set, follows them all.
	lastDue time.Duration
	end     ending

	readDeadline, writeDeadline time.Duration
	// changed is signalled at wakeAt too, by timer.
	changed sync.Cond
	timer   *time.Timer
	wakeAt  time.Duration

	isClosed bool
	// isDoomed has the next write break the connection.
	isDoomed bool
	// isRefused means that a write has reached a peer that is closed.
	isRefused bool
}

// segment is the bytes of one write, and when they arrive if nothing holds them up.
type segment struct {
	bytes []byte
	due   time.Duration
}

// ending is a FIN, with io.EOF, or a RST, with ECONNRESET.
type ending struct {
	err error
	due time.Duration
}

func newConn(p *Process, address netip.AddrPort, out, dialled *path) *Conn {
	c := &Conn{process: p, address: address, out: out, dialled: dialled, readDeadline: never, writeDeadline: never, wakeAt: never}
	c.changed.L = &p.mu
	p.conns[c] = struct{}{}
	return c
}

// arrival returns when something that the peer has sent arrives, as things stand.
func (c *Conn) arrival(due time.Duration) time.Duration {
	sender := c.peer.process
	if due >= min(c.peer.out.blockedSince, c.dialled.firewalledSince, sender.pausedSince, sender.host.offSince) {
		return never
	}
	return due
}

// nextInput returns when a Read will find bytes, or the end of them.
func (c *Conn) nextInput() time.Duration {
	switch {
	case len(c.input) > 0:
		return c.arrival(c.input[0].due)
	case c.end.err != nil:
		return c.arrival(c.end.due)
	}
	return never
}

func (c *Conn) hasEnded() bool { return c.end.err != nil && c.arrival(c.end.due) <= c.process.now() }

func (c *Conn) awaitInput() {
	c.wakeBy(min(c.nextInput(), c.readDeadline))
	if c.end.err != nil { // a writer may be waiting too
		c.wakeBy(c.arrival(c.end.due))
	}
}

// wakeBy has those who wait on this end look again at a time, or sooner.
func (c *Conn) wakeBy(at time.Duration) {
	wait := at - c.process.now()
	switch {
	case wait <= 0:
		c.changed.Broadcast()
	case at >= c.wakeAt || c.isClosed:
	case c.timer == nil:
		c.wakeAt, c.timer = at, time.AfterFunc(wait, c.wake)
	default:
		c.wakeAt = at
		c.timer.Reset(wait)
	}
}

func (c *Conn) wake() {
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	c.wakeAt = never
	c.changed.Broadcast()
}

func (c *Conn) failure(op string, err error) error {
	if err == io.EOF { //nolint:errorlint // readers compare it so too
		return err
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// Read implements net.Conn. Like the system's, it fails after its deadline even if there is input.
func (c *Conn) Read(p []byte) (int, error) {
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	for {
		switch now, next := c.process.now(), c.nextInput(); {
		case c.isClosed:
			return 0, c.failure("read", net.ErrClosed)
		case c.process.pausedSince != never:
		case now >= c.readDeadline:
			return 0, c.failure("read", os.ErrDeadlineExceeded)
		case next > now:
			c.wakeBy(min(next, c.readDeadline))
		case len(c.input) == 0:
			return 0, c.failure("read", c.end.err)
		default:
			return c.take(p, now), nil
		}
		c.changed.Wait()
	}
}

func (c *Conn) take(p []byte, now time.Duration) (n int) {
	if c.inputBytes >= windowBytes {
		c.peer.changed.Broadcast()
	}
	taken := 0
	for n < len(p) && taken < len(c.input) && c.arrival(c.input[taken].due) <= now {
		head := &c.input[taken]
		copied := copy(p[n:], head.bytes)
		n, head.bytes = n+copied, head.bytes[copied:]
		if len(head.bytes) == 0 {
			taken++
		}
	}
	c.input, c.inputBytes = slices.Delete(c.input, 0, taken), c.inputBytes-n
	return n
}

// Write implements net.Conn.
func (c *Conn) Write(p []byte) (int, error) {
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	for rest := p; ; c.changed.Wait() {
		if err := c.writeError(); err != nil {
			return len(p) - len(rest), c.failure("write", err)
		}
		rest = c.send(rest)
		if len(rest) == 0 {
			return len(p), nil
		}
		c.wakeBy(c.writeDeadline)
	}
}

// TryWrite implements rawio.Emulated.
func (c *Conn) TryWrite(p []byte) (rest []byte) {
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	if c.writeError() != nil {
		return p
	}
	return c.send(p)
}

func (c *Conn) writeError() error {
	switch {
	case c.isClosed:
		return net.ErrClosed
	case c.process.now() >= c.writeDeadline:
		return os.ErrDeadlineExceeded
	case c.peer.end.err != nil, c.hasEnded() && (c.isRefused || errors.Is(c.end.err, syscall.ECONNRESET)):
		return syscall.EPIPE
	}
	return nil
}

func (c *Conn) send(p []byte) (rest []byte) {
	to := c.peer
	if to.isClosed {
		c.isRefused = true
		return nil
	}
	size := min(len(p), windowBytes-to.inputBytes)
	p, rest = p[:size], p[size:]
	if c.isDoomed {
		p, rest = p[:size/2], nil
		defer c.reset()
	}
	if len(p) > 0 {
		to.input, to.inputBytes = append(to.input, segment{slices.Clone(p), c.nextDue()}), to.inputBytes+len(p)
		to.wakeBy(to.nextInput())
		c.process.host.sentMessages++
		c.process.host.sentBytes += int64(len(p))
	}
	return rest
}

// nextDue returns when what is sent now arrives.
func (c *Conn) nextDue() time.Duration {
	c.peer.lastDue = max(c.peer.lastDue, c.process.now()+c.process.journey(c.out))
	return c.peer.lastDue
}

// finish ends what this end sends, unless that has ended.
func (c *Conn) finish(err error) {
	if c.peer.end.err == nil {
		c.peer.end = ending{err, c.nextDue()}
		c.peer.awaitInput()
	}
}

func (c *Conn) reset() {
	c.finish(syscall.ECONNRESET)
	c.peer.finish(syscall.ECONNRESET)
}

// dropInFlight loses the input that has not arrived, and its end. The caller must end it anew.
func (c *Conn) dropInFlight() {
	now := c.process.now()
	for len(c.input) > 0 && c.arrival(c.input[len(c.input)-1].due) > now {
		c.inputBytes -= len(c.input[len(c.input)-1].bytes)
		c.input = c.input[:len(c.input)-1]
	}
	if !c.hasEnded() {
		c.end = ending{}
	}
}

// CloseWrite ends this direction alone.
func (c *Conn) CloseWrite() error {
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	if c.isClosed {
		return c.failure("close", net.ErrClosed)
	}
	c.finish(io.EOF)
	return nil
}

// Close implements net.Conn. With input unread, it resets the connection.
func (c *Conn) Close() error {
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	if c.isClosed {
		return c.failure("close", net.ErrClosed)
	}
	c.close()
	return nil
}

func (c *Conn) close() {
	if len(c.input) > 0 {
		c.finish(syscall.ECONNRESET)
	}
	c.finish(io.EOF)
	c.isClosed, c.input, c.inputBytes = true, nil, 0
	delete(c.process.conns, c)
	if c.timer != nil {
		c.timer.Stop()
	}
	c.changed.Broadcast()
	c.peer.changed.Broadcast()
}

// HasInput implements rawio.Emulated.
func (c *Conn) HasInput() bool {
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	return c.nextInput() <= c.process.now()
}

// HasEnded implements rawio.Emulated.
func (c *Conn) HasEnded() bool {
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	return c.hasEnded()
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(c.address) }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return c.peer.LocalAddr() }

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.setDeadline(&c.readDeadline, t) }

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.writeDeadline, t) }

func (c *Conn) setDeadline(deadline *time.Duration, t time.Time) error {
	c.process.mu.Lock()
	defer c.process.mu.Unlock()
	if c.isClosed {
		return c.failure("set", net.ErrClosed)
	}
	*deadline = never
	if !t.IsZero() {
		*deadline = max(t.Sub(c.process.began), 0)
		c.wakeBy(*deadline)
	}
	return nil
}

// SyscallConn is how go-redis finds out that an idle connection has been closed.
func (c *Conn) SyscallConn() (syscall.RawConn, error) { return idleCheck{c}, nil }

// idleCheck has no descriptor to call a function with. Its Read fails if there is input.
type idleCheck struct{ conn *Conn }

func (idleCheck) Control(func(uintptr)) error    { return errors.ErrUnsupported }
func (idleCheck) Write(func(uintptr) bool) error { return errors.ErrUnsupported }

func (i idleCheck) Read(func(uintptr) bool) error {
	if i.conn.HasInput() {
		return io.EOF
	}
	return nil
}
