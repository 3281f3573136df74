package cluster

import "time"

const (
	// A wait is worth as long as a batch takes to commit, and beyond that the time that
	// it takes to answer each client and hear from it again.
	turnaround    = 40 * time.Microsecond
	longestLinger = 5 * time.Millisecond
	// After a wait in vain, some batches leave at once: more, the more often it happens.
	shortestRest, longestRest = 4, 256
)

// linger decides when a batch is worth sending. Clients that have just been
// answered mostly write again at once. A batch that left without them would cost
// each node a sync for a few commands, and make all the others wait for it. So
// would a lock's last holder, queueing again just before the next one releases.
type linger struct {
	// wanted is how many submissions make the next batch leave before until.
	wanted int
	until  time.Time
	timer  *time.Timer
	// resting counts down the batches of a rest, and rest is how long the last one was.
	resting, rest int
}

// landed is told how many clients were just answered, after how long a commit, and
// how many are waiting.
func (l *linger) landed(answered, waiting int, took time.Duration, now time.Time) {
	l.wanted, l.resting = 0, max(l.resting-1, 0)
	if clients := answered + waiting; clients > 1 && l.resting == 0 {
		l.wanted = clients - clients/20
		l.until = now.Add(min(took+time.Duration(clients)*turnaround, longestLinger))
	}
}

// holds reports whether a batch should wait. If so, wake is raised when its time is up.
func (l *linger) holds(waiting int, now time.Time, wake signal) bool {
	if waiting < l.wanted && now.Before(l.until) {
		if l.timer == nil {
			l.timer = time.AfterFunc(l.until.Sub(now), wake.raise)
		}
		return true
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	// Go's timers may be a millisecond late, and clients that come by then are too.
	if l.wanted > 0 && !now.Before(l.until) {
		l.rest = min(max(2*l.rest, shortestRest), longestRest)
		l.resting = l.rest
	} else if l.wanted > 0 {
		l.rest = l.rest * 3 / 4
	}
	l.wanted, l.timer = 0, nil
	return false
}
