package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault"
	"github.com/latchkey-kv/latchkey/test/sim"
)

// totals sums up the rounds of a run.
type totals struct {
	began                                  time.Time
	rounds, faults, operations, violations int
	recoveries, withoutMinority            int
	virtualTime, cpuTime                   time.Duration
	moves, abortedMoves                    int
	injected, checked, inMoves             map[string]int
}

func newTotals() *totals {
	return &totals{began: time.Now(), injected: map[string]int{}, checked: map[string]int{}, inMoves: map[string]int{}}
}

func (t *totals) add(r *fault.Report) {
	t.rounds++
	t.faults += r.Faults()
	t.operations += r.Answered
	t.violations += len(r.Violations)
	t.recoveries += len(r.Recoveries)
	t.withoutMinority += r.WithoutMinority
	t.virtualTime += r.Elapsed
	t.cpuTime += r.CPUTime
	for name, count := range r.Injected {
		t.injected[name] += count
	}
	t.moves += r.Moves
	t.abortedMoves += r.AbortedMoves
	for step, count := range r.InMoves {
		t.inMoves[step] += count
	}
	for name, count := range r.Checked {
		t.checked[name] += count
	}
}

// describe ends with the line that scripts read.
func (t *totals) describe(byKind bool) string {
	var text strings.Builder
	if byKind {
		fmt.Fprintf(&text, "injected: %v\nchecked: %v\n", t.injected, t.checked)
	}
	for _, step := range slices.Sorted(maps.Keys(t.inMoves)) {
		fmt.Fprintf(&text, "%d faults struck a shard %s\n", t.inMoves[step], step)
	}
	if t.moves > 0 {
		fmt.Fprintf(&text, "%d moves of the clients' slots were completed, and %d aborted\n", t.moves, t.abortedMoves)
	}
	took, faults := time.Since(t.began), max(t.faults, 1)
	fmt.Fprintf(&text, "%d rounds, %v of virtual time in %v, %d recoveries, of which %d with members left down\n",
		t.rounds, t.virtualTime.Round(time.Second), took.Round(time.Second), t.recoveries, t.withoutMinority)
	fmt.Fprintf(&text, "%.0f faults an hour, each with %d answered operations and %v of CPU time\n",
		float64(t.faults)/took.Hours(), t.operations/faults, (t.cpuTime / time.Duration(faults)).Round(100*time.Microsecond))
	fmt.Fprintf(&text, "%d faults, %d violations\n", t.faults, t.violations)
	return text.String()
}

// toRepeat returns the flags that run a round again.
func toRepeat(round fault.Round) string {
	args := fmt.Sprintf("--seed %d --repeat --round %v --nodes %d", round.Seed, round.Duration, round.Nodes)
	if round.Shards > 0 {
		args += fmt.Sprint(" --shards ", round.Shards)
	}
	if round.Pace != sim.DefaultPace {
		args += " --pace " + round.Pace.String()
	}
	if round.DefaultTimeout {
		args += " --default-timeout"
	}
	if len(round.Faults) > 0 {
		args += " --faults " + strings.Join(round.Faults, ",")
	}
	if len(round.Workloads) > 0 {
		args += " --workloads " + strings.Join(round.Workloads, ",")
	}
	return args
}
