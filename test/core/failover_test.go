package core

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// clockTolerance covers the rounding of logical time to milliseconds.
const clockTolerance = 5 * time.Millisecond

// expect sends a command, and compares its reply as resp.Value shows it.
func expect(t *testing.T, conn *realredis.Conn, want string, args ...string) {
	t.Helper()
	if got := conn.Do(args...).String(); got != want {
		t.Fatalf("%q: got %s, want %s", args, got, want)
	}
}

func TestCounterHasNoGapOrDoubleThroughLeaderKills(t *testing.T) {
	countThrough(t, 3, 4, (*harness.Node).Kill)
}

func TestCounterHasNoGapOrDoubleThroughGracefulStops(t *testing.T) {
	countThrough(t, 3, 4, (*harness.Node).Stop)
}

func TestLongCounterHasNoGapOrDoubleOnFiveNodes(t *testing.T) {
	harness.Long(t)
	countThrough(t, 5, 20, (*harness.Node).Kill)
}

// countThrough has clients of the first node share a counter, while the other
// nodes take turns to lead and be ended.
func countThrough(t *testing.T, size, failovers int, end func(*harness.Node)) {
	t.Parallel()
	cluster := harness.Start(t, size)
	client := cluster.Nodes[0].Client(t)
	seen := make([][]int64, 8)
	var replies atomic.Int64
	var clients sync.WaitGroup
	counting, stop := context.WithCancel(t.Context())
	defer clients.Wait()
	defer stop()
	for i := range seen {
		clients.Go(func() {
			for counting.Err() == nil {
				value, err := client.Incr(t.Context(), "counter").Result()
				if err != nil {
					t.Errorf("INCR: %v", err)
					return
				}
				seen[i] = append(seen[i], value)
				replies.Add(1)
			}
		})
	}
	for round := range failovers {
		victim := cluster.Nodes[1+round%(size-1)]
		cluster.Lead(victim)
		end(victim)
		goal := replies.Load() + 100
		harness.Eventually(t, "the counter to go on", func() error {
			if replies.Load() < goal && !t.Failed() {
				return fmt.Errorf("it is at %d", replies.Load())
			}
			return nil
		})
		victim.Start()
	}
	stop()
	clients.Wait()

	all := slices.Sorted(slices.Values(slices.Concat(seen...)))
	for i, value := range all {
		if value != int64(i+1) {
			t.Fatalf("reply %d in order of value is %d", i+1, value)
		}
	}
	cluster.Converge()
	for _, node := range cluster.Nodes {
		expect(t, node.Dial(t), strconv.Quote(strconv.Itoa(len(all))), "GET", "counter")
	}
}

func TestPausedLeaderServesNothingStale(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	for round := range 3 {
		old := cluster.Leader()
		reader, holder := old.Dial(t), old.Dial(t)
		expect(t, reader, "OK", "SET", "k", "stale")
		token := holder.Do("LOCK.ACQUIRE", "job", "first", "600000").Text
		expect(t, holder, "(integer) 1", "LOCK.CHECK", "job", token)

		old.Pause()
		fresh := fmt.Sprint("fresh-", round)
		successor := cluster.Leader().Dial(t)
		expect(t, successor, "OK", "SET", "k", fresh)
		expect(t, successor, "(integer) 1", "LOCK.BREAK", "job")

		// The requests are there before it wakes, still believing that it leads.
		reader.Send("GET", "k")
		holder.Send("LOCK.CHECK", "job", token)
		holder.Send("LOCK.GUARD", "job", token, "SET", "k", "fenced")
		old.Resume()
		if got := reader.Receive(); got.Text != fresh {
			t.Fatalf("GET on the old leader: %s", got)
		}
		if got := holder.Receive(); got.Text != "0" {
			t.Fatalf("LOCK.CHECK on the old leader: %s", got)
		}
		if got := holder.Receive(); !strings.HasPrefix(got.Text, "FENCED") {
			t.Fatalf("LOCK.GUARD on the old leader: %s", got)
		}
	}
	cluster.Converge()
}

// Leaders die more often than the TTL lasts, so one that each renewed would never end.
func TestTTLRunsThroughRepeatedFailovers(t *testing.T) {
	const ttl = 5 * time.Second
	t.Parallel()
	cluster := harness.Start(t, 3)
	sent := time.Now()
	cluster.Leader().Do("SET", "session", "abc", "PX", fmt.Sprint(ttl.Milliseconds()))
	acknowledged := time.Now()

	for gone := false; !gone; {
		victim := cluster.Leader()
		victim.Kill()
		cluster.Leader()
		victim.Start()
		for _, node := range cluster.Nodes {
			asked := time.Now()
			switch absent := node.Do("GET", "session").Null; {
			case absent && time.Since(sent) < ttl-clockTolerance:
				t.Fatalf("%s lost the key after %v of %v", node.ID, time.Since(sent), ttl)
			case !absent && gone:
				t.Fatalf("%s has the key again", node.ID)
			case !absent && asked.Sub(acknowledged) > 2*ttl:
				t.Fatalf("%s still has the key after %v: the TTL was renewed", node.ID, asked.Sub(acknowledged))
			default:
				gone = absent
			}
		}
	}

	cluster.Kill()
	cluster.Start()
	for _, node := range cluster.Nodes {
		expect(t, node.Dial(t), "(nil)", "GET", "session")
	}
	cluster.Converge()
}

func TestWithoutAMajorityErrorsAreHonest(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	cluster.Kill()
	lone := cluster.Nodes[0]
	lone.Flags = append(lone.Flags, "--request-timeout", "200ms")
	lone.Start()
	for _, args := range [][]string{{"SET", "k", "v"}, {"GET", "k"}, {"LOCK.ACQUIRE", "job", "me", "600000"}} {
		if got := lone.Dial(t).Do(args...); got.Type != '-' || !strings.HasPrefix(got.Text, "TRYAGAIN") {
			t.Errorf("%q: got %s, want TRYAGAIN", args, got)
		}
	}
	expect(t, lone.Dial(t), "PONG", "PING")

	cluster.Start()
	cluster.Converge()
	expect(t, cluster.Nodes[1].Dial(t), "(nil)", "GET", "k")
	expect(t, cluster.Nodes[1].Dial(t), "(nil)", "LOCK.INFO", "job")
}
