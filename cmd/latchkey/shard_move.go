package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// stalledAfter is how long no slot may move before the tool says why.
const stalledAfter = 5 * time.Second

type shardMove struct {
	Slots slotRange `arg:"" placeholder:"FROM-TO" help:"The slots, as in 0-5460, or just one."`
	To    string    `required:"" placeholder:"HOST:PORT" help:"Any node of the shard that is to have them."`
}

type slotRange slot.Range

// UnmarshalText is called by kong.
func (r *slotRange) UnmarshalText(text []byte) error {
	from, to, isRange := strings.Cut(string(text), "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.Atoi(strings.TrimSpace(from))
	last, lastErr := strconv.Atoi(strings.TrimSpace(to))
	if firstErr != nil || lastErr != nil || first > last || last >= slot.Count {
		return fmt.Errorf("%q is no range of slots: expected FROM-TO, within %v", text, slot.All)
	}
	*r = slotRange{slot.Slot(first), slot.Slot(last)}
	return nil
}

func (m *shardMove) Run(ctx context.Context, g *globals) error {
	d, err := g.deployment(ctx)
	if err != nil {
		return err
	}
	target, err := d.shardOf(ctx, m.To)
	if err != nil {
		return err
	}
	if target.HasLeft {
		return fmt.Errorf("%v has been removed", target)
	}
	return d.carryOut(ctx, func() (plan []transfer) {
		for _, source := range d.shards {
			t := transfer{from: source, to: target}
			for _, owned := range source.slots() {
				if common, overlaps := owned.Within(slot.Range(m.Slots)); overlaps && source.ID != target.ID {
					t.slots = append(t.slots, common)
				}
			}
			if len(t.slots) > 0 {
				plan = append(plan, t)
			}
		}
		return plan
	})
}

type shardRebalance struct{}

func (*shardRebalance) Run(ctx context.Context, g *globals) error {
	d, err := g.deployment(ctx)
	if err != nil {
		return err
	}
	return d.carryOut(ctx, func() []transfer { return evenOut(d.shards, "") })
}

// transfer is some slots that one shard is to give another.
type transfer struct {
	from, to *shardView
	slots    []slot.Range
}

// evenOut moves as few slots as it can. If there is a leaver, it moves all of that one's and no others.
func evenOut(shards []*shardView, leaver shard.ID) (plan []transfer) {
	owned, surplus := map[shard.ID][]slot.Range{}, map[shard.ID]int{}
	for _, s := range shards {
		owned[s.ID], surplus[s.ID] = s.slots(), slot.Total(s.slots())
	}
	staying := slices.DeleteFunc(slices.Clone(shards), func(s *shardView) bool { return s.ID == leaver })
	slices.SortStableFunc(staying, func(a, b *shardView) int { return cmp.Compare(surplus[b.ID], surplus[a.ID]) })
	for i, s := range staying {
		surplus[s.ID] -= (slot.Count + len(staying) - 1 - i) / len(staying)
	}
	for _, to := range slices.Backward(staying) {
		for _, from := range shards {
			if count := min(surplus[from.ID], -surplus[to.ID]); count > 0 && (leaver == "" || from.ID == leaver) {
				t := transfer{from: from, to: to}
				owned[from.ID], t.slots = cutLast(owned[from.ID], count)
				surplus[from.ID], surplus[to.ID] = surplus[from.ID]-count, surplus[to.ID]+count
				plan = append(plan, t)
			}
		}
	}
	return plan
}

func cutLast(ranges []slot.Range, count int) (kept, last []slot.Range) {
	keep := slot.Total(ranges) - count
	for _, r := range ranges {
		cut := r.First + slot.Slot(min(keep, r.Len()))
		keep -= int(cut - r.First)
		if cut > r.First {
			kept = append(kept, slot.Range{First: r.First, Last: cut - 1})
		}
		if cut <= r.Last {
			last = append(last, slot.Range{First: cut, Last: r.Last})
		}
	}
	return kept, last
}

// carryOut makes a plan once no slot is moving, checks all of it, and then has the shards make its moves.
func (d *deployment) carryOut(ctx context.Context, makePlan func() []transfer) error {
	if err := d.haltMoves(ctx); err != nil {
		return err
	}
	plan := makePlan()
	if len(plan) == 0 {
		return sayUnless(nil, "No slot has to move.")
	}
	if err := checkRoom(ctx, plan); err != nil {
		return fmt.Errorf("nothing was moved: %w", err)
	}
	for _, t := range plan {
		if err := t.run(ctx); ctx.Err() != nil {
			return fmt.Errorf("interrupted: %v goes on giving %v its slots. Repeat the command for the rest", t.from, t.to)
		} else if err != nil {
			return err
		}
		fmt.Printf("Moved %s from %v to %v.\n", counted(int64(slot.Total(t.slots)), "slot", "slots"), t.from, t.to)
	}
	d.refresh(ctx)
	return d.await(ctx, "hear of the moves", func(d *deployment) bool {
		return d.allKnow(func(known *shard.Map) bool { return slices.Equal(known.Runs, d.known.Runs) })
	})
}

// haltMoves ends what an earlier run of the tool has left going, since a plan is made from where the slots are.
func (d *deployment) haltMoves(ctx context.Context) error {
	for _, s := range d.shards {
		if s.err == nil && s.ordered > 0 {
			if _, err := s.nodes.do(ctx, "RAFT.SHARD", "MOVE", string(s.target)); err != nil {
				return fmt.Errorf("%v: %w", s, withoutCode(err))
			}
		}
	}
	return d.await(ctx, "settle a move that is under way: see 'latchkey shard status'", func(d *deployment) bool {
		return !slices.ContainsFunc(d.shards, func(s *shardView) bool { return s.ordered+s.frozen > 0 })
	})
}

func checkRoom(ctx context.Context, plan []transfer) error {
	arriving := map[shard.ID]int64{}
	for _, t := range plan {
		for _, s := range []*shardView{t.from, t.to} {
			if s.err != nil {
				return fmt.Errorf("%v does not answer: %w", s, s.err)
			}
		}
		for _, r := range t.slots {
			reply, err := t.from.nodes.do(ctx, "RAFT.SHARD", "SIZE", int(r.First), int(r.Last))
			if err != nil {
				return fmt.Errorf("%v: %w", t.from, err)
			}
			bytes, _ := reply.Int64()
			arriving[t.to.ID] += bytes
		}
		if bytes := arriving[t.to.ID]; bytes > 0 && t.to.maxMemory > 0 && t.to.bytes+bytes > t.to.maxMemory {
			return fmt.Errorf("%v has no room for %d more bytes of keys: it holds %d, and its maxmemory is %d", t.to, bytes, t.to.bytes, t.to.maxMemory)
		}
	}
	return nil
}

func (t transfer) run(ctx context.Context) error {
	order := []any{"RAFT.SHARD", "MOVE", string(t.to.ID)}
	for _, r := range t.slots {
		order = append(order, int(r.First), int(r.Last))
	}
	if _, err := t.from.nodes.do(ctx, order...); err != nil {
		return fmt.Errorf("%v: %w", t.from, withoutCode(err))
	}
	left := int64(slot.Total(t.slots))
	bar := showProgress("Moving slots", left)
	defer bar.erase()
	for quietUntil := time.Now().Add(stalledAfter); sched.Sleep(ctx, retryPause); {
		source, err := askShard(ctx, t.from.nodes)
		switch {
		case err != nil:
			return fmt.Errorf("%v goes on with the move once it serves again: %w", t.from, err)
		case source.failure != "":
			return fmt.Errorf("%v has kept the rest of its slots, since %s", t.from, source.failure)
		case source.ordered+source.frozen == 0:
			return t.checkDone(source)
		}
		if moved := left - source.ordered - source.frozen; moved > 0 {
			bar.add(moved)
			left, quietUntil = left-moved, time.Now().Add(stalledAfter)
		} else if time.Now().After(quietUntil) {
			t.explainStall(ctx)
			quietUntil = time.Now().Add(time.Minute)
		}
	}
	return context.Cause(ctx)
}

func (t transfer) explainStall(ctx context.Context) {
	if _, err := askShard(ctx, t.to.nodes); err != nil {
		warn("the move waits for %v, which does not serve: %v", t.to, err)
	} else {
		warn("the move is held up: the log of the leader of %v says why", t.from)
	}
}

func (t transfer) checkDone(source *shardView) error {
	for _, kept := range source.slots() {
		for _, r := range t.slots {
			if _, overlaps := r.Within(kept); overlaps {
				return fmt.Errorf("%v has been given another order meanwhile, and has kept some of the slots", t.from)
			}
		}
	}
	return nil
}
