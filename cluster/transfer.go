package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
)

// resignPatience is how long a leader that is to stop goes on serving, while every
// other node that is up is still catching up. Kubernetes allows 30 s for a stop.
const resignPatience = 20 * time.Second

// Transfer has the leader hand over to a node, or to any if id is empty. It
// returns once this node knows the new leader.
func (n *Node) Transfer(id string) error {
	if _, err := n.ReadPoint(); err != nil { // waits out an election
		return err
	}
	route, ok := n.route()
	var err error
	switch {
	case !ok:
		return ErrTryAgain
	case route.local != nil:
		err = n.handOver(id)
	default:
		err = n.mesh.Call(route.channel.Node, &peer.TransferRequest{To: id}, &peer.Done{}, nil)
	}
	if err != nil {
		return err
	}
	if _, err := n.ReadPoint(); err != nil {
		return fmt.Errorf("the leader has stepped down, but no other has taken over in %v", n.config.RequestTimeout)
	}
	if leader := n.clock.get().leader; id != "" && leader != id {
		return fmt.Errorf("the leader has stepped down, but %s was elected", leader)
	}
	return nil
}

// Resign hands leadership over, if this node has it and another can take it.
func (n *Node) Resign() {
	l := n.leading()
	if l == nil || n.Status().Voters() == 1 {
		return
	}
	err := l.handOver("")
	if errors.Is(err, errCatchingUp) {
		n.config.Logger.Info("waiting for a node that can take over", "reason", err, "patience", resignPatience)
	}
	for start := time.Now(); errors.Is(err, errCatchingUp) && time.Since(start) < resignPatience; {
		err = l.handOver("")
	}
	if err != nil {
		n.config.Logger.Warn("could not hand leadership over", "reason", err)
		return
	}
	// The successor may need this node's vote, and its first entry this node's copy.
	poll(n.ctx, n.config.ElectionTimeout, func() bool { return n.clock.get().term != l.term })
}

func (n *Node) handOver(to string) error {
	l := n.leading()
	switch {
	case l == nil:
		return errLeaderChanged
	case to == n.config.ID:
		return nil
	}
	return l.handOver(to)
}
