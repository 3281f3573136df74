package replica

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// lookInterval is how often the lookout looks, while a renewal or a login waits. So it also
// paces a node's batches of renewals, which gather in the log for as long as an entry takes.
const lookInterval = 10 * time.Millisecond

// Logged is an entry of the log. Entry.Body is nil for one of Raft's own.
type Logged struct {
	Index fsm.Index
	Term  fsm.Term
	Entry fsm.Entry
}

// Lookout serves renewals and logins while the replica is behind its log, as during a slow
// entry. It reads the committed entries that are yet to be applied, and answers by an fsm.Forecast.
type Lookout struct {
	Replica *Replica
	// Committed yields the committed entries after an index, as far as the log has them.
	Committed func(after fsm.Index) iter.Seq[Logged]
	// IsNeeded reports whether a renewal or a login is waiting. Wake is raised when one begins to.
	IsNeeded func() bool
	Wake     sched.Signal
	// Claim returns the node's own renewals, and Applied answers them. See package proposer.
	Claim   fsm.Claim
	Applied func(fsm.BatchID)
	// UsersKnown is told that the replica has the users as they will be at an index.
	UsersKnown func(fsm.Index)

	forecast *fsm.Forecast
	begunAt  time.Time
}

// Run returns when ctx ends.
func (l *Lookout) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.Wake:
		}
		for sched.Sleep(ctx, lookInterval) && l.IsNeeded() {
			l.look()
		}
	}
}

// Foresee returns how far the replica will have got once it has applied all that is committed, which
// must reach an index. Any goroutine may call it.
func (l *Lookout) Foresee(index fsm.Index) (fsm.Progress, error) {
	forecast := fsm.NewForecast(l.Replica.outlook.Load())
	for logged := range l.Committed(forecast.Progress().Index) {
		forecast.Show(logged.Index, logged.Term, logged.Entry, nil)
	}
	if forecast.Progress().Index < index {
		return fsm.Progress{}, errors.New("the log has been compacted meanwhile")
	}
	return forecast.Progress(), nil
}

func (l *Lookout) look() {
	if outlook := l.Replica.outlook.Load(); l.forecast == nil || l.isStale(outlook) {
		l.forecast, l.begunAt = fsm.NewForecast(outlook), time.Now()
	}
	for logged := range l.Committed(l.forecast.Progress().Index) {
		l.show(logged)
	}
	if l.forecast.KeepsUsers() {
		l.UsersKnown(l.forecast.Progress().Index)
	}
}

// isStale weighs two costs. An old forecast is sound, but knows no grant that is newer. A new
// one has to read again all that the replica has yet to apply.
func (l *Lookout) isStale(latest *fsm.Outlook) bool {
	isOvertaken := l.forecast.Progress().Index <= latest.Progress.Index
	return !l.forecast.IsFrom(latest) && (isOvertaken || time.Since(l.begunAt) > 10*lookInterval)
}

func (l *Lookout) show(logged Logged) {
	var claimed *fsm.BatchID
	l.forecast.Show(logged.Index, logged.Term, logged.Entry, func(id fsm.BatchID, isSure func(*fsm.Request) bool) iter.Seq[*fsm.Request] {
		own := l.Claim(id, isSure)
		if own != nil {
			claimed = &id
		}
		return own
	})
	if claimed != nil {
		l.Applied(*claimed)
	}
}
