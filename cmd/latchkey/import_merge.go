package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// merge stores each key as it is read, beside those that the cluster has.
func (i *importer) merge(ctx context.Context, read reading) error {
	if err := read(ctx, merger{i.store, &i.tally}); err != nil {
		return fmt.Errorf("the import stopped after %s: %w. To run it again, give --replace or --merge", i.tally, err)
	}
	return nil
}

type merger struct {
	*store
	tally *tally
}

// putKeys stages a large key in pieces, so that it has no limit and holds nobody up.
func (m merger) putKeys(ctx context.Context, db int, keys []*dumped) error {
	var small []*pendingKey
	for _, key := range keys {
		if key.read == nil && !key.isLarge() {
			small = append(small, &pendingKey{dumped: key})
		} else if err := m.stageKey(ctx, db, key); err != nil {
			return err
		}
	}
	err := m.followMoves(ctx, func() (err error) {
		small, err = m.sendToHolders(ctx, db, small)
		return err
	})
	for _, key := range small {
		if key.uncertain {
			m.tally.uncertain++
		}
	}
	return err
}

// sendToHolders returns the keys that are left after the first error.
func (m merger) sendToHolders(ctx context.Context, db int, keys []*pendingKey) (left []*pendingKey, failure error) {
	byHolder := map[*failover][]*pendingKey{}
	for _, key := range keys {
		nodes, later := m.holderOf(key.name)
		key.moveDeadline(later - key.later)
		key.later, byHolder[nodes] = later, append(byHolder[nodes], key)
	}
	for nodes, own := range byHolder {
		if failure == nil {
			failure = nodes.retry(ctx, func(c *redis.Client) (err error) {
				for len(own) > 0 && err == nil {
					own, err = m.restoreKeys(ctx, c, db, own)
				}
				return err
			})
		}
		left = append(left, own...)
	}
	return left, failure
}

// pendingKey is a key that is not known to be stored.
type pendingKey struct {
	*dumped
	uncertain, rewritten bool
	// later is how far its deadlines have been moved, for the clock of a shard.
	later time.Duration
}

// rewrite follows a refusal, and reports whether the key is worth sending again. The
// decoder can often say more than RESTORE does. If it finds nothing wrong, the cluster
// may be at level 1, which takes the same value in Redis 7.2's form.
func (key *pendingKey) rewrite(refusal error) bool {
	var encoder rdb.Encoder
	if err := rdb.Decode(key.payload, math.MaxInt64, &encoder); err != nil || key.rewritten {
		key.err = cmp.Or(err, refusal)
		return false
	}
	key.payload, key.rewritten = encoder.Payload(), true
	return true
}

// restoreKeys returns the keys that are left, and any error that concerns them all.
// It reads every reply: the commands after one that fails may still succeed.
func (m merger) restoreKeys(ctx context.Context, c *redis.Client, db int, keys []*pendingKey) (left []*pendingKey, failure error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), m.nodes.timeout)
	defer cancel()
	conn := c.Conn()
	defer conn.Close()
	if err := conn.Select(ctx, db).Err(); err != nil { // alone, so that no key can land in another database
		return keys, err
	}
	pipe, replies := conn.Pipeline(), make([]*redis.Cmd, len(keys))
	for n, key := range keys {
		replies[n] = pipe.Do(ctx, "RESTORE", key.name, key.deadline, key.payload, "REPLACE", "ABSTTL")
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	for n, key := range keys {
		switch err := replies[n].Err(); {
		case err == nil:
			m.tally.keys++
		case isAboutTheValue(err):
			if key.rewrite(err) {
				left = append(left, key)
			}
		default:
			key.uncertain = key.uncertain || (isOutage(err) && !redis.HasErrorPrefix(err, "TRYAGAIN"))
			left, failure = append(left, key), cmp.Or(failure, err)
		}
	}
	return left, failure
}

func (m merger) stageKey(ctx context.Context, db int, key *dumped) error {
	err := m.followMoves(ctx, func() error { // only the first step can be sent elsewhere, so the key is read once
		nodes, later := m.holderOf(key.name)
		s := newStaging(nodes, commitRestore)
		if own := slot.Of(key.name); m.shards != nil {
			s.slots = slot.SetOf(slot.Range{First: own, Last: own})
		}
		return s.run(ctx, "ONEKEY", func(emit func([]byte) error) (*backup.Setup, error) {
			key.moveDeadline(later)
			chunker := backup.NewChunker(emit)
			if err := key.describe(db, chunker); err != nil {
				return nil, err
			}
			return nil, chunker.Flush()
		})
	})
	switch {
	case err == nil:
		m.tally.keys++
	case isAboutTheValue(err):
		key.err = err
		return nil
	case errors.Is(err, errOutcomeUnknown):
		m.tally.uncertain++
	}
	return err
}

func (m merger) putLibrary(ctx context.Context, source string) error {
	err := cmp.Or(eachAtOnce(m.clusters(), func(nodes *failover) error {
		_, err := nodes.do(context.WithoutCancel(ctx), "FUNCTION", "LOAD", "REPLACE", source)
		return err
	})...)
	if err == nil {
		m.tally.libraries++
	} else if errors.Is(err, client.ErrUnavailable) {
		m.tally.uncertain++
	}
	return cmp.Or(err, context.Cause(ctx))
}
