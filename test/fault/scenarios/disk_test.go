package scenarios

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestAFlippedBitStopsTheNodeAndNamesTheFile(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	node := c.Followers()[0]
	node.Do("SET", "a", "in the snapshot")
	node.Do("RAFT.SNAPSHOT")
	node.Do("SET", "b", "in the log")
	node.Stop()
	for pattern, text := range map[string]string{"wal/*.wal": "in the log", "snapshots/*/state.bin": "in the snapshot"} {
		paths, _ := filepath.Glob(filepath.Join(node.Dir, pattern))
		content, err := os.ReadFile(paths[0])
		must(t, err)
		must(t, os.WriteFile(paths[0], bytes.ReplaceAll(content, []byte(text), []byte("h"+text[1:])), 0o600))
		node.Launch()
		exits(t, node, paths[0]+" is damaged", "docs/operations.md")
		must(t, os.WriteFile(paths[0], content, 0o600))
	}
	is(t, c.Leader().Do("MGET", "a", "b"), `["in the snapshot", "in the log"]`)
}

func TestLongALeaderWithABadDiskStopsLeading(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := rig.Start(t, 3, rig.Options{Disk: true})
	for i, fault := range []disk.Fault{disk.Hung, disk.Failing, disk.FailingSyncs, disk.Full} {
		leader, follower := c.Leader(), c.Followers()[0]
		c.SetDisk(leader, fault)
		is(t, follower.Do("INCR", "n"), fmt.Sprintf("(integer) %d", i+1))
		if fault != disk.Hung {
			exits(t, leader, "cannot write to")
		} else if c.LeaderAmong(c.Others(leader)...) == leader {
			t.Fatal("it still leads")
		}
		c.SetDisk(leader, disk.Healthy)
		c.Start()
		c.Converge()
	}
}

func TestLongABadDiskInMidSnapshotLeavesTheOldOneWhole(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := rig.Start(t, 1, rig.Options{Disk: true})
	node := c.Nodes[0]
	fill(node, 20_000)
	node.Do("RAFT.SNAPSHOT")
	for i, fault := range []disk.Fault{disk.Failing, disk.FailingSyncs, disk.Full} {
		node.Do("INCR", "n")
		c.Disk(node).SnapshotsOnly.Store(true)
		c.Disk(node).Grace.Store(3)
		c.SetDisk(node, fault)
		if reply, err := node.Try("RAFT.SNAPSHOT"); err == nil {
			t.Fatalf("on a disk that is %v: %s", fault, reply)
		}
		c.LosePower(uint64(i), node)
		c.SetDisk(node, disk.Healthy)
		c.Start()
		is(t, node.Do("DBSIZE"), "(integer) 20001")
		is(t, node.Do("GET", "n"), fmt.Sprintf(`"%d"`, i+1))
	}
}

func TestLongPowerLossOnEveryNodeLosesNoAcknowledgedWrite(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := rig.Start(t, 3, rig.Options{Disk: true, Flags: []string{"--snapshot-bytes", "20000"}})
	for seed := range uint64(5) {
		acknowledged := make([]int64, len(c.Nodes))
		var writers, warm sync.WaitGroup
		for i, node := range c.Nodes {
			client := node.Client(t)
			warm.Add(1)
			writers.Go(func() {
				warmed := sync.OnceFunc(warm.Done)
				defer warmed()
				for count := 0; ; count++ {
					n, err := client.Incr(t.Context(), node.ID).Result()
					if err != nil {
						return
					}
					if acknowledged[i] = n; count == 50 {
						warmed()
					}
				}
			})
		}
		warm.Wait()
		c.LosePower(seed, c.Nodes...)
		writers.Wait()
		c.Start()
		for i, node := range c.Nodes {
			if got := number(t, node.Do("GET", node.ID)); got != acknowledged[i] && got != acknowledged[i]+1 {
				t.Fatalf("%d was acknowledged on %s, and %d is there", acknowledged[i], node.ID, got)
			}
		}
	}
}

// The node is a follower of an idle cluster, so its disk does nothing but the
// snapshot, and the others have the digest that it must come back to.
func TestLongACrashAtEachStepOfASnapshotAndCompaction(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	c := rig.Start(t, 3, rig.Options{Disk: true, Flags: patient})
	node := c.Followers()[0]
	conditions := c.Disk(node)
	for step, finished := int64(0), false; !finished; step++ {
		for i := range 50 { // more than the log keeps
			node.Do("SET", strconv.Itoa(i), strconv.FormatInt(step, 10))
		}
		c.Converge()
		struck := conditions.Struck.Load()
		conditions.Grace.Store(step)
		c.SetDisk(node, disk.Hung)
		result := make(chan error, 1)
		go func() { _, err := node.Try("RAFT.SNAPSHOT"); result <- err }()
		for conditions.Struck.Load() == struck && len(result) == 0 {
			time.Sleep(time.Millisecond)
		}
		c.LosePower(uint64(step), node)
		finished = <-result == nil
		if finished && step < 5 {
			t.Fatalf("a snapshot took only %d writes and syncs", step)
		}
		c.SetDisk(node, disk.Healthy)
		c.Start()
		c.Converge()
	}
}

// Each write and sync of an append, and then of a snapshot, is the first to fail in turn.
// What the node shows after its restart must outlive a power cut.
func TestLongWhatAFailedSyncLeftInTheCacheIsNotTrusted(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for _, store := range []string{"wal", "bolt"} {
		c := rig.Start(t, 1, rig.Options{Disk: true, Flags: []string{"--log-store", store}})
		node := c.Nodes[0]
		for _, command := range [][]string{{"APPEND", "k", strings.Repeat("x", 2000)}, {"RAFT.SNAPSHOT"}} {
			for step, failed := int64(0), true; failed; step++ {
				node.Do("INCR", "n")
				c.Disk(node).Grace.Store(step)
				c.SetDisk(node, disk.FailingSyncs)
				_, err := node.Try(command...)
				if failed = err != nil; !failed && step == 0 {
					t.Fatalf("%s needs no sync", command[0])
				}
				node.Abort() // a failed snapshot does not stop it
				node.Wait()
				c.SetDisk(node, disk.Healthy)
				c.Start()
				shown := node.Do("MGET", "k", "n").String()
				c.LosePower(uint64(step), node)
				c.Start()
				is(t, node.Do("MGET", "k", "n"), shown)
			}
		}
	}
}
