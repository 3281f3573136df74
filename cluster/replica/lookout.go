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

// Lookout serves renewals and logins while the replica is busy with a slow entry. It
// reads what is committed behind that entry, and answers by an fsm.Forecast.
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
}

// Run returns when ctx ends.
func (l *Lookout) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.Wake:
		}
		for l.IsNeeded() {
			before := l.Replica.outlook.Load()
			if !sched.Sleep(ctx, lookInterval) {
				return
			}
			if l.Replica.outlook.Load() == before {
				l.look(before)
			} else {
				l.forecast = nil
			}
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

func (l *Lookout) look(outlook *fsm.Outlook) {
	if l.forecast == nil || !l.forecast.IsFrom(outlook) {
		l.forecast = fsm.NewForecast(outlook)
	}
	for logged := range l.Committed(l.forecast.Progress().Index) {
		l.show(logged)
	}
	if l.forecast.KeepsUsers() {
		l.UsersKnown(l.forecast.Progress().Index)
	}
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
