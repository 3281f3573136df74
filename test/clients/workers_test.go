package clients

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func numbered(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s%05d", prefix, i)
	}
	return names
}

// setAll writes keys in one pipeline. A TTL of 0 is none.
func (s site) setAll(keys []string, ttl func(i int) time.Duration) {
	s.t.Helper()
	_, err := s.survivors[0].Client(s.t).Pipelined(s.t.Context(), func(pipe redis.Pipeliner) error {
		for i, key := range keys {
			pipe.Set(s.t.Context(), key, "v", ttl(i))
		}
		return nil
	})
	s.must(err)
}

func TestSubscribersHearEachExpiryOnce(t *testing.T) {
	const channel = "__keyevent@0__:expired"
	s := newSite(t)
	s.doomed.Do("CONFIG", "SET", "notify-keyspace-events", "Ex")
	var subscribers []func() string
	for _, node := range s.survivors {
		conn := node.Dial(t)
		conn.Do("SUBSCRIBE", channel)
		subscribers = append(subscribers, func() string { return conn.Receive().Items[2].Text })
	}

	// Nobody reads the keys. They fall due before, during and after the election.
	keys := numbered("session:", 200)
	s.setAll(keys, func(i int) time.Duration { return time.Duration(1+10*i) * time.Millisecond })
	s.killLeader()
	for _, next := range subscribers {
		for _, key := range keys {
			if got := next(); got != key {
				t.Fatalf("got the expiry of %s, want that of %s", got, key)
			}
		}
	}
	s.killLeader()
	s.survivors[0].Do("PUBLISH", channel, "the end")
	for _, next := range subscribers {
		if got := next(); got != "the end" {
			t.Errorf("%s expired again", got)
		}
	}
}

func TestWorkerPoolTakesEachJobOnce(t *testing.T) {
	const workers = 8
	s := newSite(t)
	taken := make([][]string, workers)
	var running sync.WaitGroup
	for i := range workers {
		client := s.survivors[i%2].Client(t)
		running.Go(func() {
			for {
				popped, err := client.BLPop(t.Context(), harness.Patience, "jobs", "quit").Result()
				if err != nil {
					t.Errorf("BLPOP: %v", err)
				}
				if err != nil || popped[0] == "quit" {
					return
				}
				taken[i] = append(taken[i], popped[1])
			}
		})
	}
	t.Cleanup(running.Wait)

	jobs, producer := numbered("job-", 200), s.survivors[0].Dial(t)
	for i, job := range jobs {
		if i == len(jobs)/2 {
			s.killLeader()
		}
		producer.Do("RPUSH", "jobs", job)
	}
	producer.Do(append([]string{"RPUSH", "quit"}, numbered("", workers)...)...)
	running.Wait()
	if got := slices.Sorted(slices.Values(slices.Concat(taken...))); !slices.Equal(got, jobs) {
		t.Errorf("the workers took %d jobs of %d: %v", len(got), len(jobs), got)
	}
}

func TestWorkersOfADeadNodeAreGivenNoJob(t *testing.T) {
	const workers = 100
	s := newSite(t)
	for range workers {
		s.doomed.Dial(t).Send("BLPOP", "jobs", "0")
	}
	harness.Eventually(t, "the workers to block", func() error {
		if blocked := s.doomed.InfoInt("blocked_clients"); blocked != workers {
			return fmt.Errorf("%d have", blocked)
		}
		return nil
	})
	s.killLeader()
	s.want("(integer) 1", "RPUSH", "jobs", "only")
	s.Start()
	s.want(`["jobs", "only"]`, "BLPOP", "jobs", "60")
}

// The janitor deletes every key that has no TTL. Its cursor goes from node to node.
func TestJanitorFindsEveryOrphanWhileKeysComeAndGo(t *testing.T) {
	s := newSite(t)
	orphans, kept := numbered("orphan:", 2000), numbered("kept:", 1000)
	s.setAll(orphans, func(int) time.Duration { return 0 })
	s.setAll(kept, func(int) time.Duration { return time.Hour })

	ctx, clients := t.Context(), []*redis.Client{s.survivors[0].Client(t), s.survivors[1].Client(t)}
	for page, cursor := 0, uint64(0); page == 0 || cursor != 0; page++ {
		if page == 2 {
			s.killLeader()
		}
		client := clients[page%2]
		keys, next, err := client.Scan(ctx, cursor, "*", 500).Result()
		s.must(err)
		s.setAll(numbered("passing:"+strconv.Itoa(page)+":", 300), func(i int) time.Duration { return time.Duration(1+i) * time.Millisecond })
		s.must(deleteOrphans(ctx, client, keys))
		cursor = next
	}
	if s.doomed.Up() {
		t.Error("the scan ended before the leader was killed")
	}
	s.want("[]", "KEYS", "orphan:*")
	s.want("(integer) 1000", append([]string{"EXISTS"}, kept...)...)
}

func deleteOrphans(ctx context.Context, client *redis.Client, keys []string) error {
	const noTTL = -1
	asking, deleting := client.Pipeline(), client.Pipeline()
	ttls := make([]*redis.DurationCmd, len(keys))
	for i, key := range keys {
		ttls[i] = asking.TTL(ctx, key)
	}
	if _, err := asking.Exec(ctx); err != nil {
		return err
	}
	for i, key := range keys {
		if ttls[i].Val() == noTTL {
			deleting.Del(ctx, key)
		}
	}
	_, err := deleting.Exec(ctx)
	return err
}
