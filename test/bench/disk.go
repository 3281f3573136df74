package main

import (
	"fmt"
	"slices"
	"time"
)

func measureDisk(r *run, opts options) {
	const stages = 10
	perStage := max(opts.Overwrites/stages, 1)
	spread := min(keys, perStage)
	pairMiB := float64(len(keyName(0))+valueBytes) / mib
	fmt.Printf("\nDisk: MSET overwrites the same %d keys, which with their values are %.1f MiB.\n", spread, float64(spread)*pairMiB)
	fmt.Printf("Sizes are of the largest data directory, since the row before.\n\n")
	cluster := startCluster(r, opts, direct)
	rows := []string{"overwrites\tMiB written\tleast MiB on disk\tmost"}
	for stage := 1; stage <= stages; stage++ {
		var sizes samples
		stop := inBackground(r, func() {
			var largest float64
			for _, node := range cluster.Nodes {
				largest = max(largest, diskMiB(node.Dir))
			}
			sizes = append(sizes, largest)
			time.Sleep(20 * time.Millisecond)
		})
		for left := perStage; left > 0; left -= spread {
			fill(r, cluster.Leader().Addr, plainStrings, min(left, spread))
		}
		stop()
		written := stage * perStage
		rows = append(rows, fmt.Sprintf("%d\t%.0f\t%.0f\t%.0f", written, float64(written)*pairMiB, slices.Min(sizes), slices.Max(sizes)))
	}
	printTable(rows)
}
