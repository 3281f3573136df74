package cluster

import "time"

const (
	// longestLinger is the shortest wait that Go's timers keep to on an idle node.
	longestLinger = time.Millisecond
	// fewClients are never waited for.
	fewClients = 8
	// After a wait in vain, this many batches leave at once.
	lingerRest = 4
)

// linger decides when a batch is worth sending. Clients that have just been
// answered mostly write again at once. A batch that left without them would cost
// each node a sync for a few commands, and make all the others wait for it.
type linger struct {
	// wanted is how many submissions make the next batch leave before until.
	wanted int
	until  time.Time
	rest   int
	timer  *time.Timer
}

// landed is told how many clients were just answered, and how many are waiting.
func (l *linger) landed(answered, waiting int, now time.Time) {
	l.wanted, l.rest = 0, max(l.rest-1, 0)
	if clients := answered + waiting; clients > fewClients && l.rest == 0 {
		l.wanted, l.until = clients*9/10, now.Add(longestLinger)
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
	if waiting < l.wanted/2 {
		l.rest = lingerRest
	}
	l.wanted, l.timer = 0, nil
	return false
}
