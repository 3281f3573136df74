package fault

import (
	"time"
)

func (i injection) snapshot() string {
	return ids(only(i.victims()[:1+i.random.IntN(len(i.members))], func(node *Node) bool {
		return node.Up() && i.ask(node, "RAFT.SNAPSHOT").Type != '-'
	}))
}

func (i injection) transfer() string {
	leader, to := i.leader(), oneOf(i.random, i.members...)
	if leader == nil || leader == to || i.ask(leader, "RAFT.TRANSFER", to.ID).Type == '-' {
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
