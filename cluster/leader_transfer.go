package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/fsm"
)

// A transfer has two steps. While writes go on, the leader waits for a follower that has
// applied nearly everything, since a new leader serves only once it has applied it all.
// Then it stops appending, and tells that follower to stand once it has the whole log.
//
// Raft's LeadershipTransfer does the second step, but is not used. It refuses writes
// until the goroutine that replicates to the follower takes its message, with no time
// limit, and that goroutine may be sending a snapshot, or waiting for a dead node.

const (
	// successorPatience is how long a follower has to apply what the leader has applied,
	// and so about the most that it can be behind when it takes over.
	successorPatience = time.Second
	// A follower that does not report what it has applied is judged by its log alone,
	// once those that do have had reportersFirst to qualify.
	reportersFirst = beat
)

var (
	errLeaderChanged = errors.New("the leader has just changed")
	errCatchingUp    = errors.New("is still catching up")
)

// handOver returns once this node has stepped down for a follower, or for any if
// named is empty. If it fails, writes have paused for two election timeouts at most.
func (l *leadership) handOver(named string) error {
	l.transferring.Lock()
	defer l.transferring.Unlock()
	successor, err := l.awaitSuccessor(named)
	if err != nil {
		return err
	}
	l.paused.Store(true)
	defer l.paused.Store(false)
	patience := l.node.config.ElectionTimeout
	if !poll(l.ctx, patience, func() bool { return l.hasWholeLog(successor) }) {
		return fmt.Errorf("node %q did not get the last entries in %v", successor, patience)
	}
	l.node.running.Go(func() { // the call may outlast the pause, and only its effect counts
		request := &raft.TimeoutNowRequest{RPCHeader: headerOf(l.node.config.ID)}
		_ = l.core.transport.TimeoutNow(raft.ServerID(successor), "", request, &raft.TimeoutNowResponse{})
	})
	if !poll(l.node.ctx, patience, func() bool { return !l.core.leadsIn(l.term) }) {
		return fmt.Errorf("node %q did not take over in %v", successor, patience)
	}
	return nil
}

func (l *leadership) awaitSuccessor(named string) (string, error) {
	applied := fsm.Index(l.node.replica.applied.Load())
	asked := time.Since(l.began)
	for {
		l.probeAll()
		if !sleep(l.ctx, pulse/10) {
			return "", errLeaderChanged
		}
		waited := time.Since(l.began) - asked
		successor, err := l.successor(named, applied, asked, waited > reportersFirst)
		if !errors.Is(err, errCatchingUp) || waited > successorPatience {
			return successor, err
		}
	}
}

// successor picks a voter that has answered since it was asked, and has applied an
// entry. With orOnlyStored, one that does not report that need only have the entry. Of
// several, it picks the one with the longest log.
func (l *leadership) successor(named string, index fsm.Index, asked time.Duration, orOnlyStored bool) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var best *follower
	err := errors.New("no other node is up")
	switch f := l.follower(named); {
	case named == "":
	case f.id == "":
		return "", fmt.Errorf("there is no node %q", named)
	case !f.voter:
		return "", fmt.Errorf("node %q has no vote yet", named)
	default:
		err = fmt.Errorf("node %q is not answering the leader", named)
	}
	for _, f := range l.followers {
		channel := f.link.Channel()
		if channel == nil || !f.voter || !f.isLive() || (named != "" && named != f.id) {
			continue
		}
		f.showInterest()
		l.noticeCommit(f)
		reached := f.matched
		if channel.ReportsApplied() {
			reached = min(reached, f.ack.Applied)
		}
		isJudged := f.ack.Sent >= asked && (channel.ReportsApplied() || orOnlyStored)
		if reached < index || !isJudged {
			err = fmt.Errorf("node %q %w: it is at entry %d of %d", f.id, errCatchingUp, reached, index)
		} else if best == nil || f.matched > best.matched {
			best = f
		}
	}
	if best == nil {
		return "", err
	}
	return best.id, nil
}

// hasWholeLog also waits for the entries that Raft has been given and is yet to store.
func (l *leadership) hasWholeLog(id string) bool {
	if l.unstoredBytes.Load() > 0 {
		return false
	}
	last, _ := l.core.stores.Log.LastIndex()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.follower(id).matched >= fsm.Index(last)
}

// poll reports whether a condition came to hold in time.
func poll(ctx context.Context, patience time.Duration, holds func() bool) bool {
	for start := time.Now(); !holds(); {
		if time.Since(start) > patience || !sleep(ctx, time.Millisecond) {
			return false
		}
	}
	return true
}
