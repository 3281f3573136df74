package upgrade

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// loadOthers gives each node but one some clients that never retry, and fails the test at
// any error of theirs. One counts, one takes turns at a lock, and one waits for a lock
// until stop is called.
func loadOthers(t *testing.T, c *harness.Cluster, but *harness.Node) (stop func()) {
	ctx, others, gate := context.Background(), c.Others(but), rand.Text()
	var stopped atomic.Bool
	var running sync.WaitGroup
	repeat := func(node *harness.Node, turn func(n int64) error) {
		running.Go(func() {
			for n := int64(1); n == 1 || !stopped.Load(); n++ {
				if err := turn(n); err != nil {
					t.Errorf("a client of %s, while %s restarts: %v", node.ID, but.ID, err)
					return
				}
			}
		})
	}
	others[0].Do("LOCK.ACQUIRE", gate, "keeper", "600000")
	for _, node := range others {
		redis, counter := node.Client(t), rand.Text()
		repeat(node, func(n int64) error {
			if got, err := redis.Incr(ctx, counter).Result(); err != nil || got != n {
				return fmt.Errorf("INCR gives %d, want %d (error: %w)", got, n, err)
			}
			return nil
		})
		repeat(node, func(int64) error {
			token, err := redis.Do(ctx, "LOCK.ACQUIRE", "turns", node.ID, 600000, "WAIT", 600000).Int64()
			if err == nil {
				err = redis.Do(ctx, "LOCK.GUARD", "turns", token, "INCR", "turns").Err()
			}
			if err == nil {
				err = redis.Do(ctx, "LOCK.RELEASE", "turns", node.ID).Err()
			}
			return err
		})
		repeat(node, func(int64) error {
			return redis.Do(ctx, "LOCK.ACQUIRE", gate, node.ID, 600000, "WAIT", 600000, "SHARED").Err()
		})
	}
	awaitLock(t, others[0], gate, "waiters", len(others))
	stop = sync.OnceFunc(func() {
		stopped.Store(true)
		_, _ = others[0].Try("LOCK.RELEASE", gate, "keeper") // the waiters report a failure
		running.Wait()
	})
	t.Cleanup(stop)
	return stop
}

// awaitLock waits until a lock has so many "holders" or "waiters".
func awaitLock(t *testing.T, node *harness.Node, name, list string, want int) {
	t.Helper()
	harness.Eventually(t, strconv.Itoa(want)+" "+list, func() error {
		info := node.Do("LOCK.INFO", name)
		for i, item := range info.Items {
			if item.Text == list && len(info.Items[i+1].Items) == want {
				return nil
			}
		}
		return fmt.Errorf("the lock is %s", info)
	})
}

// heldLocks are held, and waited for, through every restart: by the Go client, and by the
// release's own latchkey run.
type heldLocks struct {
	t      *testing.T
	node   *harness.Node
	lease  *client.Lease
	waiter chan error
	job    *harness.Process
	endJob func() error
}

func holdLocks(t *testing.T, c *harness.Cluster) *heldLocks {
	h := &heldLocks{t: t, node: c.Nodes[0], waiter: make(chan error, 1)}
	locks, err := client.Dial(t.Context(), client.Options{Addrs: c.Addrs()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(locks.Close)
	if h.lease, err = locks.Lock(t.Context(), "held"); err != nil {
		t.Fatal(err)
	}
	go func() {
		_, err := locks.Lock(t.Context(), "held")
		h.waiter <- err
	}()
	awaitLock(t, h.node, "held", "waiters", 1)

	cmd := exec.Command(harness.ReleasedTool(t), "run", "job", "--", "cat")
	cmd.Env = harness.Environ("LATCHKEY_ADDR=" + c.Nodes[0].Addr + "," + c.Nodes[1].Addr + "," + c.Nodes[2].Addr)
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	h.job, h.endJob = harness.Spawn(t, cmd), input.Close
	awaitLock(t, h.node, "job", "holders", 1)
	return h
}

func (h *heldLocks) check(ctx context.Context) {
	if err := h.lease.Do(ctx, "SET", "guarded", "yes").Err(); err != nil || h.lease.Context().Err() != nil || len(h.waiter) > 0 {
		h.t.Fatalf("the lease was lost, or its waiter has given up (error: %v)", err)
	}
	if err := h.lease.Unlock(); err != nil {
		h.t.Fatal(err)
	}
	if err := <-h.waiter; err != nil {
		h.t.Errorf("the waiter did not get the lock: %v", err)
	}
	awaitLock(h.t, h.node, "job", "holders", 1)
	if err := h.endJob(); err != nil || h.job.Wait() != 0 {
		h.t.Errorf("the job exits with %d (error: %v)", h.job.Wait(), err)
	}
}
