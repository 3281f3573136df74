package fault

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
)

// greatestDrift is how far apart docs/guarantees.md lets monotonic clocks run.
const greatestDrift = 0.001

var absenceFault = fault{"absence", 1, injection.absence}

// simulatedFaults are those that only a Simulation has.
var simulatedFaults = []fault{
	{"crash", 6, injection.crash},
	{"slow-command", 4, injection.slowCommand},
	{"drift", 1, injection.drift},
	{"clients-blocked", 2, injection.blockClients},
	{"clients-reset", 1, injection.resetClients},
	{"old-copy", 2, injection.oldCopy},
	absenceFault,
	{"loss", 3, injection.loss},
	{"grow", 1, injection.grow},
	{"shrink", 1, injection.shrink},
	{"move", 3, injection.move},
}

// crash is one that has been armed. It is counted as a fault when its node's exit is collected.
type crash struct {
	name      string
	cutsPower bool
	seed      uint64
	// when is set as it strikes, and at before that.
	when atomic.Pointer[string]
	at   time.Duration
}

func (c *crash) strike(at time.Duration, when string) {
	c.at = at
	c.when.Store(&when)
}

// crash arms one. The log is written far more often than the other files, so it mostly
// picks one kind of file, and gives the node a reason to write to that.
func (i injection) crash() string {
	nodes := i.victims()
	node := nodes[0]
	if i.crashes[node] != nil {
		return ""
	}
	c := &crash{name: i.name, cutsPower: i.random.IntN(2) == 0, seed: i.random.Uint64()}
	trap := disk.Trap{
		Files: oneOf(i.random, disk.AnyFile, disk.Log, disk.Snapshots, disk.Stable, disk.Stable, disk.Generations),
		Skip:  i.random.IntN(oneOf(i.random, 4, 4, 16)), After: i.random.IntN(2) == 0,
		Fire: func(op disk.Op) { c.strike(i.round.now(), fmt.Sprint(op)) },
	}
	if trap.Files == disk.Stable || trap.Files == disk.Generations { // they get only a few writes at a time
		trap.Skip %= 4
	}
	i.crashes[node], i.shaky[node], i.calm = c, true, false
	i.simulation.ArmCrash(node, trap, c.cutsPower)
	switch trap.Files {
	case disk.Snapshots, disk.Log:
		i.ask(node, "RAFT.SNAPSHOT")
	case disk.Stable:
		i.ask(nodes[1], "RAFT.TRANSFER", oneOf(i.random, nodes...).ID)
	case disk.Generations:
		restarted := oneOf(i.random, nodes...)
		i.round.journal.note(i.round.now(), "%s restarts, so that %s writes its generations", restarted.ID, node.ID)
		i.restart([]*Node{restarted})
	}
	return ""
}

// collectCrash reports whether a crash is why a node has ended.
func (s *schedule) collectCrash(node *Node) bool {
	c := s.crashes[node]
	if c == nil || c.when.Load() == nil {
		return false
	}
	delete(s.crashes, node)
	what := node.ID + " " + *c.when.Load()
	if c.cutsPower {
		node.LoseUnsynced(c.seed)
		what += ", by a loss of power"
	}
	s.round.outages.add(outage{node.ID, death, c.at, s.round.now()})
	s.count(c.name, c.at, what)
	return true
}

func (s *schedule) disarmCrashes() {
	if len(s.crashes) > 0 {
		s.simulation.DisarmCrashes()
		s.collectExits()
		clear(s.crashes)
	}
}

// drift is for good. It sets every clock to one of two rates, with that of the clients between them.
func (i injection) drift() string {
	slow := -greatestDrift * oneOf(i.random, 0, 0.5, 1)
	i.round.hasFastClocks.Store(i.round.hasFastClocks.Load() || slow+greatestDrift > 0)
	machines := i.round.machines()
	gains := make([]float64, len(machines))
	fast := 1 + i.random.IntN(max(len(gains)-1, 1)) // so that some clocks differ
	for place, n := range i.random.Perm(len(gains)) {
		gains[n] = slow
		if place < fast {
			gains[n] += greatestDrift
		}
		i.simulation.SetDrift(machines[n], gains[n])
	}
	return fmt.Sprint("the clocks gain ", gains)
}

// SlowKey ends the name of the key that slow commands write.
const SlowKey = "slow"

// slowCommand has a command take long on some of the nodes, so that the others go on and these answer
// renewals ahead of it. It ends by itself or with the episode.
func (i injection) slowCommand() string {
	nodes := i.victims()[:1+i.random.IntN(len(i.members))]
	length := between(i.random, 20*time.Millisecond, oneOf(i.random, 300*time.Millisecond, longEpisode))
	for _, node := range nodes {
		i.simulation.SlowDown(node, time.Now().Add(length))
		i.atEnd = append(i.atEnd, func() { i.simulation.SlowDown(node, time.Now()) })
	}
	if !i.ask(oneOf(i.random, i.members...), "SET", i.tag+SlowKey, "").mayHaveActed() {
		return ""
	}
	return fmt.Sprintf("%s for %v", ids(nodes), length)
}

func (i injection) blockClients() string {
	nodes := only(i.victims()[:1+i.random.IntN(len(i.members))], (*Node).Launched)
	for _, node := range nodes {
		i.simulation.BlockClients(node, i.random.Uint64())
		end := i.round.outages.begin(node.ID, unreachable, i.round.now())
		i.atEnd = append(i.atEnd, func() { end(i.round.now()) })
	}
	return ids(nodes)
}

func (i injection) resetClients() string {
	nodes := only(i.some(), (*Node).Launched)
	for _, node := range nodes {
		i.simulation.ResetClients(node, i.random.Uint64())
		i.round.outages.add(outage{node.ID, unreachable, i.round.now(), i.round.now()})
	}
	return ids(nodes)
}

// directoryCopy is a copy of a node's data directory, and the run in or after which it was made.
type directoryCopy struct {
	restore func()
	run     *run
}

// oldCopy starts a node from a copy that an earlier call has made. A copy is promised to be
// kept out only by the nodes that have been connected to the original since its next start.
// So a copy is used only once all the other members have been.
func (i injection) oldCopy() string {
	if len(i.operator.changes) > 0 || len(i.members) < 3 {
		return ""
	}
	for _, node := range i.victims() {
		old, exists := i.copies[node]
		if !exists {
			i.copies[node] = directoryCopy{i.simulation.Copy(node), i.runs[node]}
		} else if old.run != i.runs[node] && i.hasMetAllMembers(node) {
			i.kill([]*Node{node})
			old.restore()
			delete(i.absent, node)
			i.beginChange(node, &change{step: expel})
			i.launch(node)
			return node.ID
		}
	}
	return ""
}

// hasMetAllMembers goes by the log of the node's latest run. A member that is wiped forgets whom it has met.
func (s *schedule) hasMetAllMembers(node *Node) bool {
	log, run := node.Log(), s.runs[node]
	return !slices.ContainsFunc(s.members, func(other *Node) bool {
		since := max(run.logStart, run.logAtWipe[other])
		return other != node && !strings.Contains(log[since:], "connected to a peer: peer="+other.ID+"\n")
	})
}

// absence keeps a node down for several episodes. The others must serve without it.
func (i injection) absence() string {
	node := i.victims()[0]
	if len(i.absent) >= i.greatestMinority() || i.absent[node] > 0 {
		return ""
	}
	return i.sendAway([]*Node{node}, 1+i.random.IntN(oneOf(i.random, 2, 10)))
}

// loss keeps as many nodes down as the cluster can do without, until the others have served.
// It ends every absence, so those others may be the nodes that have missed the most.
func (i injection) loss() string {
	present := only(i.victims(), func(node *Node) bool { return i.absent[node] == 0 })
	if i.greatestMinority() == 0 || len(present) < i.greatestMinority() {
		return ""
	}
	clear(i.absent)
	return i.sendAway(present[:i.greatestMinority()], 1)
}

func (s *schedule) greatestMinority() int { return (len(s.members) - 1) / 2 }

func (i injection) sendAway(nodes []*Node, episodes int) string {
	if i.random.IntN(2) == 0 {
		i.kill(nodes)
	} else {
		i.losePower(nodes)
	}
	for _, node := range nodes {
		i.absent[node] = episodes
	}
	return fmt.Sprintf("%s for %d episodes", ids(nodes), episodes)
}
