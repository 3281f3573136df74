package fault

import (
	"fmt"
	"slices"
	"time"
)

func (i injection) partition() string {
	side := i.some()
	rest := only(i.round.machines(), func(node *Node) bool { return !slices.Contains(side, node) })
	eachPair(side, rest, i.Block)
	eachPair(rest, side, i.Block)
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

func eachPair(from, to []*Node, do func(from, to *Node)) {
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
	if len(right) == 0 {
		return ""
	}
	eachPair(left, right, i.Block)
	eachPair(right, left, i.Block)
	return fmt.Sprintf("%s cannot reach %s", ids(left), ids(right))
}

// lateAnswers has a leader go on hearing from followers that have replaced it.
func (i injection) lateAnswers() string {
	leader := []*Node{i.leader()}
	if leader[0] == nil {
		return ""
	}
	// Each step is shorter than the silence after which a leader steps down.
	const step = 130 * time.Millisecond
	for _, by := range []time.Duration{step, 2 * step} {
		eachPair(i.members, leader, func(from, to *Node) { i.Delay(from, to, by) })
		time.Sleep(by)
	}
	eachPair(leader, i.members, i.Block)
	return ids(leader)
}

func (i injection) delay() string {
	slow, most := i.some(), oneOf(i.random, 20*time.Millisecond, 150*time.Millisecond, time.Second)
	eachPair(slow, i.members, func(a, b *Node) {
		i.Delay(a, b, between(i.random, 0, most))
		i.Delay(b, a, between(i.random, 0, most))
	})
	return fmt.Sprintf("%s by up to %v", ids(slow), most)
}

func (i injection) cut() string {
	nodes := i.some()
	for range 1 + i.random.IntN(5) {
		eachPair(nodes, i.members, i.Cut)
		time.Sleep(between(i.random, 0, 100*time.Millisecond))
	}
	return ids(nodes)
}
