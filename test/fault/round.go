package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// DefaultPace is a Round.Pace that one core keeps up with.
const DefaultPace = 70 * time.Millisecond

// Round is one cluster's life under faults.
type Round struct {
	Seed     uint64
	Nodes    int
	Duration time.Duration
	// Pace is the unit of time for which clients think between two commands.
	Pace time.Duration
	// Faults and Workloads name the ones to use. None means all.
	Faults, Workloads []string
	// DefaultTimeout leaves the nodes their default request timeout. Otherwise half of
	// the seeds choose a shorter one.
	DefaultTimeout bool
	// Patches are built into the node.
	Patches []rig.Patch
	// Dir is where a round that fails leaves a folder of evidence.
	Dir string
}

// workload is some clients, and the check of what they saw.
type workload interface {
	// start is called before the first fault.
	start()
	// check is called once the clients have ended, and every node serves. It
	// returns how many things it checked: a workload that did nothing fails.
	check() int
}

var workloads = []struct {
	name string
	make func(*round) workload
}{
	{"registers", registers.workload},
	{"counters", counters.workload},
	{"hashes", hashes.workload},
	{"sorted-sets", sortedSets.workload},
	{"locks", locks.workload},
	{"leases", newLeases},
	{"recipe", newRecipe},
	{"deadlines", newDeadlines},
	{"transfers", newTransfers},
	{"queue", newQueue},
	{"stock-plain", newStockPlain},
	{"stock-sentinel", newStockSentinel},
	{"digests", newDigests},
	{"backups", newBackups},
}

// WorkloadNames returns what Round.Workloads can name.
func WorkloadNames() (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
}

// round is a Round that is under way.
type round struct {
	Round
	report  *Report
	trial   *trial
	cluster *rig.Cluster
	journal *journal
	began   time.Time
	outages outages
	backups *backups // nil unless that workload is chosen

	clients atomic.Int64
	seeds   *rand.Rand      // of the clients
	ctx     context.Context // ends when they are to stop
	working sync.WaitGroup
}

// Run runs the round. It ends early at the first violation, or with ctx.
func (config Round) Run(ctx context.Context) (*Report, error) {
	if err := errors.Join(allKnown("fault", config.Faults, Names()), allKnown("workload", config.Workloads, WorkloadNames())); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(config.Dir, 0o755); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(config.Dir, fmt.Sprintf("seed-%d-", config.Seed))
	if err != nil {
		return nil, err
	}
	r := &round{Round: config, trial: &trial{dir: dir}, seeds: rand.New(rand.NewPCG(config.Seed, 1))}
	r.report = &Report{
		Round: config, Injected: map[string]int{}, DuringChanges: map[string]int{}, Checked: map[string]int{}, Excused: map[string]int{},
	}
	if r.journal, err = newJournal(filepath.Join(dir, "history.txt")); err != nil {
		return nil, err
	}
	r.trial.run(func() { r.run(ctx) })
	if ctx.Err() != nil { // the signal from a terminal has stopped the nodes too
		return nil, errors.Join(errors.New("the round was interrupted, and has no verdict"), r.journal.close(), os.RemoveAll(dir))
	}
	outcomes := r.journal.outcomes
	r.report.Answered, r.report.Refused, r.report.Unknown = outcomes[answered], outcomes[refused], outcomes[unknown]
	r.report.Violations = r.trial.violations
	if err := r.journal.close(); err != nil || !r.trial.Failed() {
		return r.report, errors.Join(err, os.RemoveAll(dir))
	}
	r.report.Evidence = dir
	return r.report, os.WriteFile(filepath.Join(dir, "report.txt"), []byte(r.report.String()+"\n"+r.report.Details()), 0o644)
}

func allKnown(kind string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no %s %q: the choices are %v", kind, name, known)
		}
	}
	return nil
}

func isChosen(name string, chosen []string) bool {
	return len(chosen) == 0 || slices.Contains(chosen, name)
}

func (r *round) run(ctx context.Context) {
	// Snapshots come every few seconds, so that faults fall within them. More faults
	// outlast a shorter timeout, so that clients are refused and left in doubt.
	flags := []string{"--snapshot-bytes", oneOf(r.seeds, "100000", "1000000")}
	if timeout := oneOf(r.seeds, "700ms", "1500ms", "", ""); timeout != "" && !r.DefaultTimeout {
		flags = append(flags, "--request-timeout", timeout)
	}
	r.cluster = rig.New(r.trial, r.Nodes, rig.Options{Flags: flags, Disk: true, Patches: r.Patches})
	for _, node := range r.cluster.Nodes {
		node.HasDefaultTimeout = true
	}
	r.cluster.Start()
	chosen := map[string]workload{}
	for _, w := range workloads {
		if isChosen(w.name, r.Workloads) {
			chosen[w.name] = w.make(r) // which may build a program
		}
	}
	r.began = time.Now()
	r.journal.note(0, "seed %d, %d nodes with %v, at %s", r.Seed, r.Nodes, flags, r.began.Format("15:04:05.000"))

	var stopClients context.CancelFunc
	r.ctx, stopClients = context.WithCancel(context.Background())
	finishClients := func() {
		stopClients()
		r.working.Wait()
	}
	defer finishClients()
	for _, node := range r.cluster.Nodes {
		r.watchForStalls(node)
	}
	for _, name := range WorkloadNames() {
		if w := chosen[name]; w != nil {
			w.start()
		}
	}

	newSchedule(r).run(ctx)
	if ctx.Err() != nil {
		return
	}
	r.report.Elapsed = r.now()
	finishClients()
	cutShort := r.trial.Failed()
	for _, name := range WorkloadNames() {
		if w := chosen[name]; w != nil {
			if r.report.Checked[name] = w.check(); r.report.Checked[name] == 0 && !cutShort {
				r.violated(name, "the clients got nothing done, so nothing was checked")
			}
		}
	}
}

func (r *round) now() time.Duration { return time.Since(r.began) }

func (r *round) violated(checker, format string, args ...any) {
	v := Violation{checker, fmt.Sprintf(format, args...)}
	r.journal.note(r.now(), "VIOLATION of %s: %s", v.Checker, v.Detail)
	r.trial.add(v)
}

// spawn starts a client, with randomness of its own.
func (r *round) spawn(client func(*rand.Rand)) {
	random := rand.New(rand.NewPCG(r.seeds.Uint64(), 0))
	r.working.Go(func() { client(random) })
}

// repeat starts a client of a node that thinks for some paces, and acts, until the end.
func (r *round) repeat(node *harness.Node, patience time.Duration, paces int, act func(*conn, *rand.Rand)) {
	c := r.connect(node, patience)
	r.spawn(func(random *rand.Rand) {
		defer c.close()
		for r.think(random, paces) {
			act(c, random)
		}
	})
}

// think waits for some paces on average, and reports whether the client goes on.
func (r *round) think(random *rand.Rand, paces int) bool {
	return sleep(r.ctx, between(random, 0, 2*time.Duration(paces)*r.Pace))
}

// inspector returns a client for the start and the end, when there are no faults.
func (r *round) inspector() *conn {
	c := r.connect(oneOf(r.seeds, r.cluster.Nodes...), patient)
	r.trial.Cleanup(c.close)
	return c
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(random.Int64N(int64(high-low)+1))
}
