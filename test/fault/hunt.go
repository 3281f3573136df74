package fault

import (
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
// gives an error after a limit. The first round does not count, as it includes the build.
func (p Plant) Hunt(ctx context.Context, run Runner, round Round, limit time.Duration) (finding string, _ error) {
	round.Nodes, round.Faults, round.Workloads, round.DefaultTimeout, round.Patches = 3, p.Faults, p.Workloads, p.DefaultTimeout, p.Patches
	silent, faults := slices.Clone(p.Checkers), 0
	var began time.Time
	for rounds := 1; (rounds == 1 || time.Since(began) < limit) && ctx.Err() == nil; rounds++ {
		report, err := run(ctx, round)
		if err != nil {
			return "", err
		}
		if rounds == 1 {
			began = time.Now()
		}
		if report.Faults() == 0 && slices.Contains(report.Objectors(), "harness") {
			return "", fmt.Errorf("%s could not be tried:\n%s", p.Name, report.Details())
		}
		if err := os.RemoveAll(report.Evidence); err != nil {
			return "", err
		}
		faults += report.Faults()
		silent = slices.DeleteFunc(silent, func(checker string) bool { return slices.Contains(report.Objectors(), checker) })
		if len(silent) == 0 {
			return fmt.Sprintf("%s: caught by %v within %d faults, in round %d", p.Name, p.Checkers, faults, rounds), nil
		}
		round.Seed++
	}
	return "", fmt.Errorf("%s: MISSED by %v in %d faults", p.Name, silent, faults)
}
