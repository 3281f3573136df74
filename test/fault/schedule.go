package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const (
	// recoveryLimit is how soon every node must serve once the faults have stopped.
	recoveryLimit = 5 * time.Second
	// longEpisode outlasts the 5 s for which go-redis waits for a reply. One in ten is so long.
	longEpisode = 5500 * time.Millisecond
)

// schedule injects faults in episodes: up to three that overlap, and then their end.
type schedule struct {
	*rig.Cluster
	round  *round
	random *rand.Rand
	menu   []fault

	operator operator
	// runs has the latest of each node.
	runs map[*harness.Node]*run
	// shaky has the nodes that may be starting, or stuck or exiting over their disk or their seat.
	shaky map[*harness.Node]bool
	// skew has the wall clocks that are off from the others'.
	skew map[*harness.Node]time.Duration
	// calm is set while every node has served since the last fault.
	calm bool
}

func newSchedule(r *round) *schedule {
	s := &schedule{
		Cluster: r.cluster, round: r, random: rand.New(rand.NewPCG(r.Seed, 2)), calm: true,
		shaky: map[*harness.Node]bool{}, skew: map[*harness.Node]time.Duration{}, runs: map[*harness.Node]*run{},
		operator: operator{
			random:       rand.New(rand.NewPCG(r.Seed, 3)),
			replacements: map[*harness.Node]*replacement{}, ordered: map[*harness.Node]bool{},
		},
	}
	for _, node := range s.Nodes {
		s.runs[node] = &run{}
	}
	for _, f := range faults {
		if isChosen(f.name, r.Faults) {
			s.menu = append(s.menu, slices.Repeat([]fault{f}, f.weight)...)
		}
	}
	return s
}

func (s *schedule) run(ctx context.Context) {
	for s.round.now() < s.round.Duration && ctx.Err() == nil && !s.round.trial.Failed() {
		if s.calm { // a replacement rests too, so that its steps fall among the faults
			sleep(ctx, between(s.random, 300*time.Millisecond, 900*time.Millisecond))
		}
		for range 1 + s.random.IntN(3) {
			s.inject(oneOf(s.random, s.menu...))
			s.wait(ctx, between(s.random, 0, 400*time.Millisecond))
		}
		length := between(s.random, 0, oneOf(s.random, 500*time.Millisecond, time.Second, 3*time.Second))
		if s.random.IntN(10) == 0 {
			length = longEpisode
		}
		s.wait(ctx, length)
		s.endFaults()
		if s.random.IntN(4) > 0 { // or else the next faults fall within the recovery
			s.awaitRecovery()
		}
	}
	s.awaitRecovery()
	if ctx.Err() == nil {
		s.finishReplacements()
		s.awaitRecovery()
	}
}

// wait lets the faults act for a while.
func (s *schedule) wait(ctx context.Context, d time.Duration) {
	const interval = 10 * time.Millisecond
	for end := time.Now().Add(d); time.Now().Before(end) && sleep(ctx, interval); {
		s.tend()
	}
}

// tend does what has come due while faults act.
func (s *schedule) tend() {
	s.collectExits()
	s.advanceReplacements()
}

// inject gives a fault randomness of its own, so that what it finds the cluster
// doing changes no later choice.
func (s *schedule) inject(f fault) {
	random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
	s.collectExits()
	began, isDuringChange := s.round.now(), len(s.operator.replacements) > 0
	if what := f.inject(injection{s, random}); what != "" {
		s.calm = false
		s.round.report.Injected[f.name]++
		if isDuringChange {
			s.round.report.DuringChanges[f.name]++
		}
		s.round.journal.note(began, "%s: %s", f.name, what)
	}
}

func (s *schedule) endFaults() {
	s.round.journal.note(s.round.now(), "the faults end")
	s.Heal()
	for _, node := range s.Nodes {
		s.SetDisk(node, disk.Healthy)
		s.Disk(node).SnapshotsOnly.Store(false)
		s.Disk(node).SyncDelay.Store(0)
		s.StepClock(-s.skew[node], node)
		if node.Launched() && !node.Up() {
			s.resume(node)
		}
	}
	clear(s.skew)
	s.launchAll()
}

// staying returns the nodes that are not being replaced.
func (s *schedule) staying() []*harness.Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), s.operator.isReplacing)
}

// awaitRecovery waits until every node that stays has taken a write and answered a read.
func (s *schedule) awaitRecovery() {
	if s.calm {
		return
	}
	began := time.Now()
	ctx, cancel := context.WithCancel(s.round.ctx)
	defer cancel()
	serves := map[*harness.Node]*atomic.Bool{}
	for _, node := range s.staying() {
		served := new(atomic.Bool)
		serves[node] = served
		s.round.working.Go(func() { served.Store(s.awaitService(ctx, node)) })
	}
	harness.Eventually(s.round.trial, "every node to serve after the faults", func() error {
		s.launchAll()
		s.advanceReplacements()
		if late := only(s.staying(), func(n *harness.Node) bool { return serves[n] != nil && !serves[n].Load() }); len(late) > 0 {
			return fmt.Errorf("%s did not", ids(late))
		}
		return nil
	})
	took := time.Since(began)
	s.round.journal.note(s.round.now(), "every node serves, after %v", took)
	s.round.report.Recoveries = append(s.round.report.Recoveries, took)
	if took > recoveryLimit {
		s.round.violated("recovery", "it was %v before every node served again", took)
	}
	s.calm = true
	for node := range serves {
		s.shaky[node] = s.operator.isReplacing(node)
	}
}

func (s *schedule) awaitService(ctx context.Context, node *harness.Node) (served bool) {
	c := s.round.connect(node, recoveryLimit)
	defer c.close()
	for c.do("SET", "recovered", node.ID).outcome != answered || c.do("GET", "recovered").outcome != answered {
		if !sleep(ctx, 10*time.Millisecond) {
			return false
		}
	}
	return true
}

// leader returns the node that says that it leads, in the highest term, or nil.
func (s *schedule) leader() (leader *harness.Node) {
	highest := 0
	for _, node := range s.Up() {
		info := harness.ParseInfo(s.ask(node, "INFO", "raft").Text)
		if term := number(info["raft_term"]); info["raft_role"] == "leader" && term > highest {
			leader, highest = node, term
		}
	}
	return leader
}

// ask sends a command that is no part of any workload, and waits only briefly.
func (s *schedule) ask(node *harness.Node, args ...string) result {
	c := s.round.connect(node, hasty)
	defer c.close()
	var res result
	res.Value, res.outcome = c.exchange(args)
	return res
}
