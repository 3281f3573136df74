package cluster

import (
	"fmt"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

// Level returns the replica's level. Every member can read what that level writes.
func (n *Node) Level() level.Level { return max(level.Level(n.replica.level.Load()), level.First) }

// reportedLevel is Level, or the level to expect while the node is starting.
func (n *Node) reportedLevel() level.Level {
	switch id := n.identity.Load(); {
	case n.proposer.currentIncarnation() != 0:
		return n.Level()
	case id.IsBlank() && n.config.Join == "":
		return n.config.Release.Level
	default:
		return id.Level()
	}
}

// checkLevel refuses a level at which this node would give other results than the rest.
func (n *Node) checkLevel(reached level.Level) error {
	switch release := n.config.Release; {
	case reached > level.Latest:
		return fmt.Errorf("the cluster is at level %d, and release %s follows levels up to %d: run a newer latchkey-node",
			reached, release.Version, level.Latest)
	case reached > release.Level:
		return fmt.Errorf("the cluster is at level %d, and --max-level is %d: a level never goes down, so start the node without that setting",
			reached, release.Level)
	}
	return nil
}

// recordLevel is called with the replica's level. Once that is in the data directory,
// a release that cannot follow it stops before it takes any part in the cluster.
func (n *Node) recordLevel(reached level.Level) {
	defer n.replica.level.Store(uint64(reached))
	if reached <= n.identity.Load().Level() {
		return
	}
	id := n.identity.Load().At(reached)
	err := n.checkLevel(reached)
	if err == nil {
		err = n.dir.SaveIdentity(id)
	}
	if err != nil {
		n.config.Fatal(err)
	}
	n.identity.Store(&id)
	n.config.Logger.Info("the cluster's level has risen", "to", reached)
}

// logFoundingLevel raises a new log to the level that the founders agreed on. It is
// called before the leader is ready, so no command runs at a lower one.
func (l *leadership) logFoundingLevel() (err error) {
	if agreed := l.node.identity.Load().Level(); agreed > l.node.Level() {
		_, err = l.commit(fsm.Upgrade{Level: agreed})
	}
	return err
}

// raiseLevel logs the highest level that every member can follow.
func (l *leadership) raiseLevel() {
	l.changing.Lock() // so that no older release joins meanwhile
	defer l.changing.Unlock()
	if supported := l.supportedLevel(); supported > l.node.Level() {
		_, _ = l.commit(fsm.Upgrade{Level: supported})
	}
}

// supportedLevel goes both by what the members have logged and by what they run at
// this moment. A member that is down may be on its way back to an older release.
func (l *leadership) supportedLevel() level.Level {
	supported := l.node.config.Release.Level
	for _, member := range l.node.replica.announced() {
		supported = min(supported, member.Release.Level)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.followers {
		channel := f.link.Channel()
		if channel == nil || !f.isLive() {
			return level.First
		}
		supported = min(supported, channel.MaxLevel)
	}
	return supported
}

// checkNewcomerLevel refuses a node that would stop as soon as it had joined.
func (n *Node) checkNewcomerLevel(request peer.ChangeRequest) error {
	isReservation := request.Nonce == ""
	if highest := max(request.MaxLevel, level.First); !isReservation && highest < n.Level() {
		return peer.Refusalf("the cluster is at level %d, and node %q follows levels up to %d: run a newer latchkey-node, without --max-level",
			n.Level(), request.Node, highest)
	}
	return nil
}
