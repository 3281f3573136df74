package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

type shardRemove struct {
	Node string `arg:"" placeholder:"HOST:PORT" help:"Any node of the shard."`
}

func (*shardRemove) Help() string {
	return `A shard that does not answer is removed only if the others have every slot between them. Name it by an
address that 'latchkey shard status' shows.`
}

func (r *shardRemove) Run(ctx context.Context, g *globals) error {
	d, err := g.deployment(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(d.shards, func(s *shardView) bool { return s.err != nil && r.isOf(s.Shard) }); i >= 0 {
		return d.forget(ctx, d.shards[i])
	}
	leaver, err := d.shardOf(ctx, r.Node)
	if err != nil {
		if slices.ContainsFunc(d.known.Shards, r.isOf) && !slices.ContainsFunc(d.known.Present(), r.isOf) {
			return sayUnless(nil, "That shard is removed already.")
		}
		return err
	}
	if !slices.ContainsFunc(d.shards, func(s *shardView) bool { return s.ID != leaver.ID }) {
		return errors.New("the last shard cannot be removed")
	}
	if !leaver.HasLeft {
		// Only its target can settle a move, so a source that came back to find it gone would stay frozen.
		if i := slices.IndexFunc(d.shards, func(s *shardView) bool { return s.err != nil }); i >= 0 {
			return fmt.Errorf("%v does not answer, and may be moving slots to %v: bring it back or remove it first", d.shards[i], leaver)
		}
		_, warnings := compareSetups(ctx, d.shards)
		for _, warning := range warnings {
			warn("only keys, locks and feeds move, and %s", warning)
		}
		if err := d.carryOut(ctx, func() []transfer { return evenOut(d.shards, leaver.ID) }); err != nil {
			return err
		}
		if _, err := leaver.nodes.do(ctx, "RAFT.SHARD", "LEAVE"); err != nil {
			return withoutCode(err)
		}
	}
	return sayUnless(d.awaitLeft(ctx, leaver.ID), fmt.Sprintf("Shard %s is removed. Its nodes send clients on to the others, and can be stopped.", shortID(leaver.ID)))
}

func (r *shardRemove) isOf(s shard.Shard) bool {
	return slices.ContainsFunc(s.Members, func(m shard.Member) bool { return m.Address == r.Node })
}

func (d *deployment) awaitLeft(ctx context.Context, id shard.ID) error {
	return d.await(ctx, "hear that it has left", func(d *deployment) bool {
		return d.allKnow(func(known *shard.Map) bool { return known.Shard(id).HasLeft })
	})
}

// forget removes a shard that does not answer. The map's word that it has no slots would not do, as that is
// a hint. Each of the others is sure of the slots that it serves, so those must add up to all.
func (d *deployment) forget(ctx context.Context, gone *shardView) error {
	others := slices.DeleteFunc(slices.Clone(d.shards), func(s *shardView) bool { return s.err != nil })
	served := 0
	for _, s := range others {
		served += slot.Total(s.slots()) - int(s.frozen)
	}
	if served != slot.Count {
		return fmt.Errorf("%v does not answer, and may have some of the %s that no other shard serves: bring it back first, or save the others with 'latchkey backup --partial'",
			gone, counted(int64(slot.Count-served), "slot", "slots"))
	}
	for _, s := range others {
		if s.ordered > 0 && s.target == gone.ID {
			if _, err := s.nodes.do(ctx, "RAFT.SHARD", "MOVE", string(gone.ID)); err != nil { // which ends the order
				return fmt.Errorf("%v: %w", s, withoutCode(err))
			}
		}
	}
	for _, s := range others {
		if s.known.Shard(gone.ID).ID == "" {
			continue // it will hear from the others
		}
		if _, err := s.nodes.do(ctx, "RAFT.SHARD", "FORGET", string(gone.ID)); err != nil {
			return fmt.Errorf("%v: %w", s, withoutCode(err))
		}
	}
	d.known = (&shard.State{Map: d.known}).Forgetting(gone.ID).Map // so that it is not waited for again
	return sayUnless(d.awaitLeft(ctx, gone.ID), fmt.Sprintf("Shard %s does not answer and has no slots. It is removed, and stays so if its nodes come back.", shortID(gone.ID)))
}
