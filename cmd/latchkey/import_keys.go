package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/rdb"
)

// take copies a batch of keys. One too large for a short log entry is staged in
// pieces, so that it has no limit and holds nobody up.
func (i *importer) take(ctx context.Context, db int, batch []dumped) error {
	var small []*dumped
	for n := range batch {
		key := &batch[n]
		if key.deadline != 0 {
			key.deadline = max(min(key.deadline, math.MaxInt64-max(i.skew, 0))+i.skew, 1)
		}
		switch {
		case key.err != nil:
		case max(int64(len(key.payload)), key.bytes) <= pieceBytes:
			small = append(small, key)
		default:
			if key.err = i.stageKey(ctx, db, key); key.err != nil && !isAboutTheValue(key.err) {
				return key.err
			}
		}
	}
	if err := i.nodes.retry(ctx, func(c *redis.Client) error { return i.restoreKeys(ctx, c, db, small) }); err != nil {
		return err
	}
	for _, key := range batch {
		if key.err == nil {
			i.keys++
		} else {
			i.refuse(fmt.Sprintf("%q in database %d", key.name, db), key.err)
		}
	}
	i.bar.add(int64(len(batch)))
	return context.Cause(ctx)
}

// restoreKeys gives each key its own error, and returns one that concerns them all.
func (i *importer) restoreKeys(ctx context.Context, c *redis.Client, db int, keys []*dumped) error {
	ctx, cancel := context.WithTimeout(ctx, i.nodes.timeout)
	defer cancel()
	conn := c.Conn()
	defer conn.Close()
	if err := conn.Select(ctx, db).Err(); err != nil { // alone, so that no key can land in another database
		return err
	}
	pipe, replies := conn.Pipeline(), make([]*redis.Cmd, len(keys))
	for n, key := range keys {
		replies[n] = pipe.Do(ctx, "RESTORE", key.name, key.deadline, key.payload, "REPLACE", "ABSTTL")
	}
	if _, err := pipe.Exec(ctx); err != nil && !isAboutTheValue(err) {
		return err
	}
	for n, key := range keys {
		if key.err = replies[n].Err(); key.err != nil && !isAboutTheValue(key.err) {
			return key.err
		} else if key.err != nil {
			key.err = explain(key)
		}
	}
	return nil
}

// explain says more of a refused payload than RESTORE does, if it can.
func explain(key *dumped) error {
	if err := rdb.Decode(key.payload, math.MaxInt64, new(rdb.Encoder)); err != nil {
		return err
	}
	return key.err
}

func (i *importer) stageKey(ctx context.Context, db int, key *dumped) error {
	return i.nodes.stage(ctx, "ONEKEY", func(emit func([]byte) error) error {
		chunker := backup.NewChunker(emit)
		chunker.Key(backup.Key{DB: db, Name: key.name, Deadline: logical.Unix(key.deadline)})
		if err := rdb.Decode(key.payload, math.MaxInt64, chunker); err != nil {
			return err
		}
		return chunker.Flush()
	})
}

// isAboutTheValue tells the refusal of one key or library from a failure that
// the next would meet too, such as an outage, or no memory or rights.
func isAboutTheValue(err error) bool {
	if errors.Is(err, errOutcomeUnknown) {
		return false
	}
	return (isRefusal(err) && strings.HasPrefix(err.Error(), "ERR ")) ||
		errors.As(err, new(rdb.Unsupported)) || errors.Is(err, rdb.ErrMalformed) || errors.Is(err, rdb.ErrEnvelope)
}
