package main

import "slices"

// measureGrowth is the parts recovery and scale, which share a cluster of each size
// since loading takes most of their time. The sizes follow each other: side by
// side, a large cluster's collections and snapshots would slow a small one.
func measureGrowth(r *run, opts options) {
	var recoveries []recovery
	var throughputs [][]*series
	for _, size := range opts.Sizes {
		r.apart(func(r *run) {
			cluster := startCluster(r, opts, direct)
			fill(r, cluster.Leader().Addr, plainStrings, size)
			if slices.Contains(opts.Parts, "recovery") {
				recoveries = append(recoveries, timeRecovery(r, opts, cluster, size))
			}
			if slices.Contains(opts.Parts, "scale") {
				throughputs = append(throughputs, runAtScale(r, opts, cluster, size))
			}
		})
	}
	if len(recoveries) > 0 {
		printRecoveries(recoveries)
	}
	if len(throughputs) > 0 {
		printScale(opts, throughputs)
	}
}

// measureGrowthOnce leaves the work to the part recovery, if that is asked for too.
func measureGrowthOnce(r *run, opts options) {
	if !slices.Contains(opts.Parts, "recovery") {
		measureGrowth(r, opts)
	}
}
