package fault

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// shownViolations is how many of each checker's a report spells out.
const shownViolations = 5

// Report is what a Round did and found.
type Report struct {
	Round   Round
	Elapsed time.Duration
	// CPUTime is what a simulated round has cost.
	CPUTime time.Duration
	// Injected counts the faults by name, and Checked what each workload checked.
	Injected, Checked map[string]int
	// DuringChanges counts the faults that were injected while the members were being changed.
	DuringChanges map[string]int
	// Moves and AbortedMoves count those of the workloads' slots. InMoves counts the faults that struck at each step of a move.
	Moves, AbortedMoves int
	InMoves             map[string]int
	// Findings has what a survey has measured.
	Findings []string
	// The outcomes of the clients' commands, but for those of the Go client and of go-redis.
	Answered, Refused, Unknown int
	// Resent counts the calls that go-redis sent more than once. Excused counts, by the kind
	// of their node's outage, those that were then applied more than once.
	Resent  int
	Excused map[string]int
	// Recoveries has, for each time that the faults stopped, how long it was until
	// every node served.
	Recoveries []time.Duration
	// WithoutMinority counts those in which some members were left down.
	WithoutMinority int
	// Lateness has, for each deadline, how long after it the key or the lease was
	// still seen.
	Lateness   []time.Duration
	Violations []Violation
	// Evidence is the folder that a failed round has left.
	Evidence string
}

// Faults returns how many were injected.
func (r *Report) Faults() int { return sum(r.Injected) }

func sum(counts map[string]int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

// Objectors returns the checkers that found violations.
func (r *Report) Objectors() (checkers []string) {
	for _, v := range r.Violations {
		checkers = append(checkers, v.Checker)
	}
	slices.Sort(checkers)
	return slices.Compact(checkers)
}

// String sums the round up on one line.
func (r *Report) String() string {
	verdict := "ok"
	if len(r.Violations) > 0 {
		verdict = "FAILED:" + strings.Join(r.Objectors(), ",")
	}
	shards := ""
	if r.Round.Shards > 0 {
		shards = fmt.Sprintf(" shards=%d moves=%d aborted=%d", r.Round.Shards, r.Moves, r.AbortedMoves)
	}
	return fmt.Sprintf("seed=%d nodes=%d%s minutes=%.2f faults=%d operations=%d refused=%d unknown=%d resent=%d excused=%d recovery=%s lateness=%s verdict=%s",
		r.Round.Seed, r.Round.Nodes, shards, r.Elapsed.Minutes(), r.Faults(), r.Answered, r.Refused, r.Unknown,
		r.Resent, sum(r.Excused), spread(r.Recoveries), spread(r.Lateness), verdict)
}

// spread shows the median, the 99th percentile and the worst.
func spread(all []time.Duration) string {
	if len(all) == 0 {
		return "none"
	}
	all = slices.Sorted(slices.Values(all))
	at := func(percent int) int64 { return all[(len(all)-1)*percent/100].Milliseconds() }
	return fmt.Sprintf("%d/%d/%dms", at(50), at(99), at(100))
}

// Details lists the faults, the checks and the violations.
func (r *Report) Details() string {
	var text strings.Builder
	fmt.Fprintf(&text, "injected: %v\nduring a change of members: %v\nchecked: %v\nexcused: %v\n", r.Injected, r.DuringChanges, r.Checked, r.Excused)
	fmt.Fprintf(&text, "recoveries: %d, of which %d with members left down\n", len(r.Recoveries), r.WithoutMinority)
	counts := map[string]int{}
	for _, v := range r.Violations {
		if counts[v.Checker]++; counts[v.Checker] <= shownViolations {
			fmt.Fprintf(&text, "%s: %s\n", v.Checker, v.Detail)
		}
	}
	if len(counts) > 0 {
		fmt.Fprintf(&text, "violations: %v\nThe history, any pictures, and the nodes' logs are in %s\n", counts, r.Evidence)
	}
	return text.String()
}

// Save writes the report among its evidence.
func (r *Report) Save() error {
	return os.WriteFile(filepath.Join(r.Evidence, "report.txt"), []byte(r.String()+"\n"+r.Details()), 0o644)
}
