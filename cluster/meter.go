package cluster

import (
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
)

// Meter is told how long things take, on any goroutine. It must not wait.
type Meter interface {
	// Synced is told of each append to the log on this node's disk.
	Synced(took time.Duration)
	// Committed is told of each batch of this node's, from its packing to its apply.
	Committed(commands, bytes int, took time.Duration)
	// Confirmed is told of each read point that this node has waited for.
	Confirmed(took time.Duration)
}

type noMeter struct{}

func (noMeter) Synced(time.Duration)              {}
func (noMeter) Committed(int, int, time.Duration) {}
func (noMeter) Confirmed(time.Duration)           {}

// Follower is what the leader knows of a member.
type Follower = peer.Follower

// Followers returns nothing unless this node leads.
func (n *Node) Followers() (all []Follower) {
	l := n.leading()
	if l == nil {
		return nil
	}
	committed := l.core.CommitIndex()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range l.followers {
		all = append(all, Follower{ID: f.id, Answering: f.isLive(), Lag: committed - min(committed, uint64(f.matched))})
	}
	return all
}

// AskLeader returns the leader's Followers, and the leader itself as one that
// lacks nothing. It returns nothing if no leader answers.
func (n *Node) AskLeader() (all []Follower) {
	switch route, ok := n.route(); {
	case !ok:
		return nil
	case route.local != nil:
		return append(n.Followers(), Follower{ID: n.config.ID, Answering: true})
	case n.mesh.Call(route.channel.Node, &peer.FollowersRequest{}, &all, nil) != nil:
		return nil
	default:
		return append(all, Follower{ID: route.channel.Node, Answering: true})
	}
}
