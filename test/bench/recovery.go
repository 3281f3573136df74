package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// recovery is how long a node takes to serve some number of keys.
type recovery struct {
	size             int
	restart, catchUp time.Duration
}

// timeRecovery leaves the cluster with the members that it had.
func timeRecovery(r *run, opts options, cluster *harness.Cluster, size int) recovery {
	start := func(node *harness.Node) time.Duration {
		launched := time.Now()
		node.Launch()
		await(r, node.ID+" to serve every key", func() bool {
			if node.Exited() {
				r.Fatalf("%s has exited", node.ID)
			}
			reply, err := node.Try("DBSIZE")
			return err == nil && reply.Text == strconv.Itoa(size)
		})
		took := time.Since(launched)
		awaitQuiet(r, opts, cluster)
		return took
	}
	awaitQuiet(r, opts, cluster)
	follower := cluster.Followers()[0]
	follower.Kill()
	restart := start(follower)

	newcomer := cluster.Add(append([]string{"--join", cluster.Leader().PeerAddr}, opts.NodeFlag...)...)
	catchUp := start(newcomer)
	harness.Eventually(r, "the new member's removal", func() error {
		_, err := cluster.Leader().Try("RAFT.REMOVE", newcomer.ID)
		return err
	})
	newcomer.Abort()
	newcomer.Wait()
	return recovery{size, restart, catchUp}
}

func printRecoveries(recoveries []recovery) {
	fmt.Printf("\nRecovery: from a node's launch to its first confirmed read, in a cluster at rest. A restart is of a killed\n")
	fmt.Printf("follower, from the snapshot and log that the load left. A catch-up is of a new member with an empty disk.\n\n")
	rows := []string{"keys\trestart s\tfor each million\tcatch-up s\tfor each million"}
	for _, c := range recoveries {
		millions, restart, catchUp := float64(c.size)/1e6, c.restart.Seconds(), c.catchUp.Seconds()
		rows = append(rows, fmt.Sprintf("%d\t%.2f\t%.2f\t%.2f\t%.2f", c.size, restart, restart/millions, catchUp, catchUp/millions))
	}
	printTable(rows)
}
