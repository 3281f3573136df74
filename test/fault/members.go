package fault

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// Members are changed as docs/operations.md says, a step at a time, while the schedule
// goes on with its other faults. A directory is wiped only once its removal is known to be
// committed: RAFT.REMOVE has answered OK, or the node has heard of it and exited. No
// majority counts on it by then. The refusal "there is no node" is not enough, since
// a leader that has been deposed can give it for a removal that will be undone.
//
// One change is made at a time, and at least two voters remain. So the clocks which the
// schedule steps are never a majority of the voters'.

const (
	// longestStepDelay spreads the steps of a change over an episode or two.
	longestStepDelay = 500 * time.Millisecond
	// orderTimeout is short enough that a paused node holds up no step for long.
	orderTimeout = 1500 * time.Millisecond
)

// step is what a change has to do next.
type step int

const (
	expel   step = iota // wait for a node that runs on an old copy to exit
	remove              // RAFT.REMOVE
	readd               // RAFT.ADD after "there is no node", so that the next RAFT.REMOVE answers OK
	wipe                // kill the node if it still runs, and delete its data
	reserve             // RAFT.ADD, and then start the blank node
	promote             // RAFT.PROMOTE, which the leader may have done unasked
)

// change is what is being done to one node. Unless it says otherwise, the node ends as a voter.
type change struct {
	step step
	// leaves makes the node a spare once it is wiped.
	leaves bool
	// displaces is a member to remove once this node is a voter, or nil.
	displaces *Node
	// isExpelled means that the node is an old copy, and has been kept out.
	isExpelled bool

	due time.Time
	// reply is that to the order in flight, if there is one.
	reply chan result
}

// operator is the part of the schedule that changes members.
type operator struct {
	random  *rand.Rand
	changes map[*Node]*change
	// ordered has the nodes whose removal has ever been asked for. An order that was
	// left in doubt may yet remove the next holder of the name.
	ordered map[*Node]bool
}

func (o *operator) isChanging(node *Node) bool { return o.changes[node] != nil }

// keepsDown reports whether a node must stay down, as it has no membership to start with.
func (o *operator) keepsDown(node *Node) bool {
	c := o.changes[node]
	return c != nil && (c.step == wipe || c.step == reserve || c.isExpelled)
}

func (o *operator) plan(node *Node, next step) {
	if o.changes[node] == nil {
		o.changes[node] = &change{}
	}
	c := o.changes[node]
	c.step, c.reply, c.due = next, nil, time.Now().Add(between(o.random, 0, longestStepDelay))
}

func (s *schedule) beginChange(node *Node, c *change) {
	s.shaky[node], s.operator.changes[node] = true, c
	s.operator.plan(node, c.step)
}

// replace gives a member's name to a blank node.
func (i injection) replace() string { return i.beginRemoval(&change{step: remove}) }

func (i injection) shrink() string { return i.beginRemoval(&change{step: remove, leaves: true}) }

func (i injection) beginRemoval(c *change) string {
	if len(i.operator.changes) > 0 || len(i.members) < 3 {
		return ""
	}
	nodes := i.victims()[:1]
	if i.random.IntN(3) == 0 {
		i.kill(nodes)
	}
	i.beginChange(nodes[0], c)
	return ids(nodes)
}

func (i injection) grow() string { return i.beginAddition(nil) }

// move adds a node, and then removes another.
func (i injection) move() string { return i.beginAddition(i.victims()[0]) }

func (i injection) beginAddition(displaces *Node) string {
	spares := only(i.Nodes(), func(node *Node) bool { return !slices.Contains(i.members, node) })
	if len(i.operator.changes) > 0 || len(spares) == 0 {
		return ""
	}
	node := oneOf(i.random, spares...)
	i.members = append(i.members, node)
	i.simulation.Join(node)
	// A node that starts with --join needs no reservation.
	i.beginChange(node, &change{step: oneOf(i.random, reserve, promote), displaces: displaces})
	i.launch(node)
	if displaces != nil {
		return node.ID + " in place of " + displaces.ID
	}
	return node.ID
}

// advanceChanges takes the steps that are due, and waits for no reply.
func (s *schedule) advanceChanges() {
	for node, c := range s.operator.changes {
		select {
		case reply := <-c.reply:
			s.followReply(node, c, reply)
		default:
			if c.reply == nil && time.Now().After(c.due) {
				s.takeStep(node, c)
			}
		}
	}
}

func (s *schedule) takeStep(node *Node, c *change) {
	switch c.step {
	case expel:
		c.reply = s.orderAt(node, "GET", s.probeKey())
	case remove:
		s.operator.ordered[node] = true
		c.reply = s.order("RAFT.REMOVE", node.ID)
	case wipe:
		s.wipe(node, c)
	case readd, reserve:
		c.reply = s.order("RAFT.ADD", node.ID, node.PeerAddr)
	case promote:
		c.reply = s.order("RAFT.PROMOTE", node.ID)
	}
}

func (s *schedule) wipe(node *Node, c *change) {
	s.kill([]*Node{node})
	node.Wipe()
	for other, run := range s.runs {
		run.logAtWipe[node] = len(other.Log())
	}
	s.round.journal.note(s.round.now(), "%s is wiped", node.ID)
	delete(s.copies, node)
	delete(s.absent, node)
	if c.leaves {
		s.members = only(s.members, func(member *Node) bool { return member != node })
		delete(s.operator.changes, node)
		return
	}
	if s.round.resizes { // the founders that --peers names may all be gone
		s.simulation.Join(node)
	}
	c.isExpelled = false
	s.operator.plan(node, reserve)
}

// order sends a command to any node that is up, be it cut off or the one that is to go.
func (s *schedule) order(args ...string) chan result {
	nodes := only(s.members, (*Node).Up)
	if len(nodes) == 0 {
		nodes = s.members
	}
	return s.orderAt(oneOf(s.operator.random, nodes...), args...)
}

func (s *schedule) orderAt(node *Node, args ...string) chan result {
	c, reply := s.round.connect(node, orderTimeout), make(chan result, 1)
	s.round.working.Go(func() {
		defer c.close()
		reply <- c.record(args)
	})
	return reply
}

func (s *schedule) followReply(node *Node, c *change, reply result) {
	isDone := reply.outcome == answered && reply.Type != '-'
	switch {
	case c.step == expel && isDone:
		s.round.violated("copies", "%s has answered a read, though it runs on an old copy of its directory", node.ID)
		s.operator.plan(node, remove)
	case c.step == remove && isDone:
		s.operator.plan(node, wipe)
	case c.step == remove && strings.Contains(reply.Text, "there is no node"):
		s.operator.plan(node, readd)
	case c.step == readd:
		s.operator.plan(node, remove)
	// If that refusal comes of a stale list of members, the newcomer is turned away.
	case c.step == reserve && (isDone || strings.Contains(reply.Text, "there is already a node")):
		s.operator.plan(node, promote)
		s.launch(node)
	case c.step == promote && isDone:
		s.round.journal.note(s.round.now(), "%s is a voter", node.ID)
		delete(s.operator.changes, node)
		if c.displaces != nil && len(s.operator.changes) == 0 {
			s.beginChange(c.displaces, &change{step: remove, leaves: true})
		}
	default:
		s.operator.plan(node, c.step)
	}
}

// explainsExit reports whether a change is why a node has exited, and if so goes on from
// there. The log is that of the run which has ended.
func (o *operator) explainsExit(node *Node, status int, log string) bool {
	c := o.changes[node]
	switch {
	case status == 0 && o.ordered[node] && strings.Contains(log, "this node has been removed from its cluster"):
		o.plan(node, wipe)
	case status != 1 || c == nil:
		return false
	// The member that it asked has not heard of the reservation, or a late removal has undone that.
	case c.step == promote && strings.Contains(log, "with another data directory"):
		o.plan(node, reserve)
	case c.step == expel && strings.Contains(log, "is an old copy of the data directory"):
		c.isExpelled = true
		o.plan(node, remove)
	default:
		return false
	}
	return true
}

// finishChanges is for the end of a round, when there are no more faults.
func (s *schedule) finishChanges() {
	harness.Eventually(s.round.trial, "the last change of members", func() error {
		s.launchAll()
		s.advanceChanges()
		for node, c := range s.operator.changes {
			s.calm = false
			return fmt.Errorf("%s is at step %d", node.ID, c.step)
		}
		return nil
	})
}
