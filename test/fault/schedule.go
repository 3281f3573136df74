package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/harness"
)

// recoveryLimit is how soon every node must serve once the faults have stopped.
const recoveryLimit = 5 * time.Second

// schedule injects faults in episodes: up to three that overlap, and then their end.
type schedule struct {
	*rig.Cluster
	round  *round
	random *rand.Rand
	menu   []fault

	// shaky has the nodes that may be starting, or stuck or exiting over their disk.
	shaky map[*harness.Node]bool
	// skew has the wall clocks that are off from the others'.
	skew map[*harness.Node]time.Duration
	// calm is set while every node has served since the last fault.
	calm bool
}

func newSchedule(r *round) *schedule {
	s := &schedule{
		Cluster: r.cluster, round: r, random: rand.New(rand.NewPCG(r.Seed, 2)), calm: true,
		shaky: map[*harness.Node]bool{}, skew: map[*harness.Node]time.Duration{},
	}
	for _, f := range faults {
		if isChosen(f.name, r.Faults) {
			s.menu = append(s.menu, slices.Repeat([]fault{f}, f.weight)...)
		}
	}
	return s
}

func (s *schedule) run(ctx context.Context) {
	pause := func(low, high time.Duration) { sleep(ctx, between(s.random, low, high)) }
	for s.round.now() < s.round.Duration && ctx.Err() == nil && !s.round.trial.Failed() {
		if s.calm {
			pause(300*time.Millisecond, 900*time.Millisecond)
		}
		for range 1 + s.random.IntN(3) {
			s.inject(oneOf(s.random, s.menu...))
			pause(0, 400*time.Millisecond)
		}
		pause(0, oneOf(s.random, 500*time.Millisecond, time.Second, 3*time.Second))
		s.endFaults()
		if s.random.IntN(4) > 0 { // or else the next faults fall within the recovery
			s.awaitRecovery()
		}
	}
	s.awaitRecovery()
}

// inject gives a fault randomness of its own, so that what it finds the cluster
// doing changes no later choice.
func (s *schedule) inject(f fault) {
	random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
	s.collectExits()
	began := s.round.now()
	if what := f.inject(injection{s, random}); what != "" {
		s.calm = false
		s.round.report.Injected[f.name]++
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
			node.Resume()
		}
	}
	clear(s.skew)
	s.launchAll()
}

func (s *schedule) launchAll() {
	s.collectExits()
	for _, node := range s.Nodes {
		s.launch(node)
	}
}

func (s *schedule) launch(node *harness.Node) {
	if !node.Launched() {
		s.shaky[node] = true
		node.Launch()
	}
}

func (s *schedule) collectExits() {
	for _, node := range s.Nodes {
		if node.Exited() {
			s.collect(node)
		}
	}
}

// collect waits for a node's end. Its one good reason to have exited is an error
// that its disk was made to give.
func (s *schedule) collect(node *harness.Node) {
	const killed = -1
	status := node.Wait()
	if status == killed {
		return
	}
	log := strings.TrimSpace(node.Log())
	_, reason, _ := strings.Cut(log[max(0, strings.LastIndex(log, "stopping: ")):], "stopping: ")
	reason, _, _ = strings.Cut(reason, "\n")
	if status != 1 || (!strings.Contains(reason, syscall.EIO.Error()) && !strings.Contains(reason, syscall.ENOSPC.Error())) {
		s.round.violated("exits", "%s exited with status %d. Its log ends: %s", node.ID, status, log[max(0, len(log)-600):])
		s.round.trial.Fatalf("the round cannot go on without %s", node.ID)
	}
	s.round.journal.note(s.round.now(), "%s has exited: %s", node.ID, reason)
}

// awaitRecovery waits until every node has taken a write and answered a read.
func (s *schedule) awaitRecovery() {
	if s.calm {
		return
	}
	began := time.Now()
	var waiting atomic.Int32
	for _, node := range s.Nodes {
		waiting.Add(1)
		s.round.working.Go(func() {
			defer waiting.Add(-1)
			c := s.round.connect(node, recoveryLimit)
			defer c.close()
			for c.do("SET", "recovered", node.ID).outcome != answered || c.do("GET", "recovered").outcome != answered {
				if !sleep(s.round.ctx, 10*time.Millisecond) {
					return
				}
			}
		})
	}
	harness.Eventually(s.round.trial, "every node to serve after the faults", func() error {
		s.launchAll()
		if count := waiting.Load(); count > 0 {
			return fmt.Errorf("%d do not", count)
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
	clear(s.shaky)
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
