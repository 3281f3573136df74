package main

import (
	"fmt"
	"slices"
	"time"
)

var memoryShapes = []struct {
	name string
	data dataset
}{
	{"64-byte strings", plainStrings},
	{"Small hashes", smallHashes},
	{"One sorted set", largeSortedSet},
}

func measureMemory(r *run, opts options) {
	fmt.Printf("\nMemory: resident MiB of new servers with %d strings, hashes of four 16-byte values, or members.\n", opts.Size)
	fmt.Printf("Loaded is at the end of the writes, and rested %v later. A node is the median (lowest-highest) of three.\n\n", opts.Watch)
	rows := []string{"data\tRedis rested\tnode loaded\tnode rested\tratio of the largest to Redis"}
	for _, shape := range memoryShapes {
		r.apart(func(r *run) {
			peer, cluster := startRedis(r, opts), startCluster(r, opts, direct)
			nodesMiB := func() (sizes samples) {
				for _, node := range cluster.Nodes {
					sizes = append(sizes, residentMiB(r, node.Pid()))
				}
				return sizes
			}
			fill(r, peer.address, shape.data, opts.Size)
			fill(r, cluster.Leader().Addr, shape.data, opts.Size)
			cluster.Ready()
			loaded := nodesMiB()
			time.Sleep(opts.Watch)
			baseline, rested := residentMiB(r, peer.Pid()), nodesMiB()
			ratio := slices.Max(rested) / baseline
			rows = append(rows, fmt.Sprintf("%s\t%.0f\t%s\t%s\t%.2f", shape.name, baseline, loaded.spread(0), rested.spread(0), ratio))
			r.chart.add("A node's memory beside Redis "+peer.version+" (lower is better)", shape.name, ratio)
		})
	}
	printTable(rows)
}
