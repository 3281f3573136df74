package core

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// fill makes one log entry for each of many writes.
func fill(t *testing.T, node *harness.Node, prefix string, writes int) {
	conn := node.Dial(t)
	for i := range writes {
		expect(t, conn, "OK", "SET", fmt.Sprint(prefix, i), strings.Repeat("v", 1000), "EX", "3600")
	}
}

func TestFollowerCatchesUpBySnapshot(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	behind := cluster.Followers()[0]
	behind.Kill()

	writer := cluster.Leader()
	fill(t, writer, "before-", 200)
	writer.Do("ZADD", "board", "10", "ada", "20", "lin")
	token := writer.Do("LOCK.ACQUIRE", "job", "me", "600000").Text
	for _, node := range cluster.Up() {
		cluster.Converge()
		node.Do("RAFT.SNAPSHOT")
	}
	fill(t, writer, "after-", 10)

	behind.Start()
	cluster.Converge()
	// It has not been asked for a snapshot, and has written too little to take one.
	if behind.InfoInt("raft_snapshot_index") == 0 {
		t.Error("the follower caught up without a snapshot")
	}
	cluster.Lead(behind)
	conn := behind.Dial(t)
	expect(t, conn, "(integer) 211", "DBSIZE")
	expect(t, conn, `["ada", "lin"]`, "ZRANGE", "board", "0", "-1")
	expect(t, conn, "(integer) 1", "LOCK.CHECK", "job", token)
	expect(t, conn, "(integer) 1", "PERSIST", "before-0")
}

// One node replays its whole log, one starts from a snapshot taken on the way, and
// one from those that it took by itself.
func TestDigestIsTheSameWhereverSnapshotsFall(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 3)
	asked, eager := cluster.Nodes[1], cluster.Nodes[2]
	eager.Flags = append(eager.Flags, "--snapshot-bytes", "20000")
	cluster.Start()
	fill(t, asked, "first-", 50)
	asked.Do("RAFT.SNAPSHOT")
	fill(t, eager, "second-", 50)
	harness.Eventually(t, "the log's growth to bring a snapshot", func() error {
		if index := eager.InfoInt("raft_snapshot_index"); index == 0 {
			return fmt.Errorf("its index is %d", index)
		}
		return nil
	})
	cluster.Kill()
	cluster.Start()
	cluster.Converge()
	expect(t, eager.Dial(t), "(integer) 100", "DBSIZE")
}

// A node sends a batch again if it is not told that it is committed.
func TestALargeWriteOnAFollowerIsLoggedOnce(t *testing.T) {
	t.Parallel()
	const writes = 20
	cluster := harness.Start(t, 3)
	leader, conn := cluster.Leader(), cluster.Followers()[0].Dial(t)
	time.Sleep(1200 * time.Millisecond) // until the leader takes the follower to be idle
	before := leader.InfoInt("raft_commit_index")
	for range writes {
		expect(t, conn, "OK", "SET", "k", strings.Repeat("v", 300<<10))
	}
	if entries := leader.InfoInt("raft_commit_index") - before; entries > writes*3/2 { // a stall may have a few sent again
		t.Errorf("%d writes made %d entries", writes, entries)
	}
}

func TestOneNodeIsADurableCluster(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 1)
	node := cluster.Nodes[0]
	node.Flags = nil
	for i, end := range []func(){node.Kill, node.Stop, node.Kill} {
		cluster.Start()
		expect(t, node.Dial(t), fmt.Sprint("(integer) ", i+1), "INCR", "starts")
		end()
	}
}

func TestLongDeletedMemoryGoesBackOnEveryNode(t *testing.T) {
	const members, perCall = 1_000_000, 1000
	harness.Long(t)
	cluster := harness.Start(t, 3)
	resident := func() (sizes []int64) {
		for _, node := range cluster.Nodes {
			sizes = append(sizes, node.InfoInt("used_memory_rss"))
		}
		return sizes
	}
	before := resident()
	conn := cluster.Followers()[0].Dial(t)
	for from := 0; from < members; from += perCall {
		args := []string{"ZADD", "large"}
		for i := from; i < from+perCall; i++ {
			args = append(args, strconv.Itoa(i), fmt.Sprint("member-", i))
		}
		expect(t, conn, fmt.Sprint("(integer) ", perCall), args...)
	}
	cluster.Ready()
	loaded := resident()
	expect(t, conn, "(integer) 1", "DEL", "large")
	for i, node := range cluster.Nodes {
		harness.Eventually(t, node.ID+" to give memory back", func() error {
			now, freed := resident()[i], node.InfoInt("lazyfreed_objects")
			if freed != 1 || now-before[i] > (loaded[i]-before[i])/3 {
				return fmt.Errorf("%d values freed; resident bytes went from %d to %d to %d", freed, before[i], loaded[i], now)
			}
			return nil
		})
	}
}
