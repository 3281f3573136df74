package fault

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// fault is one kind. Its inject says what it did, or gives "" if it could do
// nothing, and is then not counted. What it starts lasts until the episode ends.
type fault struct {
	name   string
	weight int
	inject func(injection) string
}

var faults = []fault{
	{"kill", 3, func(i injection) string { return i.kill(i.some()) }},
	{"kill-all", 1, func(i injection) string { return i.kill(i.Nodes) }},
	{"restart", 2, func(i injection) string { return i.restart(i.victims()[:1]) }},
	{"restart-all", 1, func(i injection) string { return i.restart(i.Nodes) }},
	{"stop", 1, injection.stop},
	{"pause", 3, func(i injection) string { return i.pause(i.some()) }},
	{"pause-all", 1, func(i injection) string { return i.pause(i.Nodes) }},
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
	{"power-all", 2, func(i injection) string { return i.losePower(i.Nodes) }},
	{"snapshot", 2, injection.snapshot},
	{"transfer", 2, injection.transfer},
	{"replace", 4, injection.replace},
	{"backup", 3, injection.backup},
}

// Names returns what Round.Faults can name.
func Names() (names []string) {
	for _, f := range faults {
		names = append(names, f.name)
	}
	return names
}

// injection is one fault in the making.
type injection struct {
	*schedule
	random *rand.Rand
}

// victims returns every node in a random order, with the leader first more often than not.
func (i injection) victims() []*harness.Node {
	nodes := slices.Clone(i.Nodes)
	i.random.Shuffle(len(nodes), func(a, b int) { nodes[a], nodes[b] = nodes[b], nodes[a] })
	if i.random.IntN(2) == 0 {
		at := max(0, slices.Index(nodes, i.leader()))
		nodes[0], nodes[at] = nodes[at], nodes[0]
	}
	return nodes
}

// some returns a minority of the nodes.
func (i injection) some() []*harness.Node { return i.victims()[:1+i.random.IntN(len(i.Nodes)/2)] }

func (i injection) isSteady(node *harness.Node) bool { return node.Up() && !i.shaky[node] }

func only(nodes []*harness.Node, test func(*harness.Node) bool) []*harness.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *harness.Node) bool { return !test(n) })
}

func ids(nodes []*harness.Node) string {
	var ids []string
	for _, node := range nodes {
		ids = append(ids, node.ID)
	}
	return strings.Join(ids, ",")
}

func (s *schedule) kill(nodes []*harness.Node) string {
	nodes = only(nodes, (*harness.Node).Launched)
	for _, node := range nodes {
		s.runs[node].killedAt = s.round.now()
		node.Abort()
	}
	for _, node := range nodes {
		s.collect(node)
	}
	return ids(nodes)
}

func (i injection) restart(nodes []*harness.Node) string {
	i.kill(nodes)
	for _, node := range nodes {
		i.launch(node)
	}
	return ids(nodes)
}

func (i injection) stop() string {
	node := i.victims()[0]
	if !i.isSteady(node) {
		return ""
	}
	node.Stop()
	return node.ID
}

func (i injection) pause(nodes []*harness.Node) string {
	nodes = only(nodes, i.isSteady)
	for _, node := range nodes {
		i.runs[node].endPause = i.round.outages.begin(node.ID, pause, i.round.now())
		node.Pause()
	}
	return ids(nodes)
}
