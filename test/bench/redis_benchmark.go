package main

import (
	"encoding/csv"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// redisBenchmark returns a driver that spreads its requests over some keys.
// redis-benchmark takes a count and no time, so each run is sized by the last.
func redisBenchmark(r *run, opts options, w workload, spread int, address func() string) driver {
	inFlight := w.clients * w.depth
	requests := max(20*inFlight, 200)
	return func() result {
		host, port, err := net.SplitHostPort(address())
		r.must(err)
		measured := runRedisBenchmark(r, fmt.Sprintf("--csv -h %s -p %s -t %s -c %d -P %d -n %d -d %d -r %d",
			host, port, w.operation, w.clients, w.depth, requests, valueBytes, spread))
		requests = inFlight * max(int(measured.Rate*opts.RunTime.Seconds())/inFlight, 20)
		return measured
	}
}

// runRedisBenchmark fails at the first error reply.
func runRedisBenchmark(r *run, args string) result {
	out, status := harness.Run(r, exec.Command("redis-benchmark", strings.Fields(args)...))
	records, err := csv.NewReader(strings.NewReader(out)).ReadAll()
	if status != 0 || err != nil || len(records) != 2 {
		r.Fatalf("redis-benchmark %s: status %d:\n%s", args, status, out)
	}
	column := func(name string) float64 { return r.number(records[1][slices.Index(records[0], name)]) }
	latency := func(name string) time.Duration {
		return time.Duration(column(name+"_latency_ms") * float64(time.Millisecond))
	}
	return result{column("rps"), latency("p50"), latency("p99"), latency("max")}
}
