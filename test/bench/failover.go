package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// hang pauses a node for longer than an election takes.
func hang(node *harness.Node) {
	node.Pause()
	time.Sleep(1500 * time.Millisecond)
	node.Resume()
}

func measureFailover(r *run, opts options) {
	fmt.Printf("\nFailover: one client increments a counter on a node that survives. A pause is its slowest call.\n\n")
	cluster := startCluster(r, opts, direct)
	client := startProbe(r, cluster.Nodes[0], 0)
	rows := []string{"the leader is\ttimes\tincrements\terrors\tdoubled\tlost\tmedian pause ms\tworst pause ms"}
	measure := func(how string, times int, end func(*harness.Node)) {
		if times == 0 {
			return
		}
		before := client.settle(r)
		var pauses samples
		for i := range times {
			victim := cluster.Nodes[1+i%2]
			cluster.Lead(victim)
			// The end falls anywhere among the heartbeats, and well after the hand-over.
			time.Sleep(300*time.Millisecond + rand.N(200*time.Millisecond))
			cluster.Lead(victim)
			client.settle(r)
			end(victim)
			pauses = append(pauses, millis(client.settle(r).longest))
			cluster.Start()
		}
		after := client.settle(r)
		rows = append(rows, fmt.Sprintf("%s\t%d\t%d\t%d\t%d\t%d\t%.1f\t%.1f", how, times, after.replies-before.replies,
			after.errors-before.errors, after.doubled-before.doubled, after.lost-before.lost, pauses.median(), slices.Max(pauses)))
	}
	measure("killed", opts.Kills, (*harness.Node).Kill)
	measure("hung", opts.Hangs, hang)
	measure("stopped", opts.Stops, (*harness.Node).Stop)
	fill(r, cluster.Leader().Addr, plainStrings, opts.Size)
	measure(fmt.Sprintf("killed, with %d keys", opts.Size), (opts.Kills+4)/5, (*harness.Node).Kill)
	printTable(rows)
	client.peek().mustBeClean(r)
}
