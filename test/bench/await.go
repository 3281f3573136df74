package main

import (
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// patience is longer than the harness's, which is for little data.
const patience = 10 * time.Minute

// await asks seldom enough not to disturb what is being measured.
func await(r *run, what string, done func() bool) {
	for start := time.Now(); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > patience {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

// awaitQuiet waits out the snapshots and collections that earlier work has left.
func awaitQuiet(r *run, opts options, cluster *harness.Cluster) {
	const interval, quietPercent = 200 * time.Millisecond, 20
	// A node collects within about 3 s of the end of a bulk load.
	samples := 1 + int(min(opts.Watch, 3*time.Second)/interval)
	cluster.Ready()
	quiet := 0
	await(r, "the nodes to rest", func() bool {
		if quiet++; slices.Max(cpuPercents(r, cluster, interval)) >= quietPercent {
			quiet = 0
		}
		return quiet == samples
	})
}
