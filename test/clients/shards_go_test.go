package clients

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// clusterRound adds one to each of some counters whose names have a prefix, and returns the counts.
type clusterRound func(prefix string) ([]int64, error)

func counterNames(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, ":", i))
	}
	return names
}

// goClusterClients have their defaults.
func goClusterClients(t *testing.T, seeds []string) map[string]clusterRound {
	newGoRedis := func() *redis.ClusterClient {
		client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: slices.Clone(seeds)})
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: slices.Clone(seeds)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return map[string]clusterRound{"go-redis": goRedisRound(newGoRedis()), "rueidis": rueidisRound(client), "redsync": redsyncRound(newGoRedis())}
}

// goRedisRound sends half of the commands singly, and the others in a pipeline.
func goRedisRound(client *redis.ClusterClient) clusterRound {
	return func(prefix string) (counts []int64, err error) {
		ctx, pipeline := context.Background(), client.Pipeline()
		var replies []*redis.IntCmd
		for pair := range slices.Chunk(counterNames(prefix, 40), 2) {
			replies = append(replies, client.Incr(ctx, pair[0]), pipeline.Incr(ctx, pair[1]))
		}
		_, err = pipeline.Exec(ctx)
		for _, reply := range replies {
			counts, err = append(counts, reply.Val()), errors.Join(err, reply.Err())
		}
		return counts, err
	}
}

func rueidisRound(client rueidis.Client) clusterRound {
	return func(prefix string) (counts []int64, err error) {
		ctx := context.Background()
		var replies []rueidis.RedisResult
		var pipeline rueidis.Commands
		for pair := range slices.Chunk(counterNames(prefix, 40), 2) {
			replies = append(replies, client.Do(ctx, client.B().Incr().Key(pair[0]).Build()))
			pipeline = append(pipeline, client.B().Incr().Key(pair[1]).Build())
		}
		for _, reply := range append(replies, client.DoMulti(ctx, pipeline...)...) {
			count, replyErr := reply.AsInt64()
			counts, err = append(counts, count), errors.Join(err, replyErr)
		}
		return counts, err
	}
}

// redsyncRound holds all of its locks while it counts, so that each move has some to carry.
func redsyncRound(client *redis.ClusterClient) clusterRound {
	locks := redsync.New(goredis.NewPool(client))
	newLock := func(name string) *redsync.Mutex { // see newMutex for the lease
		return locks.NewMutex(name+":lock", redsync.WithExpiry(20*harness.Patience))
	}
	return func(prefix string) (counts []int64, _ error) {
		names, held := counterNames(prefix, 10), []*redsync.Mutex{}
		for _, name := range names {
			lock := newLock(name)
			if err := lock.TryLock(); err != nil {
				return nil, err
			}
			held = append(held, lock)
		}
		for i, name := range names {
			if err := newLock(name).TryLock(); !errors.As(err, new(*redsync.ErrTaken)) {
				return nil, errors.Join(fmt.Errorf("a second holder was not told that %s is taken", name), err)
			}
			count, err := client.Incr(context.Background(), name).Result()
			if released, unlockErr := held[i].Unlock(); err != nil || !released {
				return nil, errors.Join(fmt.Errorf("counting %s and releasing its lock", name), err, unlockErr)
			}
			counts = append(counts, count)
		}
		return counts, nil
	}
}

// clusterWorker does for a library in Go what cluster_counts.js does.
type clusterWorker struct {
	t     *testing.T
	name  string
	round clusterRound

	// finished takes a value after each round, if somebody waits for one, and is closed after the last.
	finished, stopping chan struct{}
	stopOnce           sync.Once
}

func startClusterWorker(t *testing.T, name string, round clusterRound) *clusterWorker {
	w := &clusterWorker{t: t, name: name, round: round, finished: make(chan struct{}), stopping: make(chan struct{})}
	go w.count()
	t.Cleanup(w.stop)
	return w
}

func (w *clusterWorker) count() {
	defer close(w.finished)
	for want := int64(1); ; want++ {
		counts, err := w.round(w.name)
		if err != nil || slices.Min(counts) != want || slices.Max(counts) != want {
			w.t.Errorf("%s has counted %v in round %d: %v", w.name, counts, want, err)
			return
		}
		select {
		case <-w.stopping:
			return
		case w.finished <- struct{}{}:
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// goOn returns after a whole round that began after the call.
func (w *clusterWorker) goOn() {
	<-w.finished
	<-w.finished
}

func (w *clusterWorker) stop() {
	w.stopOnce.Do(func() { close(w.stopping) })
	for isCounting := true; isCounting; {
		_, isCounting = <-w.finished
	}
}

func (w *clusterWorker) recover() {
	w.t.Helper()
	attempt := 0
	harness.Eventually(w.t, w.name+" to be served again", func() error {
		attempt++ // a failed one may have left a lock behind
		_, err := w.round(fmt.Sprint(w.name, ":probe:", attempt))
		return err
	})
}
