package leader

import (
	"errors"
	"fmt"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// successorTimeout is how long a follower has to apply what the leader has applied,
	// and so about the most that it can be behind when it takes over.
	successorTimeout = time.Second
	// A follower that does not report what it has applied is judged by its log alone,
	// once those that do have had reportersFirst to qualify.
	reportersFirst = peer.ProbeInterval
)

// The reasons for which a transfer may succeed later.
var (
	ErrChanged    = errors.New("the leader has just changed")
	ErrCatchingUp = errors.New("is still catching up")
)

// transfer hands the leadership over. While writes go on, it waits for a follower that has
// applied nearly everything, since a new leader serves only once it has applied it all.
type transfer struct {
	log      Log
	progress *progress
	applied  func() fsm.Index

	// underWay is held during a transfer.
	underWay sched.Gate
}

// handOver returns once this node has stepped down for a follower, or for any if named is empty.
func (t *transfer) handOver(named string) error {
	t.underWay.Lock()
	defer t.underWay.Unlock()
	applied := t.applied()
	for asked := t.progress.probeAll(); ; t.progress.probeAll() {
		if !sched.Sleep(t.log.Context(), pollInterval/2) {
			return ErrChanged
		}
		waited := t.progress.age() - asked
		successor, err := t.successor(named, applied, asked, waited > reportersFirst)
		if err == nil {
			return t.log.HandOver(successor)
		}
		if !errors.Is(err, ErrCatchingUp) || waited > successorTimeout {
			return err
		}
	}
}

// successor picks a voter that has answered since it was asked, and has applied an
// entry. With orOnlyStored, one that does not report that need only have the entry. Of
// several, it picks the one with the longest log.
func (t *transfer) successor(named string, index fsm.Index, asked time.Duration, orOnlyStored bool) (best string, _ error) {
	err := errors.New("no other node is up")
	switch f := t.progress.get(named); {
	case named == "":
	case f.ID == "":
		return "", fmt.Errorf("there is no node %q", named)
	case !f.Voter:
		return "", fmt.Errorf("node %q has no vote yet", named)
	default:
		err = fmt.Errorf("node %q is not answering the leader", named)
	}
	for _, f := range t.progress.list() {
		remote := t.progress.links.Remote(f.ID)
		if remote == nil || !f.Voter || !t.progress.isLive(f.ID) || (named != "" && named != f.ID) {
			continue
		}
		t.log.Expect(f.ID)
		reached := t.log.Matched(f.ID)
		if remote.ReportsApplied() {
			reached = min(reached, f.ack.Applied)
		}
		isJudged := f.ack.Sent >= asked && (remote.ReportsApplied() || orOnlyStored)
		if reached < index || !isJudged {
			err = fmt.Errorf("node %q %w: it is at entry %d of %d", f.ID, ErrCatchingUp, reached, index)
		} else if best == "" || t.log.Matched(f.ID) > t.log.Matched(best) {
			best = f.ID
		}
	}
	if best == "" {
		return "", err
	}
	return best, nil
}
