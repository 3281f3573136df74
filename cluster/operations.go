package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/leader"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// resignTimeout is how long a leader that is to stop goes on serving, while every
// other node that is up is still catching up. Kubernetes allows 30 s for a stop.
const resignTimeout = 20 * time.Second

// Reserve keeps an id for a node that will start with a blank directory, and with
// --peers rather than --join.
func (n *Node) Reserve(id, peerAddress string) error {
	if _, isTaken := n.configuration().Find(id); isTaken {
		return fmt.Errorf("there is already a node %q", id)
	}
	_, err := n.change(peer.ChangeRequest{Kind: peer.Add, Node: id, Address: peerAddress})
	return err
}

// Promote makes a voter of a member that has caught up.
func (n *Node) Promote(id string) error {
	_, err := n.change(peer.ChangeRequest{Kind: peer.Promote, Node: id})
	return err
}

// Remove takes a member out of the cluster for good. It stops when it hears of it.
func (n *Node) Remove(id string) error {
	member, _ := n.configuration().Find(id)
	_, err := n.change(peer.ChangeRequest{Kind: peer.Remove, Node: id, Nonce: member.Nonce})
	return err
}

// Removed is closed once the node knows that it is a member no more.
func (n *Node) Removed() <-chan struct{} { return n.members.Removed() }

// change takes a request to the leader, again and again until it is answered.
func (n *Node) change(request peer.ChangeRequest) (index fsm.Index, err error) {
	isAnswered := sched.Poll(n.ctx, watchInterval, n.config.RequestTimeout, func() bool {
		route, ok := n.route()
		if !ok {
			return false
		}
		index, err = route.Change(request)
		request.Repeated = true
		return err == nil || errors.As(err, new(peer.Refusal))
	})
	switch {
	case isAnswered:
		return index, err
	case request.Repeated:
		return 0, ErrUncertain
	}
	return 0, ErrTryAgain
}

// Transfer has the leader hand over to a node, or to any if id is empty. It
// returns once this node knows the new leader.
func (n *Node) Transfer(id string) error {
	if _, err := n.CatchUp(); err != nil { // waits out an election
		return err
	}
	route, ok := n.route()
	if !ok {
		return ErrTryAgain
	}
	if err := route.HandOver(id); err != nil {
		return err
	}
	if _, err := n.CatchUp(); err != nil {
		return fmt.Errorf("the leader has stepped down, but no other has taken over in %v", n.config.RequestTimeout)
	}
	if elected := n.clock.Latest().Leader; id != "" && elected != id {
		return fmt.Errorf("the leader has stepped down, but %s was elected", elected)
	}
	return nil
}

// Resign hands leadership over, if this node has it and another can take it.
func (n *Node) Resign() {
	l := n.leading()
	if l == nil || n.configuration().Quorum() == 1 {
		return
	}
	err := l.HandOver("")
	if errors.Is(err, leader.ErrCatchingUp) {
		n.config.Logger.Info("waiting for a node that can take over", "reason", err, "patience", resignTimeout)
	}
	for start := time.Now(); errors.Is(err, leader.ErrCatchingUp) && time.Since(start) < resignTimeout; {
		err = l.HandOver("")
	}
	if err != nil {
		n.config.Logger.Warn("could not hand leadership over", "reason", err)
		return
	}
	// The successor may need this node's vote, and its first entry this node's copy.
	sched.Poll(n.ctx, time.Millisecond, n.config.ElectionTimeout, func() bool { return n.clock.Latest().Term != l.Term() })
}
