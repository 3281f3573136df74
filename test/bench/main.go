// Bench measures a three-node cluster on this machine: its throughput beside one
// Redis that syncs every write, the cost of a large delete, and the pause at a
// failover. Run it with `make bench`, on a machine that is otherwise idle.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/alecthomas/kong"

	"github.com/latchkey-kv/latchkey/test/harness"
)

type options struct {
	Parts []string `default:"throughput,delete,failover" enum:"throughput,delete,failover" help:"What to measure."`

	Rounds  int           `default:"9" help:"Rounds of each throughput workload."`
	RunTime time.Duration `default:"1s" help:"About how long each run of redis-benchmark lasts."`
	Via     []string      `default:"leader,follower" enum:"leader,follower" help:"Which nodes redis-benchmark connects to."`
	Redis   string        `default:"redis-server" env:"REDIS_SERVER" help:"The Redis to compare with."`

	Members int           `default:"1000000" help:"Size of the sorted set that is deleted."`
	Watch   time.Duration `default:"10s" help:"How long delays and memory are watched after the delete."`

	Kills int `default:"100" help:"How many leaders are killed."`
	Stops int `default:"20" help:"How many leaders are stopped gracefully."`

	Dir      string   `default:".tools/bench" type:"path" help:"Where the data goes. It must be on a real disk, or syncs cost nothing."`
	NodeFlag []string `sep:"none" placeholder:"FLAG" help:"A flag for every node, as in --node-flag=--election-timeout=1s."`
}

// Validate is called by kong.
func (o options) Validate() error {
	if o.Rounds < 1 || o.Members < 1 || o.RunTime <= 0 || o.Watch <= 0 || o.Kills < 0 || o.Stops < 0 {
		return errors.New("counts and times must be positive, though --kills or --stops may be 0")
	}
	return nil
}

var parts = map[string]func(*run, options){
	"throughput": measureThroughput,
	"delete":     measureDelete,
	"failover":   measureFailover,
}

func main() {
	var opts options
	kong.Parse(&opts, kong.Name("bench"), kong.Description("Measure a three-node cluster on this machine."))
	fmt.Printf("%s/%s, %d cores shared by all servers and clients, %s, loopback\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	for _, name := range opts.Parts {
		if !perform(opts.Dir, func(r *run) { parts[name](r, opts) }) {
			os.Exit(1)
		}
	}
}

// startCluster starts three nodes as a user would have them. The harness's own
// request timeout is longer.
func startCluster(r *run, opts options) *harness.Cluster {
	cluster := harness.New(r, 3, opts.NodeFlag...)
	for _, node := range cluster.Nodes {
		node.Env = []string{"LATCHKEY_REQUEST_TIMEOUT=5s"}
	}
	cluster.Start()
	return cluster
}
