package main

import (
	"fmt"
	"slices"
)

func measureIdle(r *run, opts options) {
	fmt.Printf("\nIdle: percent of a core over %v with no clients. Go collects every two minutes, which a shorter --watch misses.\n\n", opts.Watch)
	cluster := startCluster(r, opts, direct)
	rows := []string{"keys\tleader\tfollower\tfollower"}
	for _, size := range []int{0, opts.Size} {
		fill(r, cluster.Leader().Addr, plainStrings, size)
		awaitQuiet(r, opts, cluster)
		percents := cpuPercents(r, cluster, opts.Watch)
		leader := slices.Index(cluster.Nodes, cluster.Leader())
		rows = append(rows, fmt.Sprintf("%d\t%.2f\t%.2f\t%.2f", size, percents[leader], percents[(leader+1)%3], percents[(leader+2)%3]))
	}
	printTable(rows)
}
