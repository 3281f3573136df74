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

	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
)

// source is a Redis that is being imported. It is only ever read.
//
// A walk by SCAN finds every key only if one process answers all of it, and nothing
// replaces the data under it. So each new connection, and each page, is checked
// against what the source was at the start.
type source struct {
	endpoint.Endpoint
	timeout time.Duration
	client  *redis.Client
	// info is its INFO at the start.
	info   map[string]string
	counts keyCounts
	// slots is empty but for a node of a Redis Cluster.
	slots string
}

func openSource(ctx context.Context, e endpoint.Endpoint, timeout time.Duration) (*source, error) {
	s := &source{Endpoint: e, timeout: timeout}
	s.client = s.connect(0, timeout) // it lives as long as the program
	info, err := readInfo(ctx, s.client)
	if err != nil {
		return nil, s.failed(explainLogin("source", e.ExplainHandshake(ctx, err)))
	}
	s.info, s.counts = info, keyCountsIn(info)
	return s, nil
}

// unchecked returns the source for a reader that does not mind what becomes of its data.
func (s *source) unchecked() *source {
	u := &source{Endpoint: s.Endpoint, timeout: s.timeout}
	u.client = u.connect(0, s.timeout)
	return u
}

// isRedis6 reports whether it has no functions, and tells only how long a key has left.
func (s *source) isRedis6() bool { return strings.HasPrefix(s.info["redis_version"], "6.") }

func (s *source) connect(db int, patience time.Duration) *redis.Client {
	return redis.NewClient(&redis.Options{
		Addr: s.Addr, Username: s.Username, Password: s.Password, TLSConfig: s.TLS, DB: db,
		DialTimeout: s.timeout, DialerRetries: 1, ReadTimeout: patience, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		OnConnect: func(ctx context.Context, fresh *redis.Conn) error {
			if s.info == nil {
				return nil
			}
			return s.checkSameData(ctx, fresh)
		},
	})
}

// readInfo fails unless the server has all of its data to give.
func readInfo(ctx context.Context, c redis.Cmdable) (map[string]string, error) {
	text, err := c.Info(ctx, "all").Result()
	info := endpoint.ParseInfo(text)
	switch {
	case err != nil:
		return nil, err
	case cmp.Or(info["redis_mode"], info["server_mode"]) == "sentinel":
		return nil, errors.New("it is a Sentinel: name the master")
	case info["loading"] == "1" || info["async_loading"] == "1":
		return nil, errors.New("it is still loading its data")
	case info["master_link_status"] == "down":
		return nil, errors.New("it is a replica with no link to its master, and may lack keys: name the master, or promote this one")
	}
	return info, nil
}

// checkSameData fails if a cursor from before may now skip keys.
func (s *source) checkSameData(ctx context.Context, c redis.Cmdable) error {
	info, err := readInfo(ctx, c)
	changed := func(field string) bool { return info[field] != s.info[field] }
	switch {
	case err != nil:
		return err
	case changed("run_id"):
		return errors.New("it has restarted during the import, or another server has taken its address")
	case changed("role"), info["role"] == "slave" && changed("master_replid"):
		return errors.New("it has been through a failover during the import")
	}
	for _, command := range []string{"flushall", "flushdb", "swapdb"} {
		calls := func(info map[string]string) string {
			first, _, _ := strings.Cut(info["cmdstat_"+command], ",")
			return cmp.Or(first, "calls=0")
		}
		if calls(info) != calls(s.info) {
			return fmt.Errorf("its count of %s calls has changed during the import", strings.ToUpper(command))
		}
	}
	return nil
}

// checkUnchanged is checkSameData, and for a shard also a check of its slots.
func (s *source) checkUnchanged(ctx context.Context) error {
	if err := s.checkSameData(ctx, s.client); err != nil || s.slots == "" {
		return err
	}
	slots, err := s.readSlots(ctx)
	if err == nil && slots != s.slots {
		return errors.New("its slots have changed during the import")
	}
	return err
}

func (s *source) failed(err error) error { return fmt.Errorf("reading %s: %w", s.Addr, err) }

// keyCounts is how many keys each database has, but for the empty ones.
type keyCounts map[int]int64

func keyCountsIn(info map[string]string) keyCounts {
	counts := keyCounts{}
	for field, value := range info {
		var keys int64
		if db, err := strconv.Atoi(strings.TrimPrefix(field, "db")); err == nil {
			_, _ = fmt.Sscanf(value, "keys=%d", &keys) // without a count, the database is still read
			counts[db] = keys
		}
	}
	return counts
}

func (c keyCounts) add(more keyCounts) {
	for db, count := range more {
		c[db] += count
	}
}

func (c keyCounts) total() (keys int64) {
	for _, count := range c {
		keys += count
	}
	return keys
}
