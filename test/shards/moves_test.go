package shards

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

const counters = 200

// count increments some counters in turn, singly and in pipelines, until stop returns how often it has.
func count(t *testing.T, client *redis.ClusterClient) (stop func() (rounds int)) {
	ctx, cancel := context.WithCancel(t.Context())
	var counting sync.WaitGroup
	rounds := 0
	counting.Go(func() {
		for ; ctx.Err() == nil && !t.Failed(); rounds++ {
			pipeline := client.Pipeline()
			for i := range counters {
				if key := fmt.Sprint("counter:", i); i%20 != rounds%20 {
					pipeline.Incr(t.Context(), key)
				} else if got, err := client.Incr(t.Context(), key).Result(); err != nil || got != int64(rounds+1) {
					t.Errorf("in round %d, INCR %s gives %d, %v", rounds, key, got, err)
				}
			}
			if _, err := pipeline.Exec(t.Context()); err != nil {
				t.Errorf("in round %d: %v", rounds, err)
			}
		}
	})
	stop = func() int {
		cancel()
		counting.Wait()
		return rounds
	}
	t.Cleanup(func() { stop() })
	return stop
}

func checkCounts(t *testing.T, client *redis.ClusterClient, rounds int) {
	t.Helper()
	for i := range counters {
		if got, err := client.Get(t.Context(), fmt.Sprint("counter:", i)).Int(); got != rounds || rounds == 0 {
			t.Fatalf("counter %d is %d after %d rounds: %v", i, got, rounds, err)
		}
	}
	if keys := client.DBSize(t.Context()).Val(); keys != counters+1 {
		t.Errorf("there are %d keys", keys)
	}
}

func TestGoRedisCountsExactlyWhileShardsComeAndGo(t *testing.T) {
	d := startClusters(t, 3, 1, 1)
	d.node(0).Do("SET", "from before", "1")
	d.node(0).Do("ACL", "SETUSER", "app", "on", ">secret", "+@all", "~*")
	if reply, _ := d.node(0).Try("CLUSTER", "SLOTS"); !strings.Contains(reply.Text, "cluster support disabled") {
		t.Errorf("before it is a shard, CLUSTER SLOTS gives %s", reply)
	}
	d.refuses("has no shards", "shard", "rebalance")
	d.must("shard", "init")
	client := d.client()
	stop := count(t, client)
	for range 2 { // each is safe to repeat
		d.must("shard", "init")
		d.must("shard", "add", d.addr(1))
		d.must("shard", "add", d.addr(2))
		d.must("shard", "rebalance")
	}
	if status := d.must("shard", "status"); strings.Count(status, " 5461 ") != 2 || strings.Count(status, "serving") != 3 {
		t.Errorf("the status is:\n%s", status)
	}
	if reply := d.node(2).Dial(t).Do("AUTH", "app", "secret"); reply.Text != "OK" {
		t.Errorf("on a new shard, a user of the first gets %s", reply)
	}
	d.must("shard", "move", "100-9000", "--to", d.addr(1))
	d.must("shard", "remove", d.addr(1))
	d.must("shard", "remove", d.addr(1))
	checkCounts(t, client, stop())
	for _, cluster := range d.clusters {
		cluster.Converge()
	}

	if _, err := exec.LookPath("redis-cli"); err != nil {
		realredis.Missing(t, "redis-cli")
	}
	if out, status := harness.Run(t, exec.Command("redis-cli", "--cluster", "check", d.addr(2))); status != 0 || !strings.Contains(out, "All 16384 slots covered") {
		t.Errorf("redis-cli --cluster check: status %d:\n%s", status, out)
	}
}

func TestAMoveEndsThoughEveryNodeAndTheToolDie(t *testing.T) {
	d := startClusters(t, 3, 1)
	d.must("shard", "init")
	d.must("shard", "add", d.addr(1))
	d.node(0).Do("EVAL", "for i = 1, 9 do redis.call('SET', '{a}' .. i, i) end", "0")
	load := d.node(0).Client(t).Pipeline()
	for i := range 500 { // which takes over a hundred moves
		load.Set(t.Context(), strconv.Itoa(i), strings.Repeat("v", 1000), 0)
	}
	if _, err := load.Exec(t.Context()); err != nil {
		t.Fatal(err)
	}
	tool := harness.Spawn(t, d.command("shard", "move", "0-16383", "--to", d.addr(1)))
	awaitKeys := func(least int64) {
		harness.Eventually(t, "the keys to arrive", func() error {
			if keys, _ := strconv.ParseInt(d.node(1).Do("DBSIZE").Text, 10, 64); keys < least {
				return fmt.Errorf("there are %d", keys)
			}
			return nil
		})
	}
	awaitKeys(1)
	for _, cluster := range d.clusters {
		cluster.Kill()
	}
	tool.Kill()
	for _, cluster := range d.clusters {
		cluster.Start()
	}
	awaitKeys(509)
	harness.Eventually(t, "the source to settle", func() error {
		if reply, _ := d.node(0).Try("GET", "{a}1"); !strings.HasPrefix(reply.Text, "MOVED") || d.node(0).Do("DBSIZE").Text != "0" {
			return fmt.Errorf("it answers %s", reply)
		}
		return nil
	})
	d.clusters[0].Converge()
}

func TestWaitersAndWatchersFollowTheirSlot(t *testing.T) {
	d := startClusters(t, 1, 1)
	d.must("shard", "init")
	d.must("shard", "add", d.addr(1))
	popper, waiter, watcher, listener := d.node(0).Dial(t), d.node(0).Dial(t), d.node(0).Dial(t), d.node(1).Dial(t)
	token := d.node(0).Do("LOCK.ACQUIRE", "foo", "holder", "600000").Text
	popper.Send("BLPOP", "foo", "0")
	waiter.Send("LOCK.ACQUIRE", "foo", "waiter", "600000", "WAIT", "600000")
	watcher.Do("WATCH", "{foo}missing")
	leftBehind := d.node(0).Dial(t)
	leftBehind.Do("WATCH", "foo")
	guarded := d.node(0).Dial(t)
	guarded.Do("LOCK.WATCH", "foo", token)
	listener.Do("SUBSCRIBE", "news")
	harness.Eventually(t, "both to block", func() error {
		if blocked := d.node(0).InfoInt("blocked_clients"); blocked != 2 {
			return fmt.Errorf("%d have", blocked)
		}
		return nil
	})

	d.must("shard", "move", "12182", "--to", d.addr(1))
	for _, c := range []*realredis.Conn{popper, waiter} {
		if reply := c.Receive(); reply.Text != "MOVED 12182 "+d.addr(1) {
			t.Errorf("a blocked client gets %s", reply)
		}
	}
	if reply := d.node(0).Dial(t).Do("SSUBSCRIBE", "foo"); !strings.HasPrefix(reply.Text, "MOVED") {
		t.Errorf("SSUBSCRIBE gives %s", reply)
	}
	leftBehind.Do("MULTI")
	leftBehind.Do("SET", "foo", "1")
	if reply := leftBehind.Do("EXEC"); !reply.Null {
		t.Errorf("EXEC gives %s, though the key that it watches has left", reply)
	}
	guarded.Do("MULTI")
	guarded.Do("SET", "foo", "1")
	if reply := guarded.Do("EXEC"); reply.Text != "EXECABORT Transaction discarded because of: MOVED 12182 "+d.addr(1) {
		t.Errorf("EXEC gives %s, which a client would send on without its guard", reply)
	}
	redirected := d.node(0).Dial(t)
	redirected.Do("WATCH", "foo")
	redirected.Do("MULTI")
	redirected.Do("SET", "bar", "1")
	if reply := redirected.Do("EXEC"); reply.String() != "[OK]" {
		t.Errorf("EXEC gives %s after a WATCH that was sent to another shard", reply)
	}
	d.must("shard", "move", "12182", "--to", d.addr(0))
	watcher.Do("MULTI")
	watcher.Do("SET", "foo", "1")
	if reply := watcher.Do("EXEC"); !reply.Null {
		t.Errorf("EXEC gives %s, though its slot has been away", reply)
	}
	if d.node(0).Do("LOCK.RENEW", "foo", "holder", "1000").Text != token {
		t.Error("the grant is lost")
	}

	d.node(0).Do("PUBLISH", "news", "hello")
	if message := listener.Receive(); message.Items[2].Text != "hello" {
		t.Errorf("the other shard's subscriber gets %s", message)
	}
}

func TestTheToolRefusesBeforeItChangesAnything(t *testing.T) {
	d, other := startClusters(t, 1, 1), startShards(t, 1)
	inOtherDatabase := d.node(0).Dial(t)
	inOtherDatabase.Do("SELECT", "3")
	inOtherDatabase.Do("SET", "k", "v")
	d.refuses("only database 0", "shard", "init")
	inOtherDatabase.Do("FLUSHDB")
	d.must("shard", "init")
	d.refuses("the last shard", "shard", "remove", d.addr(0))
	d.refuses("another deployment", "shard", "add", other.addr(0))
	d.refuses("another deployment", "shard", "move", "1", "--to", other.addr(0))
	d.refuses("no range of slots", "shard", "move", "5-16384", "--to", d.addr(1))

	d.node(1).Do("SET", "k", "v")
	d.node(1).Do("FUNCTION", "LOAD", libraryOf("own", "hi"))
	d.refuses("it has keys", "shard", "add", d.addr(1))
	if libraries := d.node(1).Do("FUNCTION", "LIST"); len(libraries.Items) != 1 {
		t.Errorf("a cluster that was refused is left with the functions %s", libraries)
	}
	d.node(1).Do("DEL", "k")
	d.node(1).Do("ACL", "SETUSER", "app")
	d.node(1).Do("LOCK.ACQUIRE", "door", "ann", "600000")
	d.refuses("locks", "shard", "add", d.addr(1))
	if users := d.node(1).Do("ACL", "USERS"); len(users.Items) != 2 {
		t.Errorf("a cluster that was refused is left with the users %s", users)
	}
	d.node(1).Do("LOCK.RELEASE", "door", "ann")
	d.must("shard", "add", d.addr(1))
	d.node(0).Do("SETRANGE", "foo", "5000", "x")
	d.node(1).Do("CONFIG", "SET", "maxmemory", "1000")
	d.refuses("nothing was moved", "shard", "rebalance")
}

func TestClientsFindTheNextMasterAndOtherShardsOutliveOne(t *testing.T) {
	d := startShards(t, 1, 3)
	client, upper := d.client(), "foo" // in the second half of the slots
	if err := client.Set(t.Context(), upper, "1", 0).Err(); err != nil {
		t.Fatal(err)
	}
	master, _ := client.MasterForKey(t.Context(), upper)
	for _, node := range d.clusters[1].Nodes {
		if node.Addr == master.Options().Addr {
			node.Kill()
		}
	}
	harness.Eventually(t, "the next master", func() error {
		client.ReloadState(t.Context())
		return client.Get(t.Context(), upper).Err()
	})
	d.clusters[1].Kill()
	if err := client.Set(t.Context(), "b", "in the first half", 0).Err(); err != nil {
		t.Error(err)
	}
	d.refuses("not serving", "shard", "status")
}
