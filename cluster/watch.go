package cluster

import (
	"time"

	"github.com/latchkey-kv/latchkey/cluster/contact"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// watchInterval is how often, on average, a node that does not lead looks at its timeouts.
const watchInterval = 50 * time.Millisecond

// watch is the node's timer: it ends the waits that have gone on too long.
func (n *Node) watch() {
	for sched.Sleep(n.ctx, n.untilNextWatch()) {
		now := time.Now()
		change := n.contact.Update(now, n.contactState())
		if change.CutOff {
			n.config.Logger.Warn("this node cannot serve, and is closing its clients' connections so that they try another")
			n.config.Observer.CutOff()
			now = now.Add(n.config.RequestTimeout + time.Hour) // past every deadline
		}
		n.proposer.Expire(now)
		n.reader.Expire(now)
		n.master.NoteLeader()
		n.master.RetireIfStuck(change.Step, n.clock.Latest().Age())
		raft := n.raft.Load()
		if raft == nil {
			continue
		}
		raft.CheckDisk()
		latest := n.members.Relink()
		raft.CheckOnLeader(n.clock.Latest().Term > 0, len(latest) == 1 && latest[0].ID == n.config.ID)
		if change.Gap {
			n.running.Go(n.replica.ReportGap) // which waits for the entry that is being applied
		}
	}
}

func (n *Node) untilNextWatch() time.Duration {
	if n.leading() != nil {
		return sched.UntilTick(peer.ProbeInterval)
	}
	// Followers that found the leader missing in step would split their votes.
	return watchInterval/2 + time.Duration(n.config.Random()%uint64(watchInterval))
}

func (n *Node) contactState() (state contact.State) {
	select {
	case <-n.Removed():
		state.IsRemoved = true
	default:
	}
	route, hasLeader := n.route()
	if !hasLeader {
		return state
	}
	state.HasLeader, state.CanServe = true, n.hasCaughtUp() && !n.raft.Load().IsStalled()
	state.Silence = n.clock.Latest().Age()
	if channel, isRemote := route.Leader.(*peer.Channel); isRemote { // a reading shows only that this node hears the leader
		state.Silence = max(state.Silence, time.Since(channel.AnsweredAt()))
	}
	return state
}
