package cluster

import (
	"context"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// Master returns the node that Sentinel clients are sent to, which may be out of date or
// gone. Until the level has a master of its own, that is the leader.
func (n *Node) Master() fsm.Master {
	if n.Level().Has(level.ReplicatedMaster) {
		return n.master.Current()
	}
	status := n.Status()
	return fsm.Master{Epoch: fsm.Index(status.Term), Appointment: fsm.Appointment{Node: status.LeaderID, Address: status.LeaderAddr}}
}

// AwaitMaster waits out a change of master, so that no client is sent to a node that has
// gone. The caller must have had a read index. The only error is ErrTryAgain.
func (n *Node) AwaitMaster(ctx context.Context, timeout time.Duration) (fsm.Master, error) {
	for start := time.Now(); !n.IsCutOff() && ctx.Err() == nil; {
		master := n.Master()
		isLeader := master.Address != "" && !n.Level().Has(level.ReplicatedMaster) // which has just given a read index
		if isLeader || n.master.SeemsToServe(master, start) {
			return master, nil
		}
		if time.Since(start) > timeout {
			break
		}
		// Most waits are for one round trip to the master.
		sched.Sleep(ctx, min(time.Since(start)/2+200*time.Microsecond, 10*time.Millisecond))
	}
	return fsm.Master{}, ErrTryAgain
}

// Retire calls drain, which must answer and close every client. See master.Tracker.Retire.
func (n *Node) Retire(drain func()) { n.master.Retire(n.ctx, n.config.ElectionTimeout, drain) }
