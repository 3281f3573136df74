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

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// store is what a backup, a restore, an import or an export works on: one cluster, or all the shards.
type store struct {
	// holder is the cluster. Of shards that are to be loaded it is the one whose clock is furthest
	// behind. Deadlines are given on that clock, so that none comes early on another.
	holder
	// shards is nil for a cluster that is not sharded.
	shards  *deployment
	holders map[shard.ID]holder
}

// holder is a cluster that keys can be put in.
type holder struct {
	nodes *failover
	clock clockReading
}

func (g *globals) store(ctx context.Context) (*store, error) {
	nodes, err := g.failover(ctx)
	isShard := func(m member) bool { return m.info["cluster_enabled"] == "1" }
	switch {
	case errors.Is(err, client.ErrUnavailable):
		return nil, err
	case err == nil && !slices.ContainsFunc(nodes.members, isShard):
		return &store{holder: holder{nodes: nodes}}, nil
	}
	shards, shardsErr := g.deployment(ctx) // for which --addr may name nodes of several clusters
	if shardsErr != nil {
		return nil, cmp.Or(err, shardsErr)
	}
	return &store{holder: holder{nodes: shards.entry.nodes}, shards: shards}, nil
}

// storeToLoad fails unless every shard answers.
func (g *globals) storeToLoad(ctx context.Context) (*store, error) {
	s, err := g.store(ctx)
	if err != nil || s.shards == nil {
		return s, err
	}
	s.holders = map[shard.ID]holder{}
	if err := s.meetShards(ctx); err != nil {
		return nil, err
	}
	for i, view := range s.shards.entryFirst() {
		if h := s.holders[view.ID]; i == 0 || s.clock.aheadOf(h.clock) > 0 {
			s.holder = h
		}
	}
	return s, nil
}

// meetShards reads the clocks of those that are new.
func (s *store) meetShards(ctx context.Context) error {
	for _, view := range s.shards.shards {
		if view.err != nil {
			return fmt.Errorf("%v does not answer: %w", view, view.err)
		} else if _, isMet := s.holders[view.ID]; isMet {
			continue
		}
		clock, err := view.nodes.readClock(ctx)
		if err != nil {
			return onShard(view, err)
		}
		s.holders[view.ID] = holder{view.nodes, clock}
	}
	for _, run := range s.shards.known.Runs {
		if _, isMet := s.holders[run.Owner]; !isMet {
			return fmt.Errorf("the slots %v are with shard %s, which is not on the map", run.Range, shortID(run.Owner))
		}
	}
	return nil
}

// clusters returns the one cluster, or each shard that answers.
func (s *store) clusters() (all []*failover) {
	if s.shards == nil {
		return []*failover{s.nodes}
	}
	for _, view := range s.shards.shards {
		if view.err == nil {
			all = append(all, view.nodes)
		}
	}
	return all
}

// countKeys counts every acknowledged write.
func (s *store) countKeys(ctx context.Context) (keyCounts, error) {
	counts := keyCounts{}
	for _, nodes := range s.clusters() {
		info, err := nodes.currentInfo(ctx)
		if err != nil {
			return nil, err
		}
		counts.add(keyCountsIn(info))
	}
	return counts, nil
}

// holderOf returns the cluster that is thought to have a key's slot, and how much later deadlines are on its clock.
func (s *store) holderOf(key string) (*failover, time.Duration) {
	if s.shards == nil {
		return s.nodes, 0
	}
	h := s.holders[s.shards.known.RunOf(slot.Of(key)).Owner]
	return h.nodes, h.clock.aheadOf(s.clock)
}

// followMoves runs some work again, with a fresh map, for as long as that finds a slot to have moved.
func (s *store) followMoves(ctx context.Context, work func() error) error {
	var firstMove time.Time
	for {
		err := work()
		switch {
		case s.shards == nil || !redis.HasErrorPrefix(err, "MOVED"):
			return err
		case firstMove.IsZero():
			firstMove = time.Now()
		case time.Since(firstMove) > s.nodes.timeout:
			return fmt.Errorf("%w (the shards do not agree on who has a slot: %w)", client.ErrUnavailable, err)
		case !sleep(ctx, retryPause):
			return context.Cause(ctx)
		}
		s.shards.refresh(ctx)
		if err := s.meetShards(ctx); err != nil {
			return err
		}
	}
}

// entryFirst returns the shards, beginning with the one that --addr names.
func (d *deployment) entryFirst() []*shardView {
	shards := slices.Clone(d.shards)
	if i := slices.IndexFunc(shards, func(s *shardView) bool { return s.ID == d.entry.ID }); i > 0 {
		shards[0], shards[i] = shards[i], shards[0]
	}
	return shards
}

// onShard leaves an error's code at its front.
func onShard(s *shardView, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w (on %v)", err, s)
}

// eachAtOnce returns the result of some work for each item.
func eachAtOnce[T any](items []T, work func(T) error) []error {
	results := make([]error, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { results[i] = work(item) })
	}
	running.Wait()
	return results
}
