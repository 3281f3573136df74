// Bench measures a three-node cluster on this machine: its throughput, locks and
// memory beside one Redis that syncs every write and three nodes of etcd, the cost
// of a large delete, and the pause at a failover. Run it with `make bench`, on a
// machine that is otherwise idle.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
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

	Size  int           `default:"1000000" help:"Keys or members in the parts memory and delete."`
	Watch time.Duration `default:"10s" help:"How long a cluster is watched after a load or a delete."`

	Kills int `default:"100" help:"How many leaders are killed."`
	Stops int `default:"20" help:"How many leaders are stopped gracefully."`

	Dir      string   `default:".tools/bench" type:"path" help:"Where the data goes. It must be on a real disk, or syncs cost nothing."`
	NodeFlag []string `sep:"none" placeholder:"FLAG" help:"A flag for every node, as in --node-flag=--election-timeout=1s."`
}

// Validate is called by kong.
func (o options) Validate() error {
	if min(o.Rounds, o.Size) < 1 || min(o.RunTime, o.Watch, o.Delay) <= 0 || min(o.Kills, o.Stops) < 0 {
		return errors.New("counts and times must be positive, though --kills or --stops may be 0")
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
const partNames = "throughput,locks,delay,memory,delete,failover"

var parts = map[string]func(*run, options){
	"throughput": measureThroughput,
	"locks":      measureLocks,
	"delay":      measureDelay,
	"memory":     measureMemory,
	"delete":     measureDelete,
	"failover":   measureFailover,
}

func main() {
	var opts options
	cli := kong.Parse(&opts, kong.Name("bench"), kong.Description("Measure a three-node cluster on this machine."),
		kong.Vars{"parts": partNames})
	fmt.Printf("%s/%s, %d cores shared by all servers and clients, %s, loopback\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	var headlines chart
	for _, name := range opts.Parts {
		if !perform(opts.Dir, &headlines, func(r *run) { parts[name](r, opts) }) {
			os.Exit(1)
		}
	}
	if opts.Chart != "" {
		cli.FatalIfErrorf(headlines.write(opts.Chart))
	}
}
