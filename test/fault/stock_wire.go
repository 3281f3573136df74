package fault

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
)

// delivery is one time that a stock client wrote a call to a node.
type delivery struct {
	node string
	// ended is when the client last read, or tried to read, the replies.
	sent, ended time.Duration
	// isBroken means that the connection failed, timed out or was closed before they were all there.
	isBroken bool
	// hasStaleName means that the node was started while the client was looking for the master.
	hasStaleName bool
}

// wiretap sees where and when stock clients send each call, which go-redis does not tell.
// It changes nothing of what they send or receive.
type wiretap struct {
	round *round

	mu         sync.Mutex
	deliveries map[string][]*delivery // by the call's name
}

var callName = regexp.MustCompile(`call-\d+`)

// wrap returns a dialler whose connections are tapped.
func (w *wiretap) wrap(dial DialFunc) DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		i := slices.Index(w.round.addrs(), address)
		if i < 0 {
			w.round.violated("replies", "a Sentinel has named %q, which is no node's address", address)
			return nil, fmt.Errorf("there is no node at %q", address)
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		node := w.round.nodes[i].ID
		began, isSearch := ctx.Value(searchTimer{}).(time.Duration)
		hasStaleName := isSearch && w.round.outages.wasLaunched(node, began, w.round.now())
		return &tappedConn{socket: conn.(socket), tap: w, node: node, hasStaleName: hasStaleName}, nil
	}
}

// searchTimer is a redis.Hook that tells the dialler when a Sentinel client began to look
// for the master. Its zero value is the key of that time in the context.
type searchTimer struct{ round *round }

func (s searchTimer) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		return next(context.WithValue(ctx, searchTimer{}, s.round.now()), network, address)
	}
}

func (searchTimer) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (searchTimer) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// take returns the deliveries of a call that has returned.
func (w *wiretap) take(call string) (deliveries []delivery) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, d := range w.deliveries[call] {
		deliveries = append(deliveries, *d)
	}
	delete(w.deliveries, call)
	return deliveries
}

// socket has the method by which go-redis checks an idle connection.
type socket interface {
	net.Conn
	syscall.Conn
}

type tappedConn struct {
	socket
	tap          *wiretap
	node         string
	hasStaleName bool
	latest       *delivery // under tap.mu
}

// Write is given a whole call at once, as each is far smaller than the client's buffer.
func (c *tappedConn) Write(request []byte) (int, error) {
	c.tap.mu.Lock()
	c.latest = nil
	if call := string(callName.Find(request)); call != "" {
		c.latest = &delivery{node: c.node, sent: c.tap.round.now(), hasStaleName: c.hasStaleName}
		c.tap.deliveries[call] = append(c.tap.deliveries[call], c.latest)
	}
	c.tap.mu.Unlock()
	n, err := c.socket.Write(request)
	c.note(err)
	return n, err
}

func (c *tappedConn) Read(buffer []byte) (int, error) {
	n, err := c.socket.Read(buffer)
	c.note(err)
	return n, err
}

// SetReadDeadline is where a client learns that it has closed the connection since it wrote.
func (c *tappedConn) SetReadDeadline(deadline time.Time) error {
	err := c.socket.SetReadDeadline(deadline)
	if err != nil {
		c.note(err)
	}
	return err
}

func (c *tappedConn) note(err error) {
	c.tap.mu.Lock()
	defer c.tap.mu.Unlock()
	if c.latest != nil && !c.latest.isBroken {
		c.latest.ended, c.latest.isBroken = c.tap.round.now(), err != nil
	}
}
