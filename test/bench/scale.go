package main

import (
	"fmt"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

var scaleWorkloads = []workload{
	{operation: opSet, clients: 50, depth: 1},
	{operation: opSet, clients: 50, depth: 16},
	{operation: opGet, clients: 50, depth: 1},
	{operation: opGet, clients: 50, depth: 16},
}

// runAtScale spreads each workload over all the keys of a loaded cluster.
func runAtScale(r *run, opts options, cluster *harness.Cluster, size int) (all []*series) {
	opts.RunTime = opts.Watch / time.Duration(opts.Rounds)
	leader := func() string { return cluster.Leader().Addr }
	for _, w := range opts.chosen(scaleWorkloads) {
		s := &series{workload: w, server: fmt.Sprint(size, " keys"), drive: redisBenchmark(r, opts, w, size, leader)}
		awaitQuiet(r, opts, cluster)
		interleave([][]*series{{s}}, opts.Rounds)
		all = append(all, s)
	}
	return all
}

func printScale(opts options, bySize [][]*series) {
	fmt.Printf("\nScale: redis-benchmark on the leader, over all its keys. Each workload has %d runs in a row, of about %v in all.\n", opts.Rounds, opts.Watch)
	fmt.Printf("The ratio is of means, since a median would leave out the runs that meet a collection or a snapshot.\n\n")
	rows := []string{seriesColumns + "\tratio to the first size"}
	for i, first := range bySize[0] {
		for _, all := range bySize {
			rows = append(rows, fmt.Sprintf("%s\t%.2f", all[i].cells(), all[i].rates.mean()/first.rates.mean()))
		}
	}
	printTable(rows)
}
