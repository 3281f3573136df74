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
	// among these, and starts with the first. Of shards, some nodes are enough. The
	// client finds the others, and reaches them with the first address's login and TLS.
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
	// is that of the first node to answer. For shards, give their raft_deployment_id.
	ClusterID string
	// Timeout bounds how long a call goes on trying nodes before it gives
	// ErrUnavailable. Time in a lock's queue does not count. The default is 10 s.
	Timeout time.Duration
}

// Client is a connection to a cluster. Any number of goroutines may use one.
type Client struct {
	topology *topology
	timeout  time.Duration
	// now reads the clock that leases are timed on.
	now func() bootclock.Instant

	life       context.Context // ends at Close
	close      context.CancelCauseFunc
	background sync.WaitGroup // the goroutines that keep the leases and the map
	// mapped is closed after the first try for a map of the shards.
	mapped chan struct{}

	mu        sync.Mutex
	clusterID string
	// deploymentID is empty until the cluster is found to be a shard.
	deploymentID string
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
		mapped:    make(chan struct{}),
	}
	newNode := func(e endpoint.Endpoint) *node {
		e.Dialer = options.Dialer
		return &node{Endpoint: e, client: c}
	}
	var seeds []*node
	for _, e := range endpoints {
		seeds = append(seeds, newNode(e))
	}
	c.topology = newTopology(seeds, func(addr string) *node {
		e := endpoints[0]
		e.Addr = addr
		return newNode(e)
	})
	c.life, c.close = context.WithCancelCause(context.Background())
	if err := c.connect(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) connect(ctx context.Context) error {
	_, err := c.retry(ctx, c.topology.toAny(), retryPolicy{hedgeDelay: defaultHedgeDelay, oneRound: true}, command("PING"))
	if err != nil || !c.isSharded() {
		return err
	}
	select {
	case <-c.mapped:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close ends all calls, and the contexts of all leases. It releases no lock,
// since the work under one may not have stopped yet: each runs out by itself.
func (c *Client) Close() {
	c.mu.Lock()
	c.close(ErrClosed)
	c.mu.Unlock()
	c.background.Wait()
	c.topology.closeIdle()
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

// admit checks that a node is of the client's cluster, or of a shard beside it. A lock
// that is taken on another one excludes nobody.
func (c *Client) admit(info map[string]string) error {
	clusterID, isLatchkey := info["raft_cluster_id"]
	deploymentID := info["raft_deployment_id"]
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clusterID = cmp.Or(c.clusterID, clusterID)
	switch {
	case !isLatchkey:
		return errors.New("it is not a member of a Latchkey cluster")
	case clusterID == "":
		return errNoClusterYet
	case clusterID != c.clusterID && deploymentID != cmp.Or(c.deploymentID, c.clusterID):
		return fmt.Errorf("it belongs to cluster %s, not to %s", clusterID, c.clusterID)
	}
	if deploymentID != "" && c.deploymentID == "" && c.life.Err() == nil {
		c.deploymentID = deploymentID
		c.background.Go(c.keepMap)
	}
	return nil
}

func (c *Client) isSharded() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deploymentID != ""
}
