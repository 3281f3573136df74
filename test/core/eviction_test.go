package core

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func named(prefix string, count int) (keys []string) {
	for i := range count {
		keys = append(keys, fmt.Sprintf("%s:%04d", prefix, i))
	}
	return keys
}

func cache(t *testing.T, node *harness.Node, keys []string, ttl time.Duration) {
	t.Helper()
	pipeline := node.Client(t).Pipeline()
	for _, key := range keys {
		pipeline.Set(t.Context(), key, strings.Repeat("v", 100), ttl)
	}
	if _, err := pipeline.Exec(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func awaitReply(t *testing.T, node *harness.Node, want string, args ...string) {
	t.Helper()
	harness.Eventually(t, strings.Join(args, " "), func() error {
		if got := node.Do(args...).Text; got != want {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
}

func TestEachPolicyKeepsWhatItShould(t *testing.T) {
	const aMoment = 100 * time.Millisecond // more than LRU can tell apart
	cluster := harness.Start(t, 3)
	kept, others := named("keep", 100), named("rest", 900)
	read := func() {
		for range 30 {
			cluster.Followers()[0].Do(append([]string{"MGET"}, kept...)...)
		}
	}
	write := func() { cache(t, cluster.Followers()[0], kept, time.Hour) }
	for policy, favour := range map[string]func(){
		"allkeys-lru": read, "volatile-lru": read, "allkeys-lfu": read, "volatile-lfu": read,
		"allkeys-lrm": write, "volatile-lrm": write, "volatile-ttl": write,
		"volatile-random": func() { cache(t, cluster.Leader(), kept, 0) }, "allkeys-random": nil,
	} {
		leader := cluster.Leader()
		leader.Do("CONFIG", "SET", "maxmemory", "0", "maxmemory-policy", policy)
		leader.Do("FLUSHALL")
		cache(t, leader, kept, time.Hour)
		cache(t, leader, others, time.Hour)
		limit, before := leader.InfoInt("used_memory_dataset")/2, leader.InfoInt("evicted_keys")
		if favour != nil {
			time.Sleep(aMoment)
			favour()
			time.Sleep(aMoment)
		}
		leader.Do("CONFIG", "SET", "maxmemory", fmt.Sprint(limit))
		harness.Eventually(t, policy, func() error {
			if size := leader.InfoInt("used_memory_dataset"); size > limit || size < limit*95/100 {
				return fmt.Errorf("the keys take %d bytes, and maxmemory is %d", size, limit)
			}
			return nil
		})
		awaitReply(t, leader, fmt.Sprint(1000-leader.InfoInt("evicted_keys")+before), "DBSIZE")
		if left := leader.Do(append([]string{"EXISTS"}, kept...)...).Text; (left == "100") != (favour != nil) {
			t.Errorf("%s has left %s of the keys", policy, left)
		}
	}
	cluster.Converge()
}

func TestAFullCacheTakesEveryWriteThroughAFailover(t *testing.T) {
	cluster := harness.Start(t, 3)
	leader, follower := cluster.Leader(), cluster.Followers()[0]
	follower.Do("CONFIG", "SET", "maxmemory", "100kb", "maxmemory-policy", "allkeys-lru", "notify-keyspace-events", "Ee")
	subscriber := follower.Dial(t)
	subscriber.Do("SUBSCRIBE", "__keyevent@0__:evicted")
	cache(t, follower, named("before", 5000), 0)
	if key := subscriber.Receive().Items[2].Text; !strings.HasPrefix(key, "before:") || follower.Do("EXISTS", key).Text != "0" {
		t.Errorf("the event names %q", key)
	}
	leader.Kill()
	cache(t, follower, named("after", 5000), 0)
	harness.Eventually(t, "eviction by the new leader", func() error {
		if size := follower.InfoInt("used_memory_dataset"); size > 100<<10 {
			return fmt.Errorf("the keys take %d bytes", size)
		}
		return nil
	})
	leader.Start()
	cluster.Converge()
}

func TestObjectTellsOfUsesOnAnyNode(t *testing.T) {
	cluster := harness.Start(t, 3)
	reader, asked := cluster.Nodes[0].Dial(t), cluster.Nodes[1]
	reader.Do("SET", "k", "v")
	makeIdle := func(option, value string) {
		reader.Do("RESTORE", "k", "0", reader.Do("DUMP", "k").Text, "REPLACE", option, value)
	}
	isIdle := func(node *harness.Node) bool { return len(node.Do("OBJECT", "IDLETIME", "k").Text) == len("1000") }
	for line, isUse := range map[string]bool{"GET k": true, "TOUCH k": true, "EVAL redis.call('GET','k') 0": true, "EXISTS k": false, "TTL k": false, "TYPE k": false} {
		makeIdle("IDLETIME", "1000")
		reader.Do(strings.Fields(line)...)
		if isIdle(cluster.Nodes[0]) == isUse {
			t.Errorf("after %s the key is idle: %v", line, isUse)
		}
	}
	makeIdle("IDLETIME", "1000")
	reader.Do("CLIENT", "NO-TOUCH", "ON")
	if reader.Do("GET", "k"); !isIdle(cluster.Nodes[0]) {
		t.Error("CLIENT NO-TOUCH has no effect")
	}
	reader.Do("CLIENT", "NO-TOUCH", "OFF")

	reader.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu", "lfu-log-factor", "0", "lfu-decay-time", "0")
	makeIdle("FREQ", "40")
	awaitReply(t, asked, "40", "OBJECT", "FREQ", "k")
	reader.Do("GET", "k")
	reader.Do("GET", "k")
	awaitReply(t, asked, "42", "OBJECT", "FREQ", "k")

	if _, err := exec.LookPath("redis-cli"); err != nil {
		realredis.Missing(t, "redis-cli")
	}
	if out, status := harness.Run(t, exec.Command("redis-cli", "-u", "redis://"+asked.Addr, "--hotkeys")); status != 0 || !strings.Contains(out, "counter: 42") {
		t.Errorf("--hotkeys gives status %d:\n%s", status, out)
	}
}
