package cluster

import (
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/ticket"
)

// A master that is killed and restarted has the same address, and answers its peers. The log
// shows that it is another run only once its hello is committed, which can take any time.
// Clients that were sent to it meanwhile would be sent on with commands in flight. So each
// node asks the process at the other end of its link which run it is.

// runIdentity is what a node knows of the process that it reaches under the master's name.
type runIdentity int

const (
	unknownRun runIdentity = iota
	appointedRun
	laterRun
)

// runCheck holds the last answer, which stands for as long as its channel and the master do.
type runCheck struct {
	last     atomic.Pointer[runAnswer]
	isAsking atomic.Bool
}

type runAnswer struct {
	channel  *peer.Channel
	epoch    fsm.Index
	identity runIdentity
}

// identifyRun never waits. If it does not know yet, it asks, and the caller tries again.
func (n *Node) identifyRun(master fsm.Master) runIdentity {
	check, channel := &n.mastership.run, n.link(master.Node).Channel()
	if last := check.last.Load(); last != nil && last.channel == channel && last.epoch == master.Epoch {
		return last.identity
	}
	if channel != nil && check.isAsking.CompareAndSwap(false, true) {
		go func() {
			defer check.isAsking.Store(false)
			var incarnation ticket.Incarnation
			if err := n.mesh.Call(master.Node, &peer.IncarnationRequest{}, &incarnation, nil); err != nil {
				return
			}
			answer := runAnswer{channel, master.Epoch, laterRun}
			if incarnation == master.Incarnation {
				answer.identity = appointedRun
			}
			check.last.Store(&answer)
		}()
	}
	return unknownRun
}
