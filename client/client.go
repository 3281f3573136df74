package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
)

const defaultTimeout = 10 * time.Second

// errNoClusterYet is a node's failure for a moment after its first start, and for
// as long as another founder is missing.
var errNoClusterYet = errors.New("it has yet to found or join its cluster")

// Options say how to reach a cluster.
type Options struct {
	// Addrs are the nodes, each as HOST:PORT or as a URL such as
	// rediss://user:password@host:6379/0. Name them all: the client moves only
	// among these, and starts with the first.
	Addrs []string
	// Username and Password serve for each address that has none of its own.
	Username, Password string
	// TLSConfig, if set, is used for every address but a redis:// URL. Without
	// it only a rediss:// URL has TLS, and trusts the system's authorities.
	TLSConfig *tls.Config
	// Dialer, if set, opens the connections in place of a net.Dialer, such as through a
	// proxy. The client adds TLS to what it returns.
	Dialer func(ctx context.Context, network, addr string) (net.Conn, error)
	// ClusterID is the raft_cluster_id that every node must have. By default it
	// is that of the first node to answer.
	ClusterID string
	// Timeout bounds how long a call goes on trying nodes before it gives
	// ErrUnavailable. Time in a lock's queue does not count. The default is 10 s.
	Timeout time.Duration
}

// Client is a connection to a cluster. Any number of goroutines may use one.
type Client struct {
	nodes   []*node
	timeout time.Duration
	// now reads the clock that leases are timed on.
	now func() bootclock.Instant

	life   context.Context // ends at Close
	close  context.CancelCauseFunc
	leases sync.WaitGroup // the goroutines that keep them

	mu        sync.Mutex
	clusterID string
	current   int           // the node to ask first
	confirmed time.Time     // when that last served a call
	moved     chan struct{} // closed, and replaced, when current changes
}

// Dial returns a Client once one node has answered. It gives ErrUnavailable as
// soon as every node has refused, but waits for one that has yet to found or join
// its cluster, or that needs a leader to check the login.
func Dial(ctx context.Context, options Options) (*Client, error) {
	endpoints, err := endpoint.ParseAll(options.Addrs, endpoint.Endpoint{Username: options.Username, Password: options.Password, TLS: options.TLSConfig})
	if err != nil {
		return nil, err
	}
	if options.Timeout < 0 {
		return nil, fmt.Errorf("the timeout is %v: it must not be negative", options.Timeout)
	}
	c := &Client{
		timeout:   cmp.Or(options.Timeout, defaultTimeout),
		now:       bootclock.From(ctx),
		clusterID: options.ClusterID,
		moved:     make(chan struct{}),
	}
	for i, e := range endpoints {
		e.Dialer = options.Dialer
		c.nodes = append(c.nodes, &node{Endpoint: e, client: c, index: i})
	}
	c.life, c.close = context.WithCancelCause(context.Background())
	if _, err := c.retry(ctx, retryPolicy{hedgeDelay: defaultHedgeDelay, oneRound: true}, command("PING")); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends all calls, and the contexts of all leases. It releases no lock,
// since the work under one may not have stopped yet: each runs out by itself.
func (c *Client) Close() {
	c.mu.Lock()
	c.close(ErrClosed)
	c.mu.Unlock()
	c.leases.Wait()
	for _, n := range c.nodes {
		n.closeIdle()
	}
}

// within returns a context that ends with ctx or with other, and for its cause.
func within(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if other.Err() != nil {
		cancel(context.Cause(other))
	}
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// admit checks that a node is of the client's cluster. A lock that is taken on
// another one excludes nobody.
func (c *Client) admit(info map[string]string) error {
	clusterID, isLatchkey := info["raft_cluster_id"]
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clusterID = cmp.Or(c.clusterID, clusterID)
	switch {
	case !isLatchkey:
		return errors.New("it is not a member of a Latchkey cluster")
	case clusterID == "":
		return errNoClusterYet
	case clusterID != c.clusterID:
		return fmt.Errorf("it belongs to cluster %s, not to %s", clusterID, c.clusterID)
	}
	return nil
}

// preferred returns the node to ask first, and a channel that is closed when
// another takes its place.
func (c *Client) preferred() (*node, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[c.current], c.moved
}

// served records that a node has answered a call.
func (c *Client) served(n *node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.moveTo(n.index)
	c.confirmed = time.Now()
}

// failed turns away from a node, unless another call already has.
func (c *Client) failed(n *node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == n.index {
		c.moveTo((n.index + 1) % len(c.nodes))
		c.confirmed = time.Time{}
	}
}

func (c *Client) moveTo(index int) {
	if index != c.current {
		close(c.moved)
		c.current, c.moved = index, make(chan struct{})
	}
}

// servedWithin reports whether the preferred node has answered a call lately.
func (c *Client) servedWithin(d time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.confirmed) < d
}
