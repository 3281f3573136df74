package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

// The master is the node to which Sentinel clients are sent. Every node takes writes, so
// it need not be the leader. When it changes, go-redis closes its connections to the old
// one and resends what was in flight on them. So it changes only once the old one owes
// no reply to a command that may be applied, which is so in three cases:
//
//   - It has said so, after it has drained its clients.
//   - Its process has ended.
//   - The leader has not heard from it for its cut-off time and dismissalTime. By then it
//     has found itself cut off, failed every request and closed its clients' connections.
//
// This file has the parts of the master and of the Sentinels. leader_master.go has the leader's.

// dismissalTime is allowed for a node that is cut off to tell its clients, and for them to listen.
const dismissalTime = time.Second

// mastership is what this node knows of the master.
type mastership struct {
	// current is the replica's. It is kept here so that to read it waits for no entry.
	current atomic.Pointer[fsm.Master]
	// retiring is set once this node has begun to stop.
	retiring atomic.Bool
	// probedOn is the channel of the leader's last probe.
	probedOn atomic.Pointer[peer.Channel]
	// stuck is how long this node has been cut off although it hears a leader. It is watch's.
	stuck time.Duration
	run   runCheck
}

func (m *mastership) get() fsm.Master {
	if master := m.current.Load(); master != nil {
		return *master
	}
	return fsm.Master{}
}

// noteMaster is called as each entry is applied, before any read can see that entry. So no
// announcement follows an answer that is newer. The changes that a restarted node
// replays are history, and would send clients away from the present master.
//
// A level without a replicated master has no announcements. The leader that is named
// then can change while the old one serves, and clients had better stay with that.
func (n *Node) noteMaster(master fsm.Master) {
	previous := n.mastership.get()
	if master == previous {
		return
	}
	n.mastership.current.Store(new(master))
	isReplaying := n.proposer.currentIncarnation() == 0
	if !isReplaying && previous.Epoch != 0 && previous.Address != master.Address {
		n.config.Observer.MasterChanged(previous.Address, master.Address)
	}
}

// Master returns the master as this node knows it, which may be out of date or gone.
// Until the level has a master of its own, that is the leader.
func (n *Node) Master() fsm.Master {
	if n.Level().Has(level.ReplicatedMaster) {
		return n.mastership.get()
	}
	status := n.Status()
	return fsm.Master{Epoch: fsm.Index(status.Term), Appointment: fsm.Appointment{Node: status.LeaderID, Address: status.LeaderAddr}}
}

// AwaitMaster waits out a change of master, so that no client is sent to a node that has
// gone. The caller must have had a read point. The only error is ErrTryAgain.
func (n *Node) AwaitMaster(ctx context.Context, timeout time.Duration) (fsm.Master, error) {
	for start := time.Now(); !n.IsCutOff() && ctx.Err() == nil; sleep(ctx, pulse/5) {
		if master := n.Master(); n.seemsToServe(master) {
			return master, nil
		}
		if time.Since(start) > timeout {
			break
		}
	}
	return fsm.Master{}, ErrTryAgain
}

func (n *Node) seemsToServe(master fsm.Master) bool {
	link := n.link(master.Node)
	switch {
	case master.Address == "" || master.Stage != fsm.Serving:
		return false
	case !n.Level().Has(level.ReplicatedMaster):
		return true // a leader that has just given a read point
	case master.Node == n.config.ID:
		return n.isOwn(master)
	case link == nil:
		return false
	}
	state := link.State()
	if state.IsUp {
		return n.identifyRun(master) == appointedRun
	}
	// If the leader has not replaced it by now, only this node fails to reach it.
	return time.Since(state.Since) > longestSilence(master)+dismissalTime
}

// longestSilence is how long a master may go unheard before it is replaced.
func longestSilence(master fsm.Master) time.Duration {
	return time.Duration(master.CutOffMillis)*time.Millisecond + dismissalTime
}

// isOwn reports whether this run of the node is the master.
func (n *Node) isOwn(master fsm.Master) bool {
	return master.Epoch != 0 && master.Incarnation == n.proposer.currentIncarnation()
}

// Reaches reports whether this node is a member, or has a connection to it.
func (n *Node) Reaches(id string) bool { return id == n.config.ID || n.link(id).Channel() != nil }

// Retire calls drain, which must answer and close every client. If this node is the
// master, the Sentinels hold their answers meanwhile, and then name another.
func (n *Node) Retire(drain func()) {
	n.mastership.retiring.Store(true)
	n.reportStage(fsm.Draining)
	drain()
	n.reportStage(fsm.Stopped)
}

// reportStage does not try for long. The leader will see that the process has ended.
func (n *Node) reportStage(stage fsm.Stage) {
	var sentBy route
	poll(n.ctx, min(n.config.ElectionTimeout, dismissalTime), func() (isDone bool) {
		master := n.mastership.get()
		if !n.isOwn(master) || master.Stage >= stage || n.IsCutOff() || len(n.roster()) == 1 {
			return true
		}
		if route, ok := n.route(); ok && route != sentBy {
			n.proposer.send(route, fsm.Propose(fsm.Retirement{Epoch: master.Epoch, Stage: stage}))
			sentBy = route
		}
		return false
	})
}

// retireIfStuck is for a master that answers the leader and yet cannot serve, as when its
// disk hangs or a firewall stops the connections that it dials. It is never silent, so
// it has to say that it has stopped, on the leader's own connection.
func (n *Node) retireIfStuck(step time.Duration) {
	m := &n.mastership
	if !n.IsCutOff() || time.Since(n.clock.get().at) > longestStep {
		m.stuck = 0
		return
	}
	m.stuck += step
	if master := m.get(); m.stuck > dismissalTime && n.isOwn(master) {
		m.stuck = 0
		m.probedOn.Load().Send(peer.Proposal(fsm.Propose(fsm.Retirement{Epoch: master.Epoch, Stage: fsm.Stopped})))
	}
}
