package fault

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// A member is replaced as docs/operations.md says, a step at a time, while the schedule
// goes on with its other faults. A directory is wiped only once its removal is known to be
// committed: RAFT.REMOVE has answered OK, or the node has heard of it and exited. No
// majority counts on it by then. The refusal "there is no node" is not enough, since
// a leader that has been deposed can give it for a removal that will be undone.

const (
	// longestStepDelay spreads the steps of a replacement over an episode or two.
	longestStepDelay = 500 * time.Millisecond
	// orderPatience is short enough that a paused node holds up no step for long.
	orderPatience = 1500 * time.Millisecond
)

// step is what a replacement has to do next.
type step int

const (
	remove  step = iota // RAFT.REMOVE
	wipe                // kill the node if it still runs, and delete its data
	reserve             // RAFT.ADD, and then start the blank node
	promote             // RAFT.PROMOTE, which the leader may have done unasked
)

// replacement is one that is under way.
type replacement struct {
	step step
	due  time.Time
	// reply is that to the order in flight, if there is one.
	reply chan result
}

// operator is the part of the schedule that replaces members.
type operator struct {
	random       *rand.Rand
	replacements map[*harness.Node]*replacement
	// ordered has the nodes whose removal has ever been asked for. An order that was
	// left in doubt may yet remove the next holder of the name.
	ordered map[*harness.Node]bool
}

func (o *operator) isReplacing(node *harness.Node) bool { return o.replacements[node] != nil }

// isVacant reports whether a node must stay down, as it has no seat to start with.
func (o *operator) isVacant(node *harness.Node) bool {
	r := o.replacements[node]
	return r != nil && (r.step == wipe || r.step == reserve)
}

func (o *operator) plan(node *harness.Node, next step) {
	o.replacements[node] = &replacement{step: next, due: time.Now().Add(between(o.random, 0, longestStepDelay))}
}

// replace begins to give a member's seat to a blank node. It does one at a time, so
// that the clocks which the schedule steps stay a minority of the voters'.
func (i injection) replace() string {
	if len(i.operator.replacements) > 0 {
		return ""
	}
	nodes := i.victims()[:1]
	if i.random.IntN(3) == 0 {
		i.kill(nodes)
	}
	i.operator.ordered[nodes[0]], i.shaky[nodes[0]] = true, true
	i.operator.plan(nodes[0], remove)
	return ids(nodes)
}

// advanceReplacements takes the steps that are due, and waits for no reply.
func (s *schedule) advanceReplacements() {
	for node, r := range s.operator.replacements {
		select {
		case reply := <-r.reply:
			s.followReply(node, r.step, reply)
		default:
			if r.reply == nil && time.Now().After(r.due) {
				s.takeStep(node, r)
			}
		}
	}
}

func (s *schedule) takeStep(node *harness.Node, r *replacement) {
	switch r.step {
	case remove:
		r.reply = s.order("RAFT.REMOVE", node.ID)
	case wipe:
		s.kill([]*harness.Node{node})
		if err := disk.Wipe(node.Dir); err != nil {
			s.round.trial.Fatalf("%v", err)
		}
		s.round.journal.note(s.round.now(), "%s is wiped", node.ID)
		s.operator.plan(node, reserve)
	case reserve:
		r.reply = s.order("RAFT.ADD", node.ID, node.PeerAddr)
	case promote:
		r.reply = s.order("RAFT.PROMOTE", node.ID)
	}
}

// order sends a command to any node that is up, be it cut off or the one that is to go.
func (s *schedule) order(args ...string) chan result {
	nodes := s.Up()
	if len(nodes) == 0 {
		nodes = s.Nodes
	}
	c, reply := s.round.connect(oneOf(s.operator.random, nodes...), orderPatience), make(chan result, 1)
	s.round.working.Go(func() {
		defer c.close()
		reply <- c.record(args)
	})
	return reply
}

func (s *schedule) followReply(node *harness.Node, taken step, reply result) {
	isDone := reply.outcome == answered && reply.Type != '-'
	switch {
	case taken == remove && isDone:
		s.operator.plan(node, wipe)
	// If that refusal comes of a stale list of members, the newcomer is turned away.
	case taken == reserve && (isDone || strings.Contains(reply.Text, "there is already a node")):
		s.operator.plan(node, promote)
		s.launch(node)
	case taken == promote && isDone:
		s.round.journal.note(s.round.now(), "%s has been replaced", node.ID)
		delete(s.operator.replacements, node)
	default:
		s.operator.plan(node, taken)
	}
}

// explainsExit reports whether a replacement is why a node has exited, and if so goes on
// from there. The log is that of the run which has ended.
func (o *operator) explainsExit(node *harness.Node, status int, log string) bool {
	r := o.replacements[node]
	switch {
	case status == 0 && o.ordered[node] && strings.Contains(log, "this node has been removed from its cluster"):
		o.plan(node, wipe)
	// The member that it asked has not heard of the reservation, or a late removal has undone that.
	case status == 1 && r != nil && r.step == promote && strings.Contains(log, "with another data directory than this one"):
		o.plan(node, reserve)
	default:
		return false
	}
	return true
}

// finishReplacements is for the end of a round, when there are no more faults.
func (s *schedule) finishReplacements() {
	harness.Eventually(s.round.trial, "the last member to be replaced", func() error {
		s.launchAll()
		s.advanceReplacements()
		for node := range s.operator.replacements {
			s.calm = false
			return fmt.Errorf("%s is not yet a voter again", node.ID)
		}
		return nil
	})
}
