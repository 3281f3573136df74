package fault

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
	"github.com/latchkey-kv/latchkey/test/harness"
)

func (i injection) snapshot() string {
	return ids(only(i.victims()[:1+i.random.IntN(len(i.Nodes))], func(node *harness.Node) bool {
		return node.Up() && i.ask(node, "RAFT.SNAPSHOT").Type != '-'
	}))
}

func (i injection) transfer() string {
	leader, to := i.leader(), oneOf(i.random, i.Nodes...)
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
		source := only(i.Nodes, func(n *harness.Node) bool { return n != leader })[0]
		i.Delay(leader, source, lag)
		time.Sleep(lag)
		how = ", while " + source.ID + " lags"
	}
	return "to " + i.round.backups.begin().file + how
}

// replace gives a member's seat to a blank node. The operator's part overlaps no
// other fault, but the newcomer's joining does.
func (i injection) replace() string {
	i.endFaults()
	i.awaitRecovery()
	nodes := i.victims()
	old, other := nodes[0], nodes[1]
	harness.Eventually(i.round.trial, "every member to have a vote", func() error {
		if voters := other.Info("raft")["raft_voters"]; voters != strconv.Itoa(len(nodes)) {
			return fmt.Errorf("the voters are %s", voters)
		}
		return nil
	})
	if i.random.IntN(2) == 0 {
		i.kill(nodes[:1])
	}
	i.order(other, "there is no node", "RAFT.REMOVE", old.ID)
	if old.Launched() {
		old.Abort() // it may have heard, and be exiting
		old.Wait()
	}
	if err := disk.Wipe(old.Dir); err != nil {
		i.round.trial.Fatalf("%v", err)
	}
	i.order(other, "there is already a node", "RAFT.ADD", old.ID, old.PeerAddr)
	i.launch(old)
	return old.ID
}

// order repeats a command until it succeeds, or is refused as already done.
func (i injection) order(node *harness.Node, alreadyDone string, args ...string) {
	harness.Eventually(i.round.trial, args[0], func() error {
		if _, err := node.Try(args...); err != nil && !strings.Contains(err.Error(), alreadyDone) {
			return err
		}
		return nil
	})
}
