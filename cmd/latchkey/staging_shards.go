package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

var errOtherDatabase = errors.New("shards have only database 0")

// stage is failover.stageWithSetup for all of a store. Each shard is given the keys and feeds of its
// own slots, and all the rest. None commits until every one has its share, and has said that it can.
func (s *store) stage(ctx context.Context, mode string, commit []any, produce producer) error {
	if s.shards == nil {
		return s.nodes.stageWithSetup(ctx, mode, commit, produce)
	}
	all := s.newShares(commit)
	err := all.each(func(sh *share) error { return sh.begin(ctx, mode) })
	if redis.HasErrorPrefix(err, "MOVING") {
		err = errors.New("slots are being moved: try again once 'latchkey shard status' shows no move")
	}
	var setup *backup.Setup
	if err == nil {
		setup, err = produce(func(chunk []byte) error { return all.split(ctx, chunk) })
	}
	if err == nil && setup != nil {
		err = all.splitSetup(ctx, setup)
	}
	if err == nil {
		err = cmp.Or(all.each(func(sh *share) error { return sh.check(ctx) }), context.Cause(ctx))
	}
	return all.finish(context.WithoutCancel(ctx), err) // from here a signal would leave the shards unlike
}

// share is one shard's staging.
type share struct {
	*staging
	shard *shardView
	// later is how much later deadlines are on its clock.
	later time.Duration

	chunker   *backup.Chunker
	unsent    [][]byte
	lastHeard time.Time
}

type shares struct {
	list    []*share
	ownerOf [slot.Count]*share
}

func (s *store) newShares(commit []any) *shares {
	all := new(shares)
	for _, view := range s.shards.shards {
		sh := &share{staging: newStaging(view.nodes, commit), shard: view, later: s.holders[view.ID].clock.aheadOf(s.clock)}
		sh.slots = slot.SetOf(s.shards.known.SlotsOf(view.ID)...)
		sh.chunker = backup.NewChunker(func(chunk []byte) error {
			sh.unsent = append(sh.unsent, slices.Clone(chunk))
			return nil
		})
		sh.chunker.Token(0) // a restore needs one chunk, even on a shard that gets nothing
		for which, isOwn := range sh.slots {
			if isOwn {
				all.ownerOf[which] = sh
			}
		}
		all.list = append(all.list, sh)
	}
	return all
}

func (all *shares) each(work func(*share) error) error {
	return cmp.Or(eachAtOnce(all.list, func(sh *share) error { return onShard(sh.shard, work(sh)) })...)
}

// split sends each shard its records of a chunk.
func (all *shares) split(ctx context.Context, chunk []byte) error {
	var refusal error
	copier := &keyCopier{route: func(key backup.Key) (*backup.Chunker, time.Duration) {
		if key.DB != 0 && refusal == nil {
			refusal = fmt.Errorf("%w, and there is the key %s", errOtherDatabase, keyName(key))
		}
		owner := all.ownerOf[slot.Of(key.Name)]
		return owner.chunker, owner.later
	}}
	for _, sh := range all.list {
		copier.others = append(copier.others, sh.chunker)
	}
	if err := backup.DecodeChunk(chunk, copier); err != nil || refusal != nil {
		return cmp.Or(err, refusal)
	}
	return all.each(func(sh *share) error { return sh.sendChunks(ctx) })
}

func (sh *share) sendChunks(ctx context.Context) error {
	_ = sh.chunker.Flush() // it only appends to unsent
	chunks := sh.unsent
	if len(chunks) == 0 && time.Since(sh.lastHeard) < keepInterval {
		return nil
	}
	sh.unsent, sh.lastHeard = nil, time.Now()
	if len(chunks) == 0 {
		return sh.check(ctx)
	}
	for _, chunk := range chunks {
		if err := sh.send(ctx, chunk, true); err != nil {
			return err
		}
	}
	return nil
}

func (sh *share) check(ctx context.Context) error {
	_, err := sh.nodes.do(ctx, "RAFT.RESTORE", "CHECK", sh.name)
	return err
}

func (all *shares) splitSetup(ctx context.Context, setup *backup.Setup) error {
	feeds := map[*share][]backup.Feed{}
	for _, feed := range setup.Feeds {
		own, fitsShard := feed.Slot()
		if !fitsShard {
			return fmt.Errorf("the feed %.64q spans slots, or is outside database 0: leave out --all", feed.Stream)
		}
		feeds[all.ownerOf[own]] = append(feeds[all.ownerOf[own]], feed)
	}
	return all.each(func(sh *share) error {
		if len(feeds[sh]) > limits.Feeds {
			return fmt.Errorf("a shard may have %d feeds, and would get %d", limits.Feeds, len(feeds[sh]))
		}
		return sh.sendSetup(ctx, &backup.Setup{Users: setup.Users, Settings: setup.Settings, Feeds: feeds[sh]})
	})
}

// finish commits on every shard, unless there has been a failure.
func (all *shares) finish(ctx context.Context, failure error) error {
	results := eachAtOnce(all.list, func(sh *share) error { return sh.finish(ctx, failure) })
	if failure != nil {
		return failure
	}
	var outcomes []string
	mayHaveChanged := false
	for i, err := range results {
		s := all.list[i].shard
		failure = cmp.Or(failure, onShard(s, err))
		switch {
		case err == nil:
			mayHaveChanged, outcomes = true, append(outcomes, fmt.Sprintf("%v has the new data", s))
		case errors.Is(err, errOutcomeUnknown):
			mayHaveChanged, outcomes = true, append(outcomes, fmt.Sprintf("%v has either (%v)", s, err))
		default:
			outcomes = append(outcomes, fmt.Sprintf("%v has the old (%v)", s, err))
		}
	}
	if failure != nil && mayHaveChanged {
		return unevenCommit(outcomes)
	}
	return failure
}

// unevenCommit says what has become of each shard, when the last step has failed on some. It is an errOutcomeUnknown.
type unevenCommit []string

func (u unevenCommit) Error() string {
	return "the last step has failed on some of the shards, so run the command again, with --force or --replace: " + strings.Join(u, "; ")
}

func (unevenCommit) Is(target error) bool { return target == errOutcomeUnknown }
