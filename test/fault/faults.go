package fault

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/harness"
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
	{"restart", 2, injection.restart},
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
}

// FaultNames returns what Round.Faults can name.
func FaultNames() (names []string) {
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

func (i injection) kill(nodes []*harness.Node) string {
	nodes = only(nodes, (*harness.Node).Launched)
	for _, node := range nodes {
		node.Abort()
	}
	for _, node := range nodes {
		i.collect(node)
	}
	return ids(nodes)
}

func (i injection) restart() string {
	node := i.victims()[0]
	i.kill([]*harness.Node{node})
	i.launch(node)
	return node.ID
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
		node.Pause()
	}
	return ids(nodes)
}

func (i injection) partition() string {
	side := i.some()
	i.Isolate(side...)
	return ids(side)
}

func (i injection) oneWay() string {
	nodes, isOutward := i.victims(), i.random.IntN(2) == 0
	from, to := nodes[:1], nodes[1:oneOf(i.random, 2, len(nodes), len(nodes))]
	if !isOutward {
		from, to = to, from
	}
	block, how := i.Block, "blocked"
	if i.random.IntN(2) == 0 {
		block, how = i.Firewall, "firewalled"
	}
	eachPair(from, to, block)
	return fmt.Sprintf("%s to %s is %s", ids(from), ids(to), how)
}

func eachPair(from, to []*harness.Node, do func(from, to *harness.Node)) {
	for _, a := range from {
		for _, b := range to {
			do(a, b)
		}
	}
}

// bridge leaves two majorities, with one node in both.
func (i injection) bridge() string {
	nodes := i.victims()
	left, right := nodes[:len(nodes)/2], nodes[len(nodes)/2+1:]
	eachPair(left, right, i.Block)
	eachPair(right, left, i.Block)
	return fmt.Sprintf("%s cannot reach %s", ids(left), ids(right))
}

// lateAnswers has a leader go on hearing from followers that have replaced it.
func (i injection) lateAnswers() string {
	leader := []*harness.Node{i.leader()}
	if leader[0] == nil {
		return ""
	}
	// Each step is shorter than the silence after which a leader steps down.
	const step = 130 * time.Millisecond
	for _, by := range []time.Duration{step, 2 * step} {
		eachPair(i.Nodes, leader, func(from, to *harness.Node) { i.Delay(from, to, by) })
		time.Sleep(by)
	}
	eachPair(leader, i.Nodes, i.Block)
	return ids(leader)
}

func (i injection) delay() string {
	slow, most := i.some(), oneOf(i.random, 20*time.Millisecond, 150*time.Millisecond, time.Second)
	eachPair(slow, i.Nodes, func(a, b *harness.Node) {
		i.Delay(a, b, between(i.random, 0, most))
		i.Delay(b, a, between(i.random, 0, most))
	})
	return fmt.Sprintf("%s by up to %v", ids(slow), most)
}

func (i injection) cut() string {
	nodes := i.some()
	for range 1 + i.random.IntN(5) {
		eachPair(nodes, i.Nodes, i.Cut)
		time.Sleep(between(i.random, 0, 100*time.Millisecond))
	}
	return ids(nodes)
}

func (i injection) clockStep() time.Duration {
	return oneOf(i.random, 2*time.Second, time.Minute, time.Hour) * oneOf[time.Duration](i.random, -1, 1)
}

// stepSomeClocks keeps a majority of the clocks right.
func (i injection) stepSomeClocks() string {
	node, by := i.victims()[0], i.clockStep()
	if len(i.skew) == len(i.Nodes)/2 {
		return ""
	}
	i.skew[node] += by
	i.StepClock(by, node)
	return fmt.Sprintf("%s by %v", node.ID, by)
}

// stepAllClocks is for good, and overlaps no other fault. If most clocks step
// forward during an outage, that cannot be told from a long outage, and deadlines
// do come early. So it waits until the cluster has taken note of the step.
func (i injection) stepAllClocks() string {
	i.endFaults()
	i.awaitRecovery()
	by, node := i.clockStep(), oneOf(i.random, i.Nodes...)
	i.StepClock(by, i.Nodes...)
	harness.Eventually(i.round.trial, "TIME to follow the wall clocks", func() error {
		reply, err := node.Try("TIME")
		if err != nil {
			return err
		}
		told := time.Unix(int64(number(reply.Items[0].Text)), int64(number(reply.Items[1].Text))*int64(time.Microsecond))
		if off := i.WallClock(node).Sub(told); off.Abs() > 300*time.Millisecond {
			return fmt.Errorf("it is off by %v", off)
		}
		return nil
	})
	return fmt.Sprintf("by %v", by)
}

func (i injection) slowDisks() string {
	nodes, by := i.victims()[:1+i.random.IntN(len(i.Nodes))], between(i.random, 5*time.Millisecond, 100*time.Millisecond)
	for _, node := range nodes {
		i.Disk(node).SyncDelay.Store(int64(by))
	}
	return fmt.Sprintf("%s by %v", ids(nodes), by)
}

func (i injection) breakDisk(fault disk.Fault) string {
	node, inSnapshot := i.victims()[0], i.random.IntN(4) == 0
	if !node.Up() {
		return ""
	}
	i.shaky[node] = true
	i.Disk(node).SnapshotsOnly.Store(inSnapshot)
	i.SetDisk(node, fault)
	if inSnapshot {
		i.ask(node, "RAFT.SNAPSHOT")
		return fmt.Sprintf("%s is %v, for a snapshot", node.ID, fault)
	}
	return fmt.Sprintf("%s is %v", node.ID, fault)
}

// losePower often strikes within a snapshot, which is brief and would be missed.
func (i injection) losePower(nodes []*harness.Node) string {
	if i.random.IntN(3) == 0 {
		for _, node := range nodes {
			go i.ask(node, "RAFT.SNAPSHOT")
		}
		time.Sleep(between(i.random, 0, 60*time.Millisecond))
	}
	i.kill(nodes)
	i.LosePower(i.random.Uint64(), nodes...)
	return ids(nodes)
}

func (i injection) snapshot() string {
	return ids(only(i.victims()[:1+i.random.IntN(len(i.Nodes))], func(node *harness.Node) bool {
		return node.Up() && i.ask(node, "RAFT.SNAPSHOT").Type != '-'
	}))
}

func (i injection) transfer() string {
	leader, to := i.leader(), oneOf(i.random, i.Nodes...)
	if leader == nil || leader == to || i.ask(leader, "RAFT.TRANSFER", to.ID).Type == '-' {
		return ""
	}
	return leader.ID + " to " + to.ID
}
