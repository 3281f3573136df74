package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// recovery is how long a node takes to serve some number of keys, and how long Redis does.
type recovery struct {
	size             int
	restart, catchUp time.Duration

	redisRestart time.Duration
	redisVersion string
}

// timeRecovery leaves the cluster with the members that it had.
func timeRecovery(r *run, opts options, cluster *harness.Cluster, size int) recovery {
	start := func(node *harness.Node) time.Duration {
		launched := time.Now()
		node.Launch()
		awaitKeys(r, node.ID, size, func() bool { return !node.Exited() }, node.Try)
		took := time.Since(launched)
		awaitQuiet(r, opts, cluster)
		return took
	}
	measured := recovery{size: size}
	awaitQuiet(r, opts, cluster)
	follower := cluster.Followers()[0]
	follower.Kill()
	measured.restart = start(follower)
	measured.redisRestart, measured.redisVersion = timeRedisRestart(r, opts, size)

	newcomer := cluster.Add(append([]string{"--join", cluster.Leader().PeerAddr}, opts.NodeFlag...)...)
	measured.catchUp = start(newcomer)
	harness.Eventually(r, "the new member's removal", func() error {
		_, err := cluster.Leader().Try("RAFT.REMOVE", newcomer.ID)
		return err
	})
	newcomer.Abort()
	newcomer.Wait()
	return measured
}

// timeRedisRestart gives Redis its best case: all keys are in its RDB file, and it has no log to replay.
func timeRedisRestart(r *run, opts options, size int) (took time.Duration, version string) {
	dir := r.TempDir()
	first := launchRedis(r, opts, dir)
	first.awaitAnswer(r)
	fill(r, first.address, plainStrings, size)
	_, err := first.try("SAVE")
	r.must(err)
	first.Kill()

	launched := time.Now()
	second := launchRedis(r, opts, dir)
	defer second.Kill()
	awaitKeys(r, "Redis", size, second.Running, second.try)
	return time.Since(launched), first.version
}

// awaitKeys waits until a server that has just been launched serves all of its keys.
func awaitKeys(r *run, name string, size int, isRunning func() bool, try func(args ...string) (resp.Value, error)) {
	await(r, name+" to serve every key", func() bool {
		if !isRunning() {
			r.Fatalf("%s has exited", name)
		}
		reply, err := try("DBSIZE")
		return err == nil && reply.Text == strconv.Itoa(size)
	})
}

func printRecoveries(recoveries []recovery) {
	fmt.Printf("\nRecovery: from a node's launch to its first confirmed read, in a cluster at rest. A restart is of a killed\n")
	fmt.Printf("follower, from the snapshot and log that the load left. A catch-up is of a new member with an empty disk.\n")
	fmt.Printf("Redis %s restarts from an RDB file of the same keys, with no log to replay.\n\n", recoveries[0].redisVersion)
	rows := []string{"keys\trestart s\tfor each million\tRedis s\tratio to Redis\tcatch-up s\tfor each million"}
	for _, c := range recoveries {
		millions, restart, redis, catchUp := float64(c.size)/1e6, c.restart.Seconds(), c.redisRestart.Seconds(), c.catchUp.Seconds()
		rows = append(rows, fmt.Sprintf("%d\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f",
			c.size, restart, restart/millions, redis, restart/redis, catchUp, catchUp/millions))
	}
	printTable(rows)
}
