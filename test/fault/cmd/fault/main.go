// Command fault runs clusters under injected faults, and checks Latchkey's
// promises. It exits 1 if one was broken.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/latchkey-kv/latchkey/test/fault"
)

// shortestRound leaves every workload time to get something done.
const shortestRound = 10 * time.Second

type flags struct {
	Duration       time.Duration `default:"2m" help:"How long to inject faults for, in all."`
	Round          time.Duration `default:"1m" help:"How long each cluster lives."`
	Seed           *uint64       `help:"The first round's seed. Each later round has the next. By default it is random."`
	Nodes          int           `help:"The size of the clusters. By default an odd seed has 3 nodes and an even one 5."`
	Pace           time.Duration `default:"${pace}" help:"The clients' unit of thinking time. Less is more load."`
	DefaultTimeout bool          `help:"Leave the nodes their default request timeout in every round, not just in half."`
	Faults         []string      `help:"Inject only these, of: ${faults}."`
	Workloads      []string      `help:"Run only these, of: ${workloads}."`
	Plant          []string      `help:"Build each of these bugs into the node in turn, and expect it to be caught within the duration: all, or some of ${plants}."`
	Dir            string        `default:".tools/fault" type:"path" help:"Where a round that fails leaves its evidence."`
	KeepGoing      bool          `help:"Go on after a round that fails."`
	Verbose        bool          `help:"Count each round's faults and checks by kind."`
}

// Validate is called by kong once the flags are read.
func (f *flags) Validate() error {
	switch {
	case f.Duration < shortestRound || f.Round < shortestRound:
		return fmt.Errorf("--duration and --round must be at least %v", shortestRound)
	case f.Pace < time.Millisecond || f.Pace > time.Second:
		return errors.New("--pace must be from 1ms to 1s")
	case !slices.Contains([]int{0, 3, 5, 7}, f.Nodes):
		return errors.New("--nodes must be 3, 5 or 7")
	}
	for _, name := range f.Plant {
		if name != "all" && !slices.Contains(plantNames(), name) {
			return fmt.Errorf("there is no bug %q to plant: the choices are %v", name, plantNames())
		}
	}
	return nil
}

func plantNames() (names []string) {
	for _, plant := range fault.Plants {
		names = append(names, plant.Name)
	}
	return names
}

func main() {
	var f flags
	parsed := kong.Parse(&f, kong.Name("fault"), kong.Description("Runs clusters under injected faults, and checks Latchkey's promises."), kong.Vars{
		"pace":      fault.DefaultPace.String(),
		"faults":    strings.Join(fault.Names(), ", "),
		"workloads": strings.Join(fault.WorkloadNames(), ", "),
		"plants":    strings.Join(plantNames(), ", "),
	})
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	seed := rand.Uint64N(1_000_000)
	if f.Seed != nil {
		seed = *f.Seed
	}
	if len(f.Plant) > 0 {
		parsed.FatalIfErrorf(f.hunt(ctx, seed))
	} else {
		parsed.FatalIfErrorf(f.run(ctx, seed))
	}
}

func (f *flags) run(ctx context.Context, seed uint64) (failure error) {
	for left := f.Duration; left > 0 && ctx.Err() == nil && (failure == nil || f.KeepGoing); seed++ {
		round := fault.Round{
			Seed: seed, Nodes: f.Nodes, Duration: max(min(left, f.Round), shortestRound), Pace: f.Pace,
			Faults: f.Faults, Workloads: f.Workloads, DefaultTimeout: f.DefaultTimeout, Dir: f.Dir,
		}
		if round.Nodes == 0 {
			round.Nodes = 5 - 2*int(seed%2)
		}
		report, err := round.Run(ctx)
		if err != nil {
			return err
		}
		left -= round.Duration
		fmt.Println(report)
		if len(report.Violations) > 0 {
			failure = fmt.Errorf("a round failed: repeat it with --seed %d --duration %v and the other flags", seed, round.Duration)
		}
		if f.Verbose || len(report.Violations) > 0 {
			fmt.Fprint(os.Stderr, report.Details())
		}
	}
	return failure
}

func (f *flags) hunt(ctx context.Context, seed uint64) (missed error) {
	for _, plant := range fault.Plants {
		if ctx.Err() == nil && (slices.Contains(f.Plant, plant.Name) || slices.Contains(f.Plant, "all")) {
			finding, err := plant.Hunt(ctx, seed, f.Duration, f.Dir)
			missed = errors.Join(missed, err)
			if err == nil {
				fmt.Println(finding)
			}
		}
	}
	return missed
}
