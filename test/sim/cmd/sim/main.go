// Command sim runs clusters under injected faults in virtual time, and checks Latchkey's
// promises. Its last line counts the faults and the violations, and it exits 1 if there was one.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"github.com/latchkey-kv/latchkey/test/fault"
	"github.com/latchkey-kv/latchkey/test/sim"
)

// shortestRound leaves every workload time to get something done.
const shortestRound = 20 * time.Second

const mostShards = 100

type flags struct {
	Duration time.Duration `default:"1m" help:"How long to go on starting rounds, in real time. With --plant, how much CPU time each bug may take."`
	Round    time.Duration `default:"1m" help:"How long each cluster lives, in virtual time."`
	Workers  int           `help:"How many rounds run at a time. By default there is one for each core."`
	Repeat   bool          `help:"Give every round the same seed, to see a failure again."`
	Shards   int           `help:"Give each round so many clusters as shards, among which the clients' slots move."`
	Survey   bool          `help:"With --shards, run no workload: measure how fast the map spreads, and what an idle node sends."`
	fault.Flags
}

// Validate is called by kong once the flags are read.
func (f *flags) Validate() error {
	switch {
	case f.Duration <= 0:
		return errors.New("--duration must be positive")
	case f.Round < shortestRound || f.Round > time.Hour:
		return fmt.Errorf("--round must be from %v to 1h", shortestRound)
	case f.Workers < 0:
		return errors.New("--workers must not be negative")
	case f.Shards < 0 || f.Shards == 1 || f.Shards > mostShards || (f.Survey && f.Shards == 0):
		return fmt.Errorf("--shards must be from 2 to %d", mostShards)
	case f.Workers == 0:
		f.Workers = runtime.GOMAXPROCS(0)
	}
	f.Flags.Shards = f.Shards
	return f.Check(true)
}

func main() {
	sim.WorkIfAsked()
	var f flags
	parsed := kong.Parse(&f, kong.Name("sim"), kong.Description("Runs clusters under injected faults in virtual time, and checks Latchkey's promises."),
		kong.Vars(fault.FlagVars(true, sim.DefaultPace, ".tools/sim")))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(f.Plant) > 0 {
		parsed.FatalIfErrorf(f.hunt(ctx))
		return
	}
	if f.Survey {
		parsed.FatalIfErrorf(f.survey(ctx))
		return
	}
	sum, err := f.run(ctx)
	if err != nil {
		parsed.Errorf("%v", err)
	}
	fmt.Print(sum.describe(f.Verbose))
	if err != nil || sum.violations > 0 {
		os.Exit(1)
	}
}

// run starts rounds until the time is up or one has failed, and lets those under way finish.
func (f *flags) run(ctx context.Context) (sum *totals, failure error) {
	type outcome struct {
		report *fault.Report
		err    error
	}
	outcomes := make(chan outcome)
	sum = newTotals()
	seed, running := *f.Seed, 0
	start := func() {
		round := f.NewRound(seed, f.Round)
		go func() {
			report, err := sim.Run(ctx, round)
			outcomes <- outcome{report, err}
		}()
		running++
		if !f.Repeat {
			seed++
		}
	}
	for range f.Workers {
		start()
	}
	for running > 0 {
		o := <-outcomes
		running--
		if o.err == nil {
			sum.add(o.report)
			show(o.report)
		} else if ctx.Err() == nil {
			failure = errors.Join(failure, o.err)
		}
		if time.Since(sum.began) < f.Duration && ctx.Err() == nil && failure == nil && (sum.violations == 0 || f.KeepGoing) {
			start()
		}
	}
	return sum, failure
}

func show(report *fault.Report) {
	fmt.Println(report)
	if len(report.Violations) > 0 {
		fmt.Print(report.Details())
		fmt.Printf("To run that seed again: make sim ARGS='%s'\n", toRepeat(report.Round))
	}
}

func (f *flags) survey(ctx context.Context) error {
	round := f.NewRound(*f.Seed, f.Round)
	round.IsSurvey, round.Nodes = true, cmp.Or(f.Nodes, 3)
	report, err := sim.Run(ctx, round)
	if err != nil {
		return err
	}
	fmt.Printf("seed %d, %d shards of %d nodes\n%s\n", round.Seed, round.Shards, round.Nodes, strings.Join(report.Findings, "\n"))
	if len(report.Violations) > 0 {
		return errors.New(report.Details())
	}
	return nil
}

// hunt looks for as many plants at a time as there are workers.
func (f *flags) hunt(ctx context.Context) error {
	var hunts errgroup.Group
	hunts.SetLimit(f.Workers)
	for _, plant := range f.Plants() {
		hunts.Go(func() error {
			finding, err := plant.Hunt(ctx, sim.Run, f.NewRound(*f.Seed, f.Round), f.Duration)
			if err != nil {
				fmt.Println(err)
				return errors.New("not every plant was caught")
			}
			fmt.Println(finding)
			return nil
		})
	}
	return hunts.Wait()
}
