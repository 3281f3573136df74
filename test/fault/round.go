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

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/test/fault/rig"
)

// Round is one cluster's life under faults.
type Round struct {
	Seed uint64
	// Nodes is how many found the cluster.
	Nodes int
	// Shards is how many such clusters share the slots, or 0 for one cluster that is no shard.
	Shards int
	// IsSurvey has the round measure how the shards' map spreads, in place of its workloads and faults.
	IsSurvey bool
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
	// Folder is that folder, if the caller has made it by NewFolder.
	Folder string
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
	// tag is in all its keys' and locks' names, if it is set. On shards, those are the slots that move.
	tag string
}{
	{"registers", registers.workload, "{registers}"},
	{"counters", counters.workload, "{counters}"},
	{"hashes", hashes.workload, "{hashes}"},
	{"sorted-sets", sortedSets.workload, "{sorted-sets}"},
	{"locks", locks.workload, "{locks}"},
	{"leases", newLeases, leasesTag},
	{"recipe", newRecipe, recipeLock},
	{"deadlines", newDeadlines, deadlinesTag},
	{"fields", newFieldDeadlines, fieldsTag},
	{"transfers", newTransfers, transfersTag},
	{"queue", newQueue, jobs},
	{"attached", newAttached, feedsTag},
	{"feeds", newFeeds, feedsTag},
	{"cache", newCache, ""},
	{"stock-plain", newStockPlain, ""},
	{"stock-sentinel", newStockSentinel, ""},
	{"digests", newDigests, ""},
	{"backups", newBackups, ""},
}

// unshardedWorkloads have clients that do not follow MOVED.
var unshardedWorkloads = []string{"stock-plain", "stock-sentinel", "backups", "leases"}

func workloadNames() (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
}

// round is a Round that is under way.
type round struct {
	Round
	// report is changed through update while several schedules may run.
	report    *Report
	reporting sync.Mutex
	trial     *trial
	// schedules has one for each cluster, and deployment is nil unless those are shards.
	schedules  []*schedule
	deployment *deployment
	// cluster is the first, where all clients begin.
	cluster Cluster
	// simulation is the same cluster if it is one, and else nil.
	simulation Simulation
	// nodes has every machine of that cluster, member or not. Each has clients.
	nodes []*Node
	// voters has those that inspectors may use: the founders, and at the end the members.
	voters []*Node
	// menu has each kind of fault as often as its weight, and resizes is whether any of them changes the number of members.
	menu    []fault
	resizes bool
	// hasFastClocks is set once a node's monotonic clock has run faster than the clients'.
	hasFastClocks atomic.Bool

	journal *journal
	began   time.Time
	outages outages
	backups *backups // nil unless that workload is chosen

	clients atomic.Int64
	seeds   *rand.Rand      // of the clients
	ctx     context.Context // ends when they are to stop
	working sync.WaitGroup
}

// Run runs the round on a cluster that it has built. It ends early at the first violation, or with ctx.
func (config Round) Run(ctx context.Context, build func(Setup) Cluster) (*Report, error) {
	return config.conduct(ctx, false, build)
}

// Simulate is Run in virtual time, with the faults of a Simulation too.
func (config Round) Simulate(ctx context.Context, build func(Setup) Simulation) (*Report, error) {
	return config.conduct(ctx, true, func(setup Setup) Cluster { return build(setup) })
}

// NewFolder makes a folder for the round's evidence.
func (config Round) NewFolder() (string, error) {
	if err := os.MkdirAll(config.Dir, 0o755); err != nil {
		return "", err
	}
	return os.MkdirTemp(config.Dir, fmt.Sprintf("seed-%d-", config.Seed))
}

func (config Round) checkNames(isSimulated bool) error {
	names := workloadNames()
	if config.Shards > 0 {
		names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(unshardedWorkloads, name) })
	}
	return errors.Join(allKnown("fault", config.Faults, faultNames(isSimulated, config.Shards > 0)), allKnown("workload", config.Workloads, names))
}

func (config Round) conduct(ctx context.Context, isSimulated bool, build func(Setup) Cluster) (*Report, error) {
	err := config.checkNames(isSimulated)
	if err == nil && config.Folder == "" {
		config.Folder, err = config.NewFolder()
	}
	if err != nil {
		return nil, err
	}
	dir := config.Folder
	r := &round{Round: config, trial: &trial{dir: dir}, seeds: rand.New(rand.NewPCG(config.Seed, 1))}
	r.chooseFaults(isSimulated)
	r.report = &Report{
		Round: config, Injected: map[string]int{}, DuringChanges: map[string]int{}, InMoves: map[string]int{},
		Checked: map[string]int{}, Excused: map[string]int{},
	}
	if r.journal, err = newJournal(filepath.Join(dir, "history.txt")); err != nil {
		return nil, err
	}
	r.trial.run(func() { r.run(ctx, build) })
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
	return r.report, r.report.Save()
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

// setup returns what the seed asks of the cluster.
func (r *round) setup() Setup {
	// Snapshots come every few seconds, so that faults fall within them.
	setup := Setup{Round: r.Round, T: r.trial, Violated: r.violated, SnapshotBytes: oneOf[int64](r.seeds, 100_000, 1_000_000)}
	// More faults outlast a shorter timeout, so that clients are refused and left in doubt.
	if timeout := oneOf(r.seeds, 700*time.Millisecond, 1500*time.Millisecond, 0, 0); !r.DefaultTimeout {
		setup.RequestTimeout = timeout
	}
	if r.resizes {
		setup.Spares = 1
	}
	if r.Shards > 0 {
		r.deployment = newDeployment(r)
		setup.ShardChanged = r.deployment.ownership.note
	}
	return setup
}

func (r *round) run(ctx context.Context, build func(Setup) Cluster) {
	setup := r.setup()
	r.cluster = build(setup)
	r.simulation, _ = r.cluster.(Simulation)
	r.nodes = r.cluster.Nodes()
	r.voters = r.nodes[:r.Nodes]
	r.began = time.Now()
	r.journal.note(0, "seed %d, %d nodes, snapshots of %d bytes, a request timeout of %v (0 is the default), at %s",
		r.Seed, r.Nodes, setup.SnapshotBytes, setup.RequestTimeout, r.began.Format("15:04:05.000"))
	r.found()

	var stopClients context.CancelFunc
	r.ctx, stopClients = context.WithCancel(context.WithoutCancel(ctx))
	finishClients := func() {
		stopClients()
		r.working.Wait()
	}
	defer finishClients()
	if r.IsSurvey {
		r.deployment.survey()
		r.report.Elapsed = r.now()
		return
	}
	if r.simulation == nil { // nothing stalls in virtual time
		for _, node := range r.nodes {
			r.watchForStalls(node)
		}
	}
	chosen := map[string]workload{}
	for _, w := range workloads {
		if r.runs(w.name) {
			chosen[w.name] = w.make(r)
			chosen[w.name].start()
		}
	}

	if r.deployment == nil {
		r.schedules[0].run(ctx)
	} else {
		chosen[movesChecker] = r.deployment
		r.deployment.start()
		r.deployment.runSchedules(ctx)
	}
	if ctx.Err() != nil {
		return
	}
	r.report.Elapsed, r.voters = r.now(), r.schedules[0].members
	finishClients()
	r.check(chosen)
}

// found starts every cluster. The wall clocks of different shards are up to two hours apart.
func (r *round) found() {
	r.schedules = []*schedule{newSchedule(r, r.cluster, 0)}
	for n := 1; n < r.Shards; n++ {
		r.schedules = append(r.schedules, newSchedule(r, r.simulation.AddCluster(), n))
		offset := between(r.seeds, -time.Hour, time.Hour)
		for _, machine := range r.schedules[n].Nodes() {
			machine.StepClock(offset)
		}
	}
	for _, s := range r.schedules {
		s.endFaults()
	}
	for _, s := range r.schedules {
		s.awaitFounding()
	}
}

// machines returns those of every cluster.
func (r *round) machines() (all []*Node) {
	for _, s := range r.schedules {
		all = append(all, s.Nodes()...)
	}
	return all
}

func (r *round) update(change func(*Report)) {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	change(r.report)
}

func (r *round) check(chosen map[string]workload) {
	cutShort := r.trial.Failed()
	for _, name := range append(workloadNames(), movesChecker) {
		if w := chosen[name]; w != nil {
			r.report.Checked[name] = w.check()
			if r.report.Checked[name] == 0 && !cutShort {
				r.violated(name, "the clients got nothing done, so nothing was checked")
			}
		}
	}
}

func (r *round) addrs() (addrs []string) {
	for _, node := range r.nodes {
		addrs = append(addrs, node.Addr)
	}
	return addrs
}

// atLeast returns how long a TTL is promised to last by the clients' clock. Ask when its end is near.
func (r *round) atLeast(ttl time.Duration) time.Duration {
	if r.hasFastClocks.Load() {
		return ttl - time.Duration(greatestDrift*float64(ttl))
	}
	return ttl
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
func (r *round) repeat(node *Node, timeout time.Duration, paces int, act func(*conn, *rand.Rand)) {
	c := r.client(node, timeout)
	r.spawn(func(random *rand.Rand) {
		defer c.close()
		for r.think(random, paces) {
			act(c, random)
		}
	})
}

// think waits for some paces on average, and reports whether the client goes on.
func (r *round) think(random *rand.Rand, paces int) bool {
	return sched.Sleep(r.ctx, between(random, 0, 2*time.Duration(paces)*r.Pace))
}

// inspector returns a client for the start and the end, when there are no faults.
func (r *round) inspector() *conn {
	c := r.client(oneOf(r.seeds, r.voters...), patient)
	c.keepsPlace = false // in another shard, that place may be a spare's
	r.trial.Cleanup(c.close)
	return c
}

// inspectors returns a connection to each cluster, for the start and the end.
func (r *round) inspectors() (each []*conn) {
	for _, s := range r.schedules {
		c := r.connect(oneOf(r.seeds, s.members...), patient)
		r.trial.Cleanup(c.close)
		each = append(each, c)
	}
	return each
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, low, high time.Duration) time.Duration {
	return low + time.Duration(random.Int64N(int64(high-low)+1))
}
