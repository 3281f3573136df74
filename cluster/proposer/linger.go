package proposer

import (
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const (
	// A batch waits for more commands for at most the time of the last commit, plus
	// turnaround for each client that has to get its reply and write again.
	turnaround    = 40 * time.Microsecond
	longestLinger = 5 * time.Millisecond
	// After a wait in vain, the next few batches do not wait. Their number doubles each time.
	fewestSkips, mostSkips = 4, 256
)

// linger decides whether a batch waits for more commands. Clients that have just been
// answered mostly write again at once. A batch that left without them would cost each
// node a sync for a few commands, and they would all have to wait for it. In the same
// way a lock's last holder queues again just before the next holder releases.
type linger struct {
	// The next batch leaves once it has wanted submissions, or else at until.
	wanted int
	until  time.Time
	timer  *time.Timer
	// skipping counts down the batches that do not wait, from skips.
	skipping, skips int
}

// applied is told how many clients a batch has answered, how many others are waiting,
// and how long it took to commit.
func (l *linger) applied(answered, waiting int, took time.Duration, now time.Time) {
	l.wanted, l.skipping = 0, max(l.skipping-1, 0)
	if clients := answered + waiting; clients > 1 && l.skipping == 0 {
		l.wanted = clients - clients/20
		l.until = now.Add(min(took+time.Duration(clients)*turnaround, longestLinger))
	}
}

// holds reports whether a batch should wait. If so, wake is raised when its time is up.
func (l *linger) holds(waiting int, now time.Time, wake sched.Signal) bool {
	if waiting < l.wanted && now.Before(l.until) {
		if l.timer == nil {
			l.timer = time.AfterFunc(l.until.Sub(now), wake.Raise)
		}
		return true
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	// Go's timers can be a millisecond late. A wait that overran was in vain, even if the clients came.
	if l.wanted > 0 && !now.Before(l.until) {
		l.skips = min(max(2*l.skips, fewestSkips), mostSkips)
		l.skipping = l.skips
	} else if l.wanted > 0 {
		l.skips = l.skips * 3 / 4
	}
	l.wanted, l.timer = 0, nil
	return false
}
