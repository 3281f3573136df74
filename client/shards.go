package client

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// A client of shards asks for their map every mapEvery, so that it knows of the new ones
	// before the old ones are stopped. When calls fail it asks sooner, but mapPause apart.
	mapEvery = 10 * time.Second
	mapPause = 250 * time.Millisecond
)

// keepMap runs from when the cluster is found to be a shard.
func (c *Client) keepMap() {
	c.refreshMap()
	close(c.mapped)
	for sched.Sleep(c.life, mapPause) {
		select {
		case <-c.life.Done():
			return
		case <-c.topology.stale:
		case <-time.After(mapEvery):
		}
		c.refreshMap()
	}
}

func (c *Client) refreshMap() {
	if _, err := c.fetchMap(c.life); err != nil {
		c.topology.forgetDoubted()
	}
}

// fetchMap returns a route to each shard.
func (c *Client) fetchMap(ctx context.Context) ([]route, error) {
	a, err := c.retry(ctx, c.topology.toMap(), defaultPolicy, command("CLUSTER", "SHARDS"))
	if err != nil {
		return nil, fmt.Errorf("listing the shards: %w", err)
	}
	var listings []listing
	for _, shard := range listOf(a.Val()) {
		if l := listingOf(shard); len(l.addrs) > 0 {
			listings = append(listings, l)
		}
	}
	if len(listings) == 0 { // the first shard has yet to describe itself
		return []route{c.topology.toAny()}, nil
	}
	return c.topology.adopt(listings), nil
}

func listingOf(shard fields) (l listing) {
	for _, member := range listOf(shard["nodes"]) {
		l.addrs = append(l.addrs, net.JoinHostPort(member.text("endpoint"), strconv.FormatInt(member.number("port"), 10)))
	}
	bounds, _ := shard["slots"].([]any)
	for i := 0; i+1 < len(bounds); i += 2 {
		first, _ := bounds[i].(int64)
		last, _ := bounds[i+1].(int64)
		if r, overlaps := slot.All.Within(slot.Range{First: slot.Slot(first), Last: slot.Slot(last)}); overlaps {
			l.slots = append(l.slots, r)
		}
	}
	return l
}

// gather joins what each shard has. The calls of read must be by survey.
func gather[T any](ctx context.Context, c *Client, read func(route) ([]T, error)) ([]T, error) {
	if !c.isSharded() {
		if all, err := read(c.topology.toAny()); err != nil || !c.isSharded() {
			return all, err
		}
	}
	shards, err := c.fetchMap(ctx)
	if err != nil {
		return nil, err
	}
	var all []T
	for _, shard := range shards {
		part, err := read(shard)
		if err != nil {
			return nil, err
		}
		all = append(all, part...)
	}
	return all, nil
}

// survey is call for a command that names no lock. No MOVED would show that it has covered only one shard.
func (c *Client) survey(ctx context.Context, to route, args ...any) (answer, error) {
	return c.retry(ctx, to, defaultPolicy, c.identifying(args...))
}

// identifying is command, and learns in the same round trip whether the cluster has become a shard.
func (c *Client) identifying(args ...any) exchange {
	return func(ctx context.Context, on *conn) (*redis.Cmd, bool) {
		pipeline := on.redis.Pipeline()
		reply, info := pipeline.Do(ctx, args...), pipeline.Info(ctx, "raft")
		_, _ = pipeline.Exec(ctx) // each has its own error
		err := info.Err()
		if err == nil {
			err = c.admit(endpoint.ParseInfo(info.Val()))
		}
		if err != nil {
			reply.SetErr(err)
		}
		return reply, on.ready.Load()
	}
}
