package main

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"math"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

const (
	// A batch ends at scanKeys keys or about batchBytes of values.
	scanKeys   = 500
	batchBytes = 2 * limits.MiB
	// dumpPatience is long, since Redis takes seconds to dump a key of gigabytes.
	dumpPatience = 5 * time.Minute
)

// dumped is a key as the source gave it.
type dumped struct {
	name, payload string
	// read, if set, takes the place of the payload. It reads a file, and works once.
	read func(contents.Visitor) error
	// deadline is in Unix milliseconds, or 0 for none.
	deadline int64
	// bytes is the memory that it takes there, or 0 if the source does not say.
	bytes int64
	// err is why it cannot be taken.
	err error
}

// isLarge reports whether the key is too large for a short log entry.
func (key *dumped) isLarge() bool { return max(int64(len(key.payload)), key.bytes) > pieceBytes }

func (key *dumped) visit(v contents.Visitor) error {
	if key.read != nil {
		return key.read(v)
	}
	return rdb.Decode(key.payload, math.MaxInt64, v)
}

func (key *dumped) moveDeadline(by time.Duration) {
	millis := by.Milliseconds()
	key.deadline = int64(contents.MoveDeadline(logical.Unix(key.deadline), millis))
	key.payload = rdb.MoveFieldDeadlines(key.payload, millis)
	if read := key.read; read != nil && millis != 0 {
		key.read = func(v contents.Visitor) error { return read(contents.MovingDeadlines(v, millis)) }
	}
}

// describe writes the key as a backup holds it. After an error, a part may be written.
func (key *dumped) describe(db int, to *backup.Chunker) error {
	to.Key(backup.Key{DB: db, Name: key.name, Deadline: logical.Unix(key.deadline)})
	return key.visit(to)
}

// scan hands over the keys of a database in batches, each key once.
func (s *source) scan(ctx context.Context, db int, take func([]*dumped) error) error {
	c := s.connect(db, dumpPatience)
	defer c.Close()
	seen := newNameSet()
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		var names []string
		var err error
		if names, cursor, err = c.Scan(ctx, cursor, "", scanKeys).Result(); err != nil {
			return s.failed(err)
		}
		// SCAN repeats keys when the server's table shrinks.
		names = slices.DeleteFunc(names, func(name string) bool { return !seen.add(name) })
		for keys := weigh(ctx, c, names); len(keys) > 0; {
			count, bytes := 1, keys[0].bytes
			for ; count < len(keys) && bytes+keys[count].bytes <= batchBytes; count++ {
				bytes += keys[count].bytes
			}
			batch, err := s.dumpAll(ctx, c, keys[:count])
			if err != nil {
				return s.failed(err)
			} else if err := take(batch); err != nil {
				return err
			}
			keys = keys[count:]
		}
		if err := s.checkSameData(ctx, c); err != nil {
			return s.failed(err)
		}
	}
	return nil
}

// nameSet keeps 128 bits of each name, which is too many for two to share.
type nameSet struct {
	seeds  [2]maphash.Seed
	hashes map[[2]uint64]struct{}
}

func newNameSet() nameSet {
	return nameSet{[2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, map[[2]uint64]struct{}{}}
}

// add reports whether the name is new.
func (s nameSet) add(name string) bool {
	before := len(s.hashes)
	s.hashes[[2]uint64{maphash.String(s.seeds[0], name), maphash.String(s.seeds[1], name)}] = struct{}{}
	return len(s.hashes) > before
}

// weigh asks for the sizes of keys, so that few large ones are fetched at a time.
func weigh(ctx context.Context, c *redis.Client, names []string) []dumped {
	pipe, sizes, keys := c.Pipeline(), make([]*redis.IntCmd, len(names)), make([]dumped, len(names))
	for i, name := range names {
		sizes[i] = pipe.MemoryUsage(ctx, name)
	}
	_, _ = pipe.Exec(ctx) // the import can do without, and the next call meets any real failure
	for i, name := range names {
		keys[i] = dumped{name: name, bytes: sizes[i].Val()}
	}
	return keys
}

// dumpAll leaves out the keys that have gone since the scan.
func (s *source) dumpAll(ctx context.Context, c *redis.Client, keys []dumped) (present []*dumped, err error) {
	const missing = -2
	pipe, payloads, deadlines := c.Pipeline(), make([]*redis.StringCmd, len(keys)), make([]*redis.Cmd, len(keys))
	ask := "PEXPIRETIME"
	if s.isRedis6() {
		ask = "PTTL"
	}
	for i, key := range keys {
		payloads[i] = pipe.Dump(ctx, key.name)
	}
	for i, key := range keys {
		deadlines[i] = pipe.Do(ctx, ask, key.name)
	}
	var after *redis.TimeCmd // so that a deadline comes out a little late, and never early
	if s.isRedis6() {
		after = pipe.Time(ctx)
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	for i, key := range keys {
		deadline, err := deadlines[i].Int64()
		if after != nil && deadline >= 0 {
			deadline, err = deadline+after.Val().UnixMilli(), cmp.Or(err, after.Err())
		}
		key.payload, key.deadline, key.err = payloads[i].Val(), max(deadline, 0), cmp.Or(payloads[i].Err(), err)
		switch {
		case errors.Is(key.err, redis.Nil) || deadline == missing:
		case key.err == nil || isDeniedKey(key.err):
			present = append(present, &key)
		default:
			return nil, key.err
		}
	}
	return present, nil
}

// isDeniedKey has the words of Redis 7.2 and those of earlier versions.
func isDeniedKey(err error) bool {
	return redis.HasErrorPrefix(err, "NOPERM No permissions to access") || redis.HasErrorPrefix(err, "NOPERM this user has no permissions to access")
}
