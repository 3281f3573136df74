package state

import (
	"cmp"
	"iter"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// IsSettled reports that Settle has nothing to do, as after any read.
func (s *State) IsSettled() bool { return !s.Locks.HasEvents() && !s.Keys.HasFeedEntries() }

// Settle does what follows from the changes so far, before another command can see them. It records the
// locks' events, deletes the keys of grants that have ended, and then writes the feeds. origin is the call
// that made the changes, if any. It returns the number and the size of the feeds' new entries.
func (s *State) Settle(at *logical.Instant, origin lock.Origin) (entries, bytes int) {
	s.Locks.TakeEvents(origin, func(e lock.Event) {
		s.history.Add(e, at.Now, s.historyBound())
		s.Observer.LockChanged(e)
		if e.Grant.HasKeys {
			s.Keys.DeleteAttached(keyspace.Grant{Token: int64(e.Grant.Token), Lock: e.Grant.Name}, at)
		}
	})
	if !s.Keys.HasFeedEntries() {
		return 0, 0
	}
	return s.Keys.WriteFeeds(at, s.Ceiling())
}

// LockHistory yields the latest grants and endings, newest first. Later writes do not change what it yields.
func (s *State) LockHistory() iter.Seq[lock.Record] {
	return s.history.Newest(s.Settings.LockHistoryLen)
}

func (s *State) historyBound() lock.HistorySize {
	return lock.HistorySize{Records: s.Settings.LockHistoryLen, Bytes: cmp.Or(s.Memory.LockHistory(), limits.LockHistoryBytes)}
}
