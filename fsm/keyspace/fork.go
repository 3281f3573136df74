package keyspace

import (
	"slices"
	"sync"

	"github.com/latchkey-kv/latchkey/internal/logical"
)

// succession says whether a fork has taken the place of a Keyspace. The fork takes over the
// TTL heaps, which are not copy-on-write, so a read holds the lock while it looks at one.
type succession struct {
	sync.RWMutex
	isOutdated bool
}

// Fork returns the Keyspace that writes go on in, in constant time. This one never changes
// again, so the reads that are using it may take as long as they like.
func (s *Keyspace) Fork() *Keyspace {
	s.succession.Lock()
	defer s.succession.Unlock()
	s.succession.isOutdated = true
	next := &Keyspace{Notify: s.Notify, watches: s.watches.clone(), feeds: slices.Clone(s.feeds), seed: s.seed, epoch: s.epoch + 1, observer: s.observer}
	next.holdsExpiry = s.holdsExpiry
	next.isBySlot = s.isBySlot
	for i, db := range s.dbs {
		next.dbs[i] = &database{keys: db.keys.Clone(), ttls: db.ttls, bytes: db.bytes, attached: db.attached.clone(), timedHashes: db.timedHashes.Clone()}
	}
	return next
}

// IsOutdated reports whether there is a fork. If not, no key has changed since the read began.
func (s *Keyspace) IsOutdated() bool {
	s.succession.RLock()
	defer s.succession.RUnlock()
	return s.succession.isOutdated
}

// countDue counts the keys of a database whose own deadlines have passed, and that are yet to be swept.
func (s *Keyspace) countDue(db *database, at *logical.Instant) (due int) {
	if s.holdsExpiry {
		return 0
	}
	if due, isKnown := s.countDueInHeap(db, at); isKnown {
		return due
	}
	for e := range db.keys.All() {
		if at.Passed(deadlineOf(e)) {
			due++
		}
	}
	return due
}

func (s *Keyspace) countDueInHeap(db *database, at *logical.Instant) (due int, isKnown bool) {
	s.succession.RLock()
	defer s.succession.RUnlock()
	if s.succession.isOutdated {
		return 0, db.ttls.Len() == 0
	}
	return db.ttls.CountDue(at.Passed), true
}
