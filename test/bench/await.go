package main

import (
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/test/harness"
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
func awaitQuiet(r *run, cluster *harness.Cluster) {
	const glance, quietPercent = 200 * time.Millisecond, 20
	cluster.Ready()
	await(r, "the nodes to rest", func() bool { return slices.Max(cpuPercents(r, cluster, glance)) < quietPercent })
}
