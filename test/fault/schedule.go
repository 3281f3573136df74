package fault

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	slots "github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const (
	// recoveryLimit is how soon every node must serve once the faults have stopped.
	recoveryLimit = 5 * time.Second
	// longEpisode outlasts the 5 s for which go-redis waits for a reply.
	longEpisode = 5500 * time.Millisecond
)

// tempo is how closely faults follow each other.
type tempo struct {
	// An episode has from one to mostFaults, up to longestGap apart.
	mostFaults int
	longestGap time.Duration
	// One in longEvery is a longEpisode.
	longEvery int
	// The cluster rests for one to three times shortestRest once it has recovered.
	shortestRest time.Duration
}

var (
	realTempo      = tempo{mostFaults: 3, longestGap: 400 * time.Millisecond, longEvery: 10, shortestRest: 300 * time.Millisecond}
	simulatedTempo = tempo{mostFaults: 7, longestGap: 200 * time.Millisecond, longEvery: 12, shortestRest: 150 * time.Millisecond}
)

// schedule injects faults in episodes: a few that overlap, and then their end.
type schedule struct {
	Cluster
	// simulation is the same cluster if it is one, and else nil.
	simulation Simulation
	// number is the cluster's place in the round.
	number int
	// tag begins the keys that the schedule writes, which never leave its cluster.
	tag    string
	round  *round
	random *rand.Rand
	tempo

	// members has the nodes that are in the cluster, or on their way in or out.
	members  []*Node
	operator operator
	// runs has the latest of each node.
	runs map[*Node]*run
	// shaky has the nodes that may be starting, or stuck or exiting over their disk or their membership.
	shaky map[*Node]bool
	// absent has the nodes that stay down when the faults end, and for how many more episodes.
	absent map[*Node]int
	// skew has the wall clocks that are off from the others'.
	skew    map[*Node]time.Duration
	crashes map[*Node]*crash
	copies  map[*Node]directoryCopy
	// lastVictim is the node that was last put first by victims, or nil.
	lastVictim *Node
	// soleVictim is set in the episodes in which victims always puts one node first.
	soleVictim *Node
	// atEnd is what to do when the episode's faults end.
	atEnd []func()
	// syncDelay is that of a healthy disk.
	syncDelay time.Duration
	// calm is set while every node that is not absent has served since the last fault.
	calm bool
}

func newSchedule(r *round, cluster Cluster, number int) *schedule {
	stream := uint64(number) << 8
	s := &schedule{
		Cluster: cluster, number: number, tag: tagOf(slots.Slot(number)), round: r, tempo: realTempo,
		random: rand.New(rand.NewPCG(r.Seed, stream+2)), members: slices.Clone(cluster.Nodes()[:r.Nodes]),
		runs: map[*Node]*run{}, shaky: map[*Node]bool{}, absent: map[*Node]int{}, skew: map[*Node]time.Duration{},
		crashes: map[*Node]*crash{}, copies: map[*Node]directoryCopy{},
		operator: operator{random: rand.New(rand.NewPCG(r.Seed, stream+3)), changes: map[*Node]*change{}, ordered: map[*Node]bool{}},
	}
	s.simulation, _ = cluster.(Simulation)
	if s.simulation != nil {
		s.tempo = simulatedTempo
		// With none, few faults could fall between a write and its sync.
		s.syncDelay = oneOf(s.random, 100*time.Microsecond, time.Millisecond, 4*time.Millisecond)
	}
	return s
}

// probeKey is what a node must write and read to count as serving.
func (s *schedule) probeKey() string { return s.tag + "recovered" }

// awaitFounding waits until the founders serve.
func (s *schedule) awaitFounding() {
	for _, node := range s.members {
		c := s.round.connect(node, patient)
		c.retry("EXISTS", s.probeKey())
		c.close()
	}
	clear(s.shaky)
	s.calm = true
}

func (s *schedule) run(ctx context.Context) {
	for s.round.now() < s.round.Duration && ctx.Err() == nil && !s.round.trial.Failed() {
		s.episode(ctx)
	}
	clear(s.absent)
	s.launchAll()
	s.awaitRecovery()
	if ctx.Err() == nil {
		s.finishChanges()
		s.awaitRecovery()
	}
}

func (s *schedule) episode(ctx context.Context) {
	if s.calm { // a change of members rests too, so that its steps fall among the faults
		sched.Sleep(ctx, between(s.random, s.shortestRest, 3*s.shortestRest))
	}
	s.soleVictim = oneOf(s.random, nil, oneOf(s.random, s.members...))
	for range 1 + s.random.IntN(s.mostFaults) {
		s.inject(oneOf(s.random, s.round.menu...))
		s.wait(ctx, between(s.random, 0, s.longestGap))
	}
	// A node that has had many faults often dies of them, and the others must then do without it.
	if s.soleVictim != nil && s.simulation != nil && isChosen(absenceFault.name, s.round.Faults) && s.random.IntN(2) == 0 {
		s.inject(absenceFault)
	}
	length := between(s.random, 0, oneOf(s.random, 500*time.Millisecond, time.Second, 3*time.Second))
	if s.random.IntN(s.longEvery) == 0 {
		length = longEpisode
	}
	s.wait(ctx, length)
	s.round.journal.note(s.round.now(), "the faults of %s end", ids(s.members))
	s.endFaults()
	// In one episode of four, the next faults fall within the recovery.
	if awaits := s.random.IntN(4) > 0; (awaits || len(s.absent) > 0) && !s.awaitRecovery() {
		s.wait(ctx, time.Second)
	}
	for node := range s.absent {
		s.absent[node]--
		if s.absent[node] == 0 {
			delete(s.absent, node)
		}
	}
}

// wait lets the faults act for a while.
func (s *schedule) wait(ctx context.Context, d time.Duration) {
	const interval = 10 * time.Millisecond
	for end := time.Now().Add(d); time.Now().Before(end) && sched.Sleep(ctx, min(interval, time.Until(end))); {
		s.tend()
	}
}

// tend does what has come due while faults act.
func (s *schedule) tend() {
	s.collectExits()
	s.advanceChanges()
}

// inject gives a fault randomness of its own, so that what it finds the cluster
// doing changes no later choice.
func (s *schedule) inject(f fault) {
	random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
	s.collectExits()
	began, isDuringChange := s.round.now(), len(s.operator.changes) > 0
	if what := f.inject(injection{s, random, f.name}); what != "" {
		s.calm = false
		s.record(f.name, began, what, isDuringChange)
	}
}

// count records a fault that has struck some time after its injection.
func (s *schedule) count(name string, at time.Duration, what string) {
	s.record(name, at, what, len(s.operator.changes) > 0)
}

func (s *schedule) record(name string, at time.Duration, what string, isDuringChange bool) {
	s.round.update(func(report *Report) {
		report.Injected[name]++
		if isDuringChange {
			report.DuringChanges[name]++
		}
	})
	s.round.journal.note(at, "%s: %s", name, what)
}

func (s *schedule) endFaults() {
	s.Heal()
	for _, node := range s.Nodes() {
		node.Disk().Fault.Store(int32(disk.Healthy))
		node.Disk().SnapshotsOnly.Store(false)
		node.Disk().SyncDelay.Store(int64(s.syncDelay))
		node.StepClock(-s.skew[node])
		if node.Launched() && !node.Up() {
			s.resume(node)
		}
	}
	for _, do := range s.atEnd {
		do()
	}
	s.atEnd = nil
	clear(s.skew)
	s.launchAll()
}

// expected returns the members that must serve: those that are neither being changed nor absent.
func (s *schedule) expected() []*Node {
	return only(s.members, func(node *Node) bool { return !s.operator.isChanging(node) && s.absent[node] == 0 })
}

// hasLiveMajority holds whether or not the nodes that are being changed have a vote.
func (s *schedule) hasLiveMajority() bool {
	return len(s.absent) == 0 || len(s.expected()) > len(s.members)/2
}

// awaitRecovery waits until every expected node has taken a write and answered a read. It
// gives up, and reports false, if those may not be a majority.
func (s *schedule) awaitRecovery() bool {
	s.disarmCrashes()
	if s.calm || !s.hasLiveMajority() {
		return s.hasLiveMajority()
	}
	began := time.Now()
	ctx, cancel := context.WithCancel(s.round.ctx)
	defer cancel()
	serves := map[*Node]*atomic.Bool{}
	for _, node := range s.expected() {
		served := new(atomic.Bool)
		serves[node] = served
		s.round.working.Go(func() { served.Store(s.awaitService(ctx, node)) })
	}
	var late []*Node
	sched.Poll(ctx, 10*time.Millisecond, harness.Patience, func() bool {
		s.launchAll()
		s.advanceChanges()
		late = only(s.expected(), func(n *Node) bool { return serves[n] != nil && !serves[n].Load() })
		return len(late) == 0 || !s.hasLiveMajority()
	})
	if !s.hasLiveMajority() {
		return false
	}
	if len(late) > 0 {
		s.round.violated("recovery", "%s did not serve in %v, with %d of the members %s down", ids(late), harness.Patience, len(s.absent), ids(s.members))
		s.round.trial.Fatalf("the round cannot go on without a majority")
	}
	s.noteRecovery(time.Since(began))
	for node := range serves {
		s.shaky[node] = s.operator.isChanging(node)
	}
	return true
}

func (s *schedule) noteRecovery(took time.Duration) {
	s.calm = true
	s.round.journal.note(s.round.now(), "%s serve, after %v", ids(s.expected()), took)
	s.round.update(func(report *Report) {
		report.Recoveries = append(report.Recoveries, took)
		if len(s.absent) > 0 {
			report.WithoutMinority++
		}
	})
	if took > recoveryLimit {
		s.round.violated("recovery", "it was %v before every node served again", took)
	}
}

func (s *schedule) awaitService(ctx context.Context, node *Node) (served bool) {
	c := s.round.connect(node, recoveryLimit)
	defer c.close()
	for c.do("SET", s.probeKey(), node.ID).outcome != answered || c.do("GET", s.probeKey()).outcome != answered {
		if !sched.Sleep(ctx, 10*time.Millisecond) {
			return false
		}
	}
	return true
}

// leader returns the node that says that it leads, in the highest term, or nil.
func (s *schedule) leader() (leader *Node) {
	highest := 0
	for _, node := range only(s.members, (*Node).Up) {
		info := harness.ParseInfo(s.ask(node, "INFO", "raft").Text)
		if term := number(info["raft_term"]); info["raft_role"] == "leader" && term > highest {
			leader, highest = node, term
		}
	}
	return leader
}

// ask sends a command that is no part of any workload, and waits only briefly.
func (s *schedule) ask(node *Node, args ...string) result {
	c := s.round.connect(node, hasty)
	defer c.close()
	var res result
	res.Value, res.outcome = c.exchange(args)
	return res
}
