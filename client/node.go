package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
)

const (
	idleConns   = 16
	bufferBytes = 4096
	// maxIdle is how long an unused connection is trusted. One that a proxy has dropped
	// silently would swallow a command. It lets a lease of the default length keep its own.
	maxIdle = 5 * time.Second
)

// node is one address, and the idle connections to it.
type node struct {
	endpoint.Endpoint
	client *Client

	mu   sync.Mutex
	idle []*conn
}

// conn is a go-redis client of one socket. go-redis does not end a call when its
// context is cancelled, and logs each failed dial for the whole program to see.
// Owning the socket avoids both, and closing it is how a waiter leaves a queue.
type conn struct {
	redis  *redis.Client
	socket net.Conn
	// ready is false until the handshake is done, and again if go-redis finds the
	// idle socket closed. No command of ours is written meanwhile.
	ready atomic.Bool
	// spoiled means that a call has left state on it, so no other may use it.
	spoiled bool
	// idleSince is when it was last put back.
	idleSince bootclock.Instant
}

// attempt is one sending of a command to one node.
type attempt struct {
	node *node
	// began is no later than the sending, so a lease is safely counted from it.
	began bootclock.Instant
	// sent is false if the command surely did not leave this process.
	sent bool
	// isRedirected means that the node's shard does not have the lock, and so has done nothing.
	// movedTo is a node of the one that has, if that is known.
	isRedirected bool
	movedTo      string
	*redis.Cmd
}

// isAnswered reports whether the cluster has given its verdict, even if that is
// an error. If not, another node may do better.
func (a *attempt) isAnswered() bool {
	err := a.Err()
	return a.sent && (err == nil || (isReply(err, "") && !a.isUnapplied() && !isReply(err, "UNCERTAIN")))
}

// isUnapplied reports whether a node has given the command up for good. The code
// alone does not show that: a guarded script may write, and then reply with it.
func (a *attempt) isUnapplied() bool {
	if a.isRedirected {
		return true
	}
	return isReply(a.Err(), "TRYAGAIN") && (!a.isScript() || strings.HasSuffix(a.Err().Error(), "the command was not applied"))
}

func (a *attempt) isScript() bool {
	const guarded = 3 // LOCK.GUARD name token command
	if a.Name() != "lock.guard" || len(a.Args()) <= guarded {
		return false
	}
	name := commandName(a.Args()[guarded:])
	return strings.HasPrefix(name, "EVAL") || strings.HasPrefix(name, "FCALL")
}

func (a *attempt) isNil() bool { return errors.Is(a.Err(), redis.Nil) }

// failure says why there was no answer.
func (a *attempt) failure() error { return fmt.Errorf("%s: %w", a.node.Addr, a.Err()) }

func failedCmd(ctx context.Context, err error) *redis.Cmd {
	cmd := redis.NewCmd(ctx)
	cmd.SetErr(err)
	return cmd
}

// exchange sends a command on a connection, with whatever must go before it, and
// returns the reply. sent is false if the command surely did not leave this process.
type exchange func(ctx context.Context, c *conn) (reply *redis.Cmd, sent bool)

// command is the exchange of one command for its reply.
func command(args ...any) exchange {
	return func(ctx context.Context, c *conn) (*redis.Cmd, bool) {
		reply := c.redis.Do(ctx, args...)
		return reply, c.ready.Load()
	}
}

// try sends a command once, and waits for the reply until ctx ends.
func (n *node) try(ctx context.Context, send exchange) *attempt {
	for {
		a := &attempt{node: n, began: n.client.now()}
		c, reused, err := n.take(ctx)
		if err != nil {
			a.Cmd = failedCmd(ctx, err)
			return a
		}
		stop := context.AfterFunc(ctx, c.hangUp)
		a.Cmd, a.sent = send(context.WithoutCancel(ctx), c)
		if !c.ready.Load() {
			a.SetErr(n.ExplainHandshake(ctx, a.Err()))
		}
		a.readRefusal(ctx, c)
		if stop() && a.isAnswered() && !c.spoiled {
			n.put(c)
		} else {
			c.close()
		}
		if a.sent || !reused {
			return a
		}
	}
}

// readRefusal notes the errors that only a shard gives.
func (a *attempt) readRefusal(ctx context.Context, c *conn) {
	refusal, client := a.Err(), a.node.client
	if isReply(refusal, "CROSSSLOT ") {
		a.SetErr(fmt.Errorf("%w (on shards, a lock and its keys, or locks that are taken together, need the same {tag} in their names)", refusal))
	}
	if isRedirection(refusal) && a.isScript() { // the script may have written, and then made that reply up
		c.spoiled = true
		refusal = c.redis.Do(context.WithoutCancel(ctx), "LOCK.CHECK", a.Args()[1], 0).Err()
	}
	if a.isRedirected = isRedirection(refusal); !a.isRedirected {
		return
	}
	if !client.isSharded() { // or else the other shard's nodes would not be admitted
		a.node.try(ctx, client.identifying("PING"))
	}
	if words := strings.Fields(refusal.Error()); words[0] == "MOVED" && len(words) == 3 && client.isSharded() {
		a.movedTo = words[2]
	}
}

func isRedirection(err error) bool { return isReply(err, "MOVED ") || isReply(err, "CLUSTERDOWN ") }

func (n *node) take(ctx context.Context) (c *conn, reused bool, err error) {
	if ctx.Err() != nil {
		return nil, false, context.Cause(ctx)
	}
	n.mu.Lock()
	for len(n.idle) > 0 && n.client.now().Sub(n.idle[0].idleSince) > maxIdle {
		n.idle[0].close()
		n.idle = n.idle[1:]
	}
	if last := len(n.idle) - 1; last >= 0 {
		c, n.idle = n.idle[last], n.idle[:last]
	}
	n.mu.Unlock()
	if c != nil {
		return c, true, nil
	}
	c, err = n.dial(ctx)
	return c, false, err
}

func (n *node) put(c *conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.idle) == idleConns || n.client.life.Err() != nil {
		c.close()
		return
	}
	c.idleSince = n.client.now()
	n.idle = append(n.idle, c)
}

func (n *node) closeIdle() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.idle {
		c.close()
	}
	n.idle = nil
}

func (n *node) dial(ctx context.Context) (*conn, error) {
	socket, err := n.Dial(ctx)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: socket}
	if secure, ok := socket.(*tls.Conn); ok {
		c.socket = secure.NetConn() // closing the outer one writes, and so can block
	}
	c.redis = redis.NewClient(&redis.Options{
		Addr:     n.Addr,
		Username: n.Username,
		Password: n.Password,
		DB:       n.DB,
		Protocol: 2,
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			c.ready.Store(false)
			return socket, nil
		},
		OnConnect: func(ctx context.Context, fresh *redis.Conn) error {
			info, err := fresh.Info(ctx, "raft").Result()
			if err == nil {
				err = n.client.admit(endpoint.ParseInfo(info))
			}
			c.ready.Store(err == nil)
			return err
		},
		MaxRetries:               -1, // a guarded command must not be sent twice
		ReadTimeout:              -1,
		ConnMaxIdleTime:          -1,
		PoolSize:                 1,
		PipelinePoolSize:         -1,
		ReadBufferSize:           bufferBytes,
		WriteBufferSize:          bufferBytes,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	return c, nil
}

func (c *conn) hangUp() { _ = c.socket.Close() }

func (c *conn) close() {
	_ = c.redis.Close()
	c.hangUp()
}
