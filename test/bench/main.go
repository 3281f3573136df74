// Bench measures a three-node cluster on this machine: its throughput, locks and
// memory beside one Redis that syncs every write and three nodes of etcd, how it
// bears much data, large events and many connections, and the pause at a failover.
// Run it with `make bench`, on a machine that is otherwise idle.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Parts []string `default:"${parts}" enum:"${parts}" help:"What to measure, of ${parts}."`
	Chart string   `type:"path" placeholder:"FILE" help:"Write the headline ratios to this file, as an SVG chart."`

	Workloads []string      `placeholder:"NAME" help:"Run only the workloads whose names begin with these words, as in 'SET c50 P1,GET,LOCK'."`
	Rounds    int           `default:"9" help:"Rounds of each workload."`
	RunTime   time.Duration `default:"500ms" help:"About how long each run of a workload lasts."`
	Via       []string      `default:"leader,follower" enum:"leader,follower" help:"Which nodes the clients connect to. The chart shows the first."`
	Beside    []string      `default:"redis,etcd" enum:"redis,etcd" help:"Which other stores run the workloads too."`
	Redis     string        `default:"redis-server" env:"REDIS_SERVER" help:"The Redis to compare with."`
	Etcd      string        `env:"ETCD_SERVER" placeholder:"PROGRAM" help:"The etcd to compare with, if not one built from the version in test/bench/etcd/go.mod."`
	Delay     time.Duration `default:"1ms" help:"The delay between members, each way, in the part delay."`

	Size  int           `default:"1000000" help:"Keys or members in the parts memory, delete, stalls, neighbours, idle, failover and moves. Cache takes a fifth."`
	Sizes []int         `default:"1000000,10000000" help:"The numbers of keys that the parts recovery and scale compare."`
	Watch time.Duration `default:"10s" help:"How long a cluster is watched in the parts cache, memory, delete, idle and scale. Stalls, moves and connections take half, and a round of shards a fifth."`

	Repeats     int      `default:"3" help:"How often each event happens in the parts stalls and moves."`
	Events      []string `default:"${events}" enum:"${events}" help:"What happens in the part stalls, of ${events}."`
	Neighbours  []string `default:"${neighbours}" enum:"${neighbours}" help:"What one client does in the part neighbours, of ${neighbours}."`
	ValueMiB    int      `name:"value-mib" default:"64" help:"The size of the request in the event value."`
	Overwrites  int      `default:"5000000" help:"How many values the part disk writes."`
	Connections int      `default:"10000" help:"How many the part connections opens."`

	Heavy heavyOptions `embed:""`

	Kills int `default:"20" help:"How many leaders are killed. A fifth as many more are killed with --size keys."`
	Hangs int `default:"10" help:"How many leaders are paused."`
	Stops int `default:"5" help:"How many leaders are stopped gracefully."`

	Dir      string   `default:".tools/bench" type:"path" help:"Where the data goes. It must be on a real disk, or syncs cost nothing."`
	NodeFlag []string `sep:"none" placeholder:"FLAG" help:"A flag for every node, as in --node-flag=--election-timeout=1s."`
}

// Validate is called by kong.
func (o options) Validate() error {
	if len(o.Sizes) == 0 || min(o.Rounds, o.Repeats, o.Size, slices.Min(o.Sizes), o.ValueMiB, o.Overwrites, o.Heavy.Elements, o.Connections) < 1 ||
		min(o.RunTime, o.Watch, o.Delay) <= 0 || min(o.Kills, o.Hangs, o.Stops) < 0 {
		return errors.New("counts and times must be positive, though --kills, --hangs or --stops may be 0")
	}
	known := slices.Concat(throughputWorkloads, lockWorkloads)
	for _, name := range o.Workloads {
		if !slices.ContainsFunc(known, func(w workload) bool { return w.goesBy(name) }) {
			return fmt.Errorf("--workloads: %q begins none of %q", name, known)
		}
	}
	return nil
}

// partNames is in the order of a whole run.
const partNames = "throughput,locks,costs,cache,delay,heavy,memory,delete,recovery,scale,disk,stalls,neighbours,connections,idle,failover,moves,shards"

var parts = map[string]func(*run, options){
	"throughput":  measureThroughput,
	"locks":       measureLocks,
	"costs":       measureCosts,
	"cache":       measureCache,
	"delay":       measureDelay,
	"heavy":       measureHeavy,
	"memory":      measureMemory,
	"delete":      measureDelete,
	"recovery":    measureGrowth,
	"scale":       measureGrowthOnce,
	"disk":        measureDisk,
	"stalls":      measureStalls,
	"neighbours":  measureNeighbours,
	"connections": measureConnections,
	"idle":        measureIdle,
	"failover":    measureFailover,
	"moves":       measureMoves,
	"shards":      measureShards,
}

func main() {
	if !measure(parseOptions(os.Args[1:])) {
		os.Exit(1)
	}
}

func parseOptions(args []string) (opts options) {
	cli := kong.Must(&opts, kong.Name("bench"), kong.Description("Measure a three-node cluster on this machine."),
		kong.Vars{"parts": partNames, "events": eventNames, "neighbours": neighbourNames})
	_, err := cli.Parse(args)
	cli.FatalIfErrorf(err)
	return opts
}

// measure reports whether every part ran without error. One that fails does not
// keep the others from running.
func measure(opts options) bool {
	fmt.Printf("%s/%s, %d cores shared by all servers and clients, %s, loopback\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	var headlines chart
	var failed []string
	for _, name := range opts.Parts {
		if !perform(opts.Dir, &headlines, func(r *run) { parts[name](r, opts) }) {
			failed = append(failed, name)
		}
	}
	if len(failed) > 0 {
		fmt.Fprintf(os.Stderr, "bench: these parts failed: %s\n", strings.Join(failed, ", "))
		return false
	}
	return opts.Chart == "" || perform(opts.Dir, &headlines, func(r *run) { r.must(headlines.write(opts.Chart)) })
}
