// Command fault runs clusters under injected faults, and checks Latchkey's
// promises. It exits 1 if one was broken.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/latchkey-kv/latchkey/test/fault"
	"github.com/latchkey-kv/latchkey/test/fault/processes"
)

// shortestRound leaves every workload time to get something done.
const shortestRound = 10 * time.Second

type flags struct {
	Duration time.Duration `default:"2m" help:"How long to inject faults for, in all."`
	Round    time.Duration `default:"1m" help:"How long each cluster lives."`
	fault.Flags
}

// Validate is called by kong once the flags are read.
func (f *flags) Validate() error {
	if f.Duration < shortestRound || f.Round < shortestRound {
		return fmt.Errorf("--duration and --round must be at least %v", shortestRound)
	}
	return f.Check(false)
}

func main() {
	var f flags
	parsed := kong.Parse(&f, kong.Name("fault"), kong.Description("Runs clusters under injected faults, and checks Latchkey's promises."),
		kong.Vars(fault.FlagVars(false, processes.DefaultPace, ".tools/fault")))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(f.Plant) > 0 {
		parsed.FatalIfErrorf(f.hunt(ctx, *f.Seed))
	} else {
		parsed.FatalIfErrorf(f.run(ctx, *f.Seed))
	}
}

func (f *flags) run(ctx context.Context, seed uint64) (failure error) {
	for left := f.Duration; left > 0 && ctx.Err() == nil && (failure == nil || f.KeepGoing); seed++ {
		round := f.NewRound(seed, max(min(left, f.Round), shortestRound))
		report, err := processes.Run(ctx, round)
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
	for _, plant := range f.Plants() {
		if ctx.Err() == nil {
			finding, err := processes.Hunt(ctx, plant, seed, f.Duration, f.Dir)
			missed = errors.Join(missed, err)
			if err == nil {
				fmt.Println(finding)
			}
		}
	}
	return missed
}
