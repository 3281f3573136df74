package raftx

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// HandOver stops appending, tells a follower to stand once it has the whole log, and
// returns once this node has stepped down. If it fails, writes have paused for two
// election timeouts at most. Only one call may be under way.
//
// Raft's LeadershipTransfer is not used. It refuses writes until the goroutine that
// replicates to the follower takes its message, with no time limit, and that goroutine
// may be sending a snapshot, or waiting for a dead node.
func (l *Leader) HandOver(successor string) error {
	l.paused.Store(true)
	defer l.paused.Store(false)
	config := &l.raft.config
	if !sched.Poll(l.ctx, time.Millisecond, config.ElectionTimeout, func() bool { return l.hasWholeLog(successor) }) {
		return fmt.Errorf("node %q did not get the last entries in %v", successor, config.ElectionTimeout)
	}
	go func() { // the call may outlast the pause, and only its effect counts
		_ = config.Network.Call(successor, &raft.TimeoutNowRequest{RPCHeader: headerOf(config.ID)}, &raft.TimeoutNowResponse{}, nil)
	}()
	if !sched.Poll(l.raft.ctx, time.Millisecond, config.ElectionTimeout, func() bool { return !l.IsCurrent() }) {
		return fmt.Errorf("node %q did not take over in %v", successor, config.ElectionTimeout)
	}
	return nil
}

// hasWholeLog also waits for the entries that Raft has been given and is yet to store.
func (l *Leader) hasWholeLog(id string) bool {
	if l.unstoredBytes.Load() > 0 {
		return false
	}
	last, _ := l.raft.stores.Log.LastIndex()
	return l.Matched(id) >= fsm.Index(last)
}
