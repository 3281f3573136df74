package fault

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
)

// fault is one kind. Its inject says what it did, or gives "" if it could do
// nothing, and is then not counted. One that may never strike gives "" too, and is counted
// when it does. What it starts lasts until the episode ends.
type fault struct {
	name   string
	weight int
	inject func(injection) string
}

var faults = []fault{
	{"kill", 3, func(i injection) string { return i.kill(i.some()) }},
	{"kill-all", 1, func(i injection) string { return i.kill(i.members) }},
	{"restart", 2, func(i injection) string { return i.restart(i.victims()[:1]) }},
	{"restart-all", 1, func(i injection) string { return i.restart(i.members) }},
	{"stop", 1, injection.stop},
	{"pause", 3, func(i injection) string { return i.pause(i.some()) }},
	{"pause-all", 1, func(i injection) string { return i.pause(i.members) }},
	{"partition", 3, injection.partition},
	{"one-way", 3, injection.oneWay},
	{"bridge", 1, injection.bridge},
	{"late-answers", 2, injection.lateAnswers},
	{"delay", 2, injection.delay},
	{"cut", 2, injection.cut},
	{"clock", 2, injection.stepSomeClocks},
	{"clock-all", 1, injection.stepAllClocks},
	{"disk-slow", 1, injection.slowDisks},
	{"disk-hung", 2, func(i injection) string { return i.breakDisk(disk.Hung) }},
	{"disk-failing", 1, func(i injection) string { return i.breakDisk(oneOf(i.random, disk.Failing, disk.FailingSyncs)) }},
	{"disk-full", 1, func(i injection) string { return i.breakDisk(disk.Full) }},
	{"power", 2, func(i injection) string { return i.losePower(i.some()) }},
	{"power-all", 2, func(i injection) string { return i.losePower(i.members) }},
	{"snapshot", 2, injection.snapshot},
	{"transfer", 2, injection.transfer},
	{"replace", 4, injection.replace},
	{"backup", 3, injection.backup},
}

func faultsOf(isSimulated, isSharded bool) []fault {
	switch {
	case isSharded:
		return slices.Concat(faults, simulatedFaults, shardFaults)
	case isSimulated:
		return slices.Concat(faults, simulatedFaults)
	}
	return faults
}

func faultNames(isSimulated, isSharded bool) (names []string) {
	for _, f := range faultsOf(isSimulated, isSharded) {
		names = append(names, f.name)
	}
	return names
}

// chooseFaults fills the menu. Unless the kinds are named, half of the simulated rounds have
// only a third or a quarter of them. A bug that needs a few kinds together shows far sooner in those.
func (r *round) chooseFaults(isSimulated bool) {
	if r.IsSurvey {
		return
	}
	kinds := slices.Clone(faultsOf(isSimulated, false))
	if isSimulated && len(r.Faults) == 0 && r.seeds.IntN(2) == 0 {
		r.seeds.Shuffle(len(kinds), func(a, b int) { kinds[a], kinds[b] = kinds[b], kinds[a] })
		kinds = kinds[:len(kinds)/oneOf(r.seeds, 3, 4)]
	}
	if r.Shards > 0 {
		kinds = append(kinds, shardFaults...)
	}
	for _, f := range kinds {
		if isChosen(f.name, r.Faults) {
			r.menu = append(r.menu, slices.Repeat([]fault{f}, f.weight)...)
			r.resizes = r.resizes || slices.Contains([]string{"grow", "shrink", "move"}, f.name)
		}
	}
}

// injection is one fault in the making.
type injection struct {
	*schedule
	random *rand.Rand
	name   string
}

// victims returns every member in a random order. The leader is first more often than the
// others, and so is the last fault's victim, since many bugs need one node to have several faults.
func (i injection) victims() []*Node {
	nodes := slices.Clone(i.members)
	i.random.Shuffle(len(nodes), func(a, b int) { nodes[a], nodes[b] = nodes[b], nodes[a] })
	first := nodes[0]
	switch i.random.IntN(5) {
	case 0, 1:
		first = i.leader()
	case 2:
		first = i.lastVictim
	}
	at := max(0, slices.Index(nodes, cmp.Or(i.soleVictim, first)))
	nodes[0], nodes[at] = nodes[at], nodes[0]
	i.lastVictim = nodes[0]
	return nodes
}

// some returns a minority of the nodes.
func (i injection) some() []*Node { return i.victims()[:1+i.random.IntN(len(i.members)/2)] }

func (i injection) isSteady(node *Node) bool { return node.Up() && !i.shaky[node] }

func only(nodes []*Node, test func(*Node) bool) []*Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *Node) bool { return !test(n) })
}

func ids(nodes []*Node) string {
	var ids []string
	for _, node := range nodes {
		ids = append(ids, node.ID)
	}
	return strings.Join(ids, ",")
}

func (s *schedule) kill(nodes []*Node) string {
	return s.end(nodes, (*Node).Abort)
}

func (s *schedule) cutPower(nodes []*Node) string { return s.end(nodes, (*Node).CutPower) }

// end strikes all the nodes before it waits for any.
func (s *schedule) end(nodes []*Node, strike func(*Node)) string {
	nodes = only(nodes, (*Node).Launched)
	for _, node := range nodes {
		s.runs[node].killedAt = s.round.now()
		strike(node)
	}
	for _, node := range nodes {
		s.collect(node)
	}
	return ids(nodes)
}

func (i injection) restart(nodes []*Node) string {
	killed := i.kill(nodes)
	for _, node := range nodes {
		i.launch(node)
	}
	return killed
}

func (i injection) stop() string {
	node := i.victims()[0]
	if !i.isSteady(node) {
		return ""
	}
	node.Stop()
	return node.ID
}

func (i injection) pause(nodes []*Node) string {
	nodes = only(nodes, i.isSteady)
	for _, node := range nodes {
		i.runs[node].endPause = i.round.outages.begin(node.ID, pause, i.round.now())
		node.Pause()
	}
	return ids(nodes)
}
