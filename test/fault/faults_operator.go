package fault

import (
	"time"
)

func (i injection) snapshot() string {
	return ids(only(i.victims()[:1+i.random.IntN(len(i.members))], func(node *Node) bool {
		if !node.Up() {
			return false
		}
		return i.ask(node, "RAFT.SNAPSHOT").mayHaveActed()
	}))
}

// transfer is asked for again if it fails or takes long, as an operator would.
func (i injection) transfer() string {
	leader := i.leader()
	if leader == nil {
		return ""
	}
	to := only(i.victims(), func(node *Node) bool { return node != leader })[0]
	i.lastVictim = to
	mayHaveActed := false
	for range 1 + i.random.IntN(3) {
		reply := i.ask(leader, "RAFT.TRANSFER", to.ID)
		mayHaveActed = mayHaveActed || reply.mayHaveActed()
		if reply.outcome == answered && reply.Type != '-' {
			break
		}
	}
	if !mayHaveActed {
		return ""
	}
	return leader.ID + " to " + to.ID
}

// backup goes on through the faults that follow. Its workload checks the file.
func (i injection) backup() string {
	if i.round.backups == nil {
		return ""
	}
	how := ""
	if leader := i.leader(); leader != nil && i.random.IntN(2) == 0 {
		// The tool reads from the first follower, which a longer delay would make a candidate.
		const lag = 250 * time.Millisecond
		source := only(i.members, func(n *Node) bool { return n != leader })[0]
		i.Delay(leader, source, lag)
		time.Sleep(lag)
		how = ", while " + source.ID + " lags"
	}
	return "to " + i.round.backups.begin().file + how
}
