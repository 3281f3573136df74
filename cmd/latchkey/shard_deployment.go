package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// deployment is all the shards, as each describes itself.
type deployment struct {
	// entry is the shard that --addr has led to, and known is its map with the news from all the others'.
	entry *shardView
	known shard.Map
	// shards is in order of their masters' addresses.
	shards []*shardView

	globals globals
}

// shardView is one shard's answer to RAFT.SHARD STATE, or else why there is none.
type shardView struct {
	shard.Shard
	nodes *failover
	err   error

	known                  shard.Map
	keys, bytes, maxMemory int64
	// ordered and frozen count the slots that are yet to go to target.
	target          shard.ID
	ordered, frozen int64
	failure         string
}

func isNoShard(err error) bool { return redis.HasErrorPrefix(err, "NOSHARD") }

func shortID(id shard.ID) string { return printable(string(id[:min(len(id), 8)])) }

func (s *shardView) String() string { return fmt.Sprintf("shard %s at %s", shortID(s.ID), s.master()) }

func (s *shardView) master() string {
	if len(s.Members) == 0 {
		return ""
	}
	return s.Members[0].Address
}

func (s *shardView) slots() []slot.Range { return s.known.SlotsOf(s.ID) }

func askShard(ctx context.Context, nodes *failover) (*shardView, error) {
	reply, err := nodes.do(ctx, "RAFT.SHARD", "STATE")
	if err != nil {
		return nil, err
	}
	fields := fieldsOf(reply.Val())
	text := func(name string) string { return fmt.Sprint(fields[name]) }
	number := func(name string) int64 {
		n, _ := fields[name].(int64)
		return n
	}
	known, err := shard.UnmarshalMap(text("map"))
	return &shardView{
		Shard: known.Shard(shard.ID(text("id"))), nodes: nodes, known: known,
		keys: number("keys"), bytes: number("bytes"), maxMemory: number("maxmemory"),
		target: shard.ID(text("target")), ordered: number("ordered"), frozen: number("frozen"), failure: text("failure"),
	}, err
}

// deployment finds the shards from the first address that answers. One that does not answer has an err.
func (g *globals) deployment(ctx context.Context) (*deployment, error) {
	endpoints, err := g.endpoints()
	if err != nil {
		return nil, err
	}
	given := visitAll(ctx, endpoints, min(g.Timeout, surveyPatience))
	first := max(slices.IndexFunc(given, func(n *node) bool { return n.err == nil }), 0)
	d := &deployment{globals: *g}
	d.globals.like = &endpoints[first]
	if d.entry, err = d.at(endpoints[first].Addr).visitShard(ctx); isNoShard(err) {
		return nil, errors.New("the cluster has no shards: 'latchkey shard init' makes it the first")
	} else if err != nil {
		return nil, err
	}
	d.known = d.entry.known
	d.refresh(ctx)
	return d, nil
}

// at returns the flags for some other nodes, with the same login and TLS.
func (d *deployment) at(addresses ...string) *globals {
	other := d.globals
	other.Addr = addresses
	return &other
}

func (g *globals) visitShard(ctx context.Context) (*shardView, error) {
	nodes, err := g.failover(ctx)
	if err != nil {
		return nil, err
	}
	return askShard(ctx, nodes)
}

// refresh asks every shard again, and those that it thereby learns of.
func (d *deployment) refresh(ctx context.Context) {
	connected := map[shard.ID]*failover{d.entry.ID: d.entry.nodes}
	for _, s := range d.shards {
		connected[s.ID] = s.nodes
	}
	views := map[shard.ID]*shardView{}
	for {
		unasked := slices.DeleteFunc(slices.Clone(d.known.Shards), func(s shard.Shard) bool { return s.HasLeft || views[s.ID] != nil })
		if len(unasked) == 0 {
			break
		}
		answers := make([]*shardView, len(unasked))
		var visits sync.WaitGroup
		for i, s := range unasked {
			visits.Go(func() { answers[i] = d.ask(ctx, s, connected[s.ID]) })
		}
		visits.Wait()
		for _, s := range answers {
			if views[s.ID] = s; s.err == nil {
				d.known = (&shard.State{Map: d.known}).Informed(&s.known).Map
			}
		}
	}
	d.shards = nil
	for _, s := range d.known.Shards {
		if !s.HasLeft {
			d.shards = append(d.shards, views[s.ID])
		}
	}
	slices.SortFunc(d.shards, func(a, b *shardView) int { return cmp.Compare(a.master(), b.master()) })
}

func (d *deployment) ask(ctx context.Context, s shard.Shard, nodes *failover) (view *shardView) {
	var err error
	if nodes != nil {
		view, err = askShard(ctx, nodes)
	} else {
		var addresses []string
		for _, m := range s.Members {
			addresses = append(addresses, m.Address)
		}
		view, err = d.at(addresses...).visitShard(ctx)
	}
	if err == nil && (view.ID != s.ID || view.known.Deployment != d.known.Deployment) {
		err = errors.New("another shard answers at its address")
	}
	if err != nil {
		return &shardView{Shard: s, known: d.known, err: err}
	}
	return view
}

// shardOf returns the shard that has a node.
func (d *deployment) shardOf(ctx context.Context, address string) (*shardView, error) {
	if _, err := endpoint.ParseAll([]string{address}, endpoint.Endpoint{}); err != nil {
		return nil, exitError{exitUsage, err}
	}
	asked, err := d.at(address).visitShard(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, withoutCode(err))
	}
	if asked.known.Deployment != d.known.Deployment {
		return nil, fmt.Errorf("%s is a shard of another deployment", address)
	}
	return asked, nil
}

// allKnow reports whether something holds of the map of each shard that answers.
func (d *deployment) allKnow(holds func(*shard.Map) bool) bool {
	return !slices.ContainsFunc(d.shards, func(s *shardView) bool { return s.err == nil && !holds(&s.known) })
}

func (g *globals) awaitShards(ctx context.Context, what string, isDone func(*deployment) bool) (*deployment, error) {
	d, err := g.deployment(ctx)
	if err == nil {
		err = d.await(ctx, what, isDone)
	}
	return d, err
}

// await waits for the timeout at most.
func (d *deployment) await(ctx context.Context, what string, isDone func(*deployment) bool) error {
	for began := time.Now(); !isDone(d); d.refresh(ctx) {
		if !sched.Sleep(ctx, retryPause) {
			return context.Cause(ctx)
		}
		if time.Since(began) > d.globals.Timeout {
			return fmt.Errorf("after %v, the shards have yet to %s. This command is safe to repeat", d.globals.Timeout, what)
		}
	}
	return nil
}
