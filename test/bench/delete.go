package main

import (
	"context"
	"fmt"
	"time"
)

// footprint follows one node's resident memory, in MiB.
type footprint struct {
	empty, loaded, now float64
	// fellAfter is when two thirds of what the load added had gone, or 0.
	fellAfter time.Duration
}

func (f footprint) returned() float64 { return (f.loaded - f.now) / (f.loaded - f.empty) }

func measureDelete(r *run, opts options) {
	cluster := startCluster(r, opts, direct)
	memory := make([]footprint, len(cluster.Nodes))
	for i, node := range cluster.Nodes {
		memory[i].empty = residentMiB(r, node.Pid())
	}
	client := cluster.Leader().Client(r)
	fill(r, cluster.Leader().Addr, largeSortedSet, opts.Size)
	cluster.Ready()

	var probes []*probe
	for _, node := range cluster.Nodes {
		probes = append(probes, startProbe(r, node, time.Millisecond))
	}
	time.Sleep(opts.Watch / 5)
	usual := make([]time.Duration, len(probes))
	for i, node := range cluster.Nodes {
		usual[i], memory[i].loaded = probes[i].settle(r).longest, residentMiB(r, node.Pid())
	}

	sent := time.Now()
	deleted, err := client.Del(context.Background(), largeKey).Result()
	took := time.Since(sent)
	if err != nil || deleted != 1 {
		r.Fatalf("DEL returned %d, %v", deleted, err)
	}
	for time.Since(sent) < opts.Watch {
		time.Sleep(250 * time.Millisecond)
		for i, node := range cluster.Nodes {
			f := &memory[i]
			if f.now = residentMiB(r, node.Pid()); f.fellAfter == 0 && f.returned() >= 2.0/3 {
				f.fellAfter = time.Since(sent)
			}
		}
	}

	fmt.Printf("\nDelete: DEL of a sorted set of %d members took %.1f ms. A client of each node writes throughout.\n", opts.Size, millis(took))
	fmt.Printf("Before is the %v before it, and after the %v after it. Memory is resident.\n\n", opts.Watch/5, opts.Watch)
	rows := []string{"node\tslowest write before\tafter\tMiB empty\tloaded\tafter\treturned\ttwo thirds in"}
	for i, f := range memory {
		seen, fell := probes[i].settle(r), "not reached"
		seen.mustBeClean(r)
		if f.fellAfter > 0 {
			fell = fmt.Sprintf("%.1f s", f.fellAfter.Seconds())
		}
		rows = append(rows, fmt.Sprintf("%s\t%.1f ms\t%.1f ms\t%.0f\t%.0f\t%.0f\t%.0f%%\t%s",
			cluster.Nodes[i].ID, millis(usual[i]), millis(seen.longest), f.empty, f.loaded, f.now, 100*f.returned(), fell))
	}
	printTable(rows)
}
