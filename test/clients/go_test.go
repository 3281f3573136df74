package clients

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestGoRedisTransactionsAndScriptsOutliveTheLeader(t *testing.T) {
	s := newSite(t)
	ctx, client := t.Context(), s.survivors[0].Client(t)
	sha, err := s.doomed.Client(t).ScriptLoad(ctx, "return redis.call('INCRBY', KEYS[1], ARGV[1])").Result()
	s.must(err)
	transfer := func(meanwhile func()) error {
		return client.Watch(ctx, func(tx *redis.Tx) error {
			meanwhile()
			_, err := tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
				pipe.EvalSha(ctx, sha, []string{"from"}, -10)
				pipe.EvalSha(ctx, sha, []string{"to"}, 10)
				return nil
			})
			return err
		}, "from")
	}
	err = transfer(func() {
		s.killLeader()
		s.survivors[1].Do("SET", "from", "100")
	})
	if !errors.Is(err, redis.TxFailedErr) {
		t.Fatalf("a transaction whose watched key changed on another node: %v", err)
	}
	// On a loaded machine a node can be taken for dead, which aborts its watchers.
	harness.Eventually(t, "an undisturbed transaction", func() error { return transfer(func() {}) })
	s.want(`["90", "10"]`, "MGET", "from", "to")
}

// newMutex has a long lease, since redsync gives each call a twentieth of it.
func newMutex(t *testing.T, name string, nodes ...*harness.Node) *redsync.Mutex {
	var pools []redsyncredis.Pool
	for _, node := range nodes {
		pools = append(pools, goredis.NewPool(node.Client(t)))
	}
	return redsync.New(pools...).NewMutex(name,
		redsync.WithExpiry(20*harness.Patience), redsync.WithTries(10_000), redsync.WithRetryDelay(10*time.Millisecond))
}

// The docs warn of this.
func TestRedlockNeedsOneAddressAndFailsWithThree(t *testing.T) {
	s := newSite(t)
	if err := newMutex(t, "job", s.Nodes...).TryLock(); !errors.As(err, new(*redsync.ErrTaken)) {
		t.Fatalf("with three addresses: %v", err)
	}
	s.must(newMutex(t, "job", s.Nodes[0]).Lock())
}

func TestRedsyncLockOutlivesTheLeader(t *testing.T) {
	s := newSite(t)
	holder, rival := newMutex(t, "job", s.survivors[0]), newMutex(t, "job", s.survivors[1])
	s.must(holder.Lock())
	s.killLeader()
	if err := rival.TryLock(); !errors.As(err, new(*redsync.ErrTaken)) && !errors.Is(err, redsync.ErrFailed) {
		t.Fatalf("a second holder's try: %v", err)
	}
	if extended, err := holder.Extend(); !extended {
		t.Fatalf("extending: %v", err)
	}
	if released, err := holder.Unlock(); !released {
		t.Fatalf("releasing: %v", err)
	}
	s.must(rival.TryLock())
	if released, _ := holder.Unlock(); released {
		t.Error("the first holder released the second one's lock")
	}
}

func TestRedsyncExcludesThroughALeaderKill(t *testing.T) {
	const workers, rounds = 4, 10
	s := newSite(t)
	killed := make(chan struct{})
	var running sync.WaitGroup
	for i := range workers {
		node := s.survivors[i%2]
		mutex, client := newMutex(t, "counter-lock", node), node.Client(t)
		addOne := func() error {
			if err := mutex.LockContext(t.Context()); err != nil {
				return err
			}
			count, err := client.IncrBy(t.Context(), "counter", 0).Result()
			if count == rounds { // this holder works through the failover, while the others retry
				select {
				case <-killed:
				case <-t.Context().Done():
				}
			}
			err = errors.Join(err, client.Set(t.Context(), "counter", count+1, 0).Err())
			_, unlockErr := mutex.Unlock()
			return errors.Join(err, unlockErr)
		}
		running.Go(func() {
			for range rounds {
				if err := addOne(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	t.Cleanup(running.Wait)
	s.awaitCount(rounds, "GET", "counter")
	s.killLeader()
	close(killed)
	running.Wait()
	s.want(fmt.Sprintf(`"%d"`, workers*rounds), "GET", "counter")
}
