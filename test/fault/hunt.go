package fault

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"
)

// Runner runs a round on one kind of cluster.
type Runner func(context.Context, Round) (*Report, error)

func plantNames(isSimulated bool) (names []string) {
	for _, plant := range Plants {
		if isSimulated || !plant.NeedsSimulation {
			names = append(names, plant.Name)
		}
	}
	return names
}

// Hunt runs rounds with the bug until each of its checkers has objected. Of round it uses
// the first seed, the duration, the pace and the folder. It says how long that took, or
// gives an error after a limit. Simulated rounds count their CPU time towards that.
func (p Plant) Hunt(ctx context.Context, run Runner, round Round, limit time.Duration) (finding string, _ error) {
	round.Nodes, round.Faults, round.Workloads, round.DefaultTimeout, round.Patches = 3, p.Faults, p.Workloads, p.DefaultTimeout, p.Patches
	round.Shards = p.Shards
	round.Duration = cmp.Or(p.Duration, round.Duration)
	silent, faults := slices.Clone(p.Checkers), 0
	var objectors []string
	for spent := time.Duration(0); spent < limit && ctx.Err() == nil; round.Seed++ {
		report, err := run(ctx, round)
		if err != nil {
			return "", err
		}
		if report.Faults() == 0 && slices.Contains(report.Objectors(), "harness") {
			return "", fmt.Errorf("%s could not be tried:\n%s", p.Name, report.Details())
		}
		objectors = append(objectors, report.Objectors()...)
		if err := os.RemoveAll(report.Evidence); err != nil {
			return "", err
		}
		spent += cmp.Or(report.CPUTime, max(report.Elapsed, time.Second))
		faults += report.Faults()
		silent = slices.DeleteFunc(silent, func(checker string) bool { return slices.Contains(report.Objectors(), checker) })
		if len(silent) == 0 {
			return fmt.Sprintf("%s: caught by %v within %d faults and %v, at seed %d", p.Name, p.Checkers, faults, spent.Round(time.Second), round.Seed), nil
		}
	}
	slices.Sort(objectors)
	return "", fmt.Errorf("%s: MISSED by %v in %d faults, in which %v objected", p.Name, silent, faults, slices.Compact(objectors))
}
