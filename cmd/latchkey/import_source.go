package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/latchkey-kv/latchkey/internal/endpoint"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

const (
	// A batch ends at scanKeys keys or about batchBytes of values.
	scanKeys   = 500
	batchBytes = 2 * limits.MiB
	// dumpPatience is long, since Redis takes seconds to dump a key of gigabytes.
	dumpPatience = 5 * time.Minute
)

// source is the Redis that is being imported. It is only ever read.
type source struct {
	endpoint.Endpoint
	timeout time.Duration
}

// dumped is a key as the source gave it.
type dumped struct {
	name, payload string
	// deadline is in Unix milliseconds, or 0 for none.
	deadline int64
	// bytes is the memory that it takes there, or 0 if the source does not say.
	bytes int64
	err   error
}

func (s source) connect(db int, patience time.Duration) *redis.Client {
	return redis.NewClient(&redis.Options{
		Addr: s.Addr, Username: s.Username, Password: s.Password, TLSConfig: s.TLS, DB: db,
		DialTimeout: s.timeout, DialerRetries: 1, ReadTimeout: patience, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

// keyCounts reads, from INFO, how many keys each database has.
func keyCounts(info map[string]string) map[int]int64 {
	counts := map[int]int64{}
	for field, value := range info {
		var keys int64
		if db, err := strconv.Atoi(strings.TrimPrefix(field, "db")); err == nil {
			_, _ = fmt.Sscanf(value, "keys=%d", &keys) // it only sizes the progress bar
			counts[db] = keys
		}
	}
	return counts
}

// scan hands over the keys of a database in batches.
func (s source) scan(ctx context.Context, db int, take func([]dumped) error) error {
	c := s.connect(db, dumpPatience)
	defer c.Close()
	for cursor, first := uint64(0), true; first || cursor != 0; first = false {
		var names []string
		var err error
		if names, cursor, err = c.Scan(ctx, cursor, "", scanKeys).Result(); err != nil {
			return s.failed(err)
		}
		for keys := weigh(ctx, c, names); len(keys) > 0; {
			count, bytes := 1, keys[0].bytes
			for ; count < len(keys) && bytes+keys[count].bytes <= batchBytes; count++ {
				bytes += keys[count].bytes
			}
			batch, err := dumpAll(ctx, c, keys[:count])
			if err != nil {
				return s.failed(err)
			} else if err := take(batch); err != nil {
				return err
			}
			keys = keys[count:]
		}
	}
	return nil
}

func (s source) failed(err error) error { return fmt.Errorf("reading %s: %w", s.Addr, err) }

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
func dumpAll(ctx context.Context, c *redis.Client, keys []dumped) (present []dumped, err error) {
	const missing = -2
	pipe, payloads, deadlines := c.Pipeline(), make([]*redis.StringCmd, len(keys)), make([]*redis.Cmd, len(keys))
	for i, key := range keys {
		payloads[i], deadlines[i] = pipe.Dump(ctx, key.name), pipe.Do(ctx, "PEXPIRETIME", key.name)
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	for i, key := range keys {
		deadline, err := deadlines[i].Int64()
		key.payload, key.deadline, key.err = payloads[i].Val(), max(deadline, 0), cmp.Or(payloads[i].Err(), err)
		switch {
		case errors.Is(key.err, redis.Nil) || deadline == missing:
		case key.err == nil || redis.HasErrorPrefix(key.err, "NOPERM No permissions to access"):
			present = append(present, key)
		default:
			return nil, key.err
		}
	}
	return present, nil
}
