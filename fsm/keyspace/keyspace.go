package keyspace

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// Observer is how a node learns what its replica is doing. Calls come in log
// order, from within a write. They must not call back or change the state, and
// must copy the strings that they keep.
type Observer interface {
	// KeyChanged reports an event on a key, such as "set" or "expired".
	KeyChanged(db int, key string, event Event)
	// FieldsExpired reports how many fields of a hash have been removed for their deadlines.
	FieldsExpired(count int)
	// DatabaseReplaced reports that a database, or EveryDatabase, was flushed or swapped.
	DatabaseReplaced(db int)
	// Publish delivers a message, and returns how many subscribers got it here.
	Publish(channel, message string) int
	// Discarded reports that large values have been unlinked.
	Discarded(values int, bytes int64)
}

// EveryDatabase stands for all of them in an Observer's DatabaseReplaced.
const EveryDatabase = -1

// Keyspace is all the databases.
type Keyspace struct {
	// Notify selects the events that are published.
	Notify Class

	dbs      [limits.Databases]*database
	watches  watches
	feeds    feeds
	seed     datastructs.Seed
	epoch    epoch
	observer Observer
	isBySlot bool // see OrderBySlot

	feedEntries   datastructs.Log[feedEntry] // see WriteFeeds
	timersStarted int
	succession    succession
	holdsExpiry   bool

	journal     *journal // nil outside a transaction
	idleJournal journal
}

// New returns an empty Keyspace.
func New(seed datastructs.Seed, observer Observer) *Keyspace {
	s := &Keyspace{watches: newWatches(seed), seed: seed, epoch: 1, observer: observer}
	for i := range s.dbs {
		s.dbs[i] = newDatabase(seed)
	}
	return s
}

// Bytes estimates the memory that all keys take, from their contents alone.
func (s *Keyspace) Bytes() (total int64) {
	for _, db := range s.dbs {
		total += db.bytes
		if db.attached != nil {
			total += db.attached.bytes
		}
	}
	return total
}

// MeanBytes returns the size of the average key, and at least 1.
func (s *Keyspace) MeanBytes() int64 { return max(s.Bytes()/int64(max(s.countIn(AllKeys), 1)), 1) }

// Len returns the number of keys in all databases at an instant.
func (s *Keyspace) Len(at *logical.Instant) (keys int) {
	for db := range s.dbs {
		view := s.View(db, at)
		inView, _ := view.Len()
		keys += inView
	}
	return keys
}

// Size counts a database's keys, those of them that have a deadline, and the hashes that have
// deadlines on fields. Keys that have expired count until they are swept.
type Size struct{ Keys, Expiring, TimedHashes int }

// Sizes returns that of each database.
func (s *Keyspace) Sizes() (sizes [limits.Databases]Size) {
	for i, db := range s.dbs {
		sizes[i] = Size{db.keys.Len(), db.ttls.Len(), db.timedHashes.Len()}
	}
	return sizes
}

// TimersStarted rises whenever a key or a field that had no deadline is given one. It is not
// in snapshots: only the difference between two calls means anything.
func (s *Keyspace) TimersStarted() int { return s.timersStarted }

// HoldExpiry keeps everything past its deadline, or ends that. It is not in snapshots.
func (s *Keyspace) HoldExpiry(holds bool) { s.holdsExpiry = holds }

// NextDeadline returns when a key or a field is next due, or logical.Never.
func (s *Keyspace) NextDeadline() logical.Time { return s.firstDue().deadline }

// Sweep removes up to limit keys and fields whose deadlines have passed, oldest first.
// They have been invisible since then: this frees them, and announces it.
func (s *Keyspace) Sweep(at *logical.Instant, limit int) {
	for limit > 0 {
		switch first := s.firstDue(); {
		case !at.Passed(first.deadline):
			return
		case first.isOfField:
			limit -= s.sweepFields(first.db, first.key, at, limit)
		default:
			s.expire(first.db, first.key)
			limit--
		}
	}
}

// MeanDeadlines returns the average deadline of each database's keys, or logical.Never if none has one.
func (s *Keyspace) MeanDeadlines() (means [limits.Databases]logical.Time) {
	for i, db := range s.dbs {
		means[i] = db.ttls.MeanDeadline()
	}
	return means
}

// Flush empties a database in constant time, but for the streams of its feeds.
func (s *Keyspace) Flush(index int) { s.replaceDatabase(index, s.emptyDatabase(), flushed) }

// FlushAll is Flush for every database.
func (s *Keyspace) FlushAll() {
	for index := range s.dbs {
		s.replaceQuietly(index, s.emptyDatabase(), flushed)
	}
	s.observer.DatabaseReplaced(EveryDatabase)
}

func (s *Keyspace) replaceDatabase(index int, next *database, event Event) {
	s.replaceQuietly(index, next, event)
	s.observer.DatabaseReplaced(index)
}

func (s *Keyspace) replaceQuietly(index int, next *database, event Event) {
	s.saveDatabases()
	old, streams := s.dbs[index], s.takeStreams(index)
	s.touchPresent(index, old)
	s.dbs[index] = next
	s.returnStreams(index, streams, event)
	if old.keys.Len() > largeLen || old.bytes > largeBytes {
		s.observer.Discarded(old.keys.Len(), old.bytes)
	}
}

// Swap exchanges the contents of two databases, but for the streams of their feeds.
func (s *Keyspace) Swap(a, b int) {
	if a == b {
		return
	}
	s.saveDatabases()
	streamsOfA, streamsOfB := s.takeStreams(a), s.takeStreams(b)
	s.dbs[a], s.dbs[b] = s.dbs[b], s.dbs[a]
	s.returnStreams(a, streamsOfA, swapped)
	s.returnStreams(b, streamsOfB, swapped)
	for _, index := range [...]int{a, b} {
		s.touchPresent(index, s.dbs[a])
		s.touchPresent(index, s.dbs[b])
		s.observer.DatabaseReplaced(index)
	}
}

// due is a deadline of a key, or of one of its fields.
type due struct {
	db        int
	key       string
	deadline  logical.Time
	isOfField bool
}

func (s *Keyspace) firstDue() (first due) {
	if s.holdsExpiry {
		return due{}
	}
	for i, db := range s.dbs {
		if key, deadline := db.ttls.First(); logical.Earliest(first.deadline, deadline) != first.deadline {
			first = due{i, key, deadline, false}
		}
		if hash := db.firstTimedHash(); logical.Earliest(first.deadline, hash.first) != first.deadline {
			first = due{i, hash.key, hash.first, true}
		}
	}
	return first
}

func (s *Keyspace) expire(db int, key string) {
	s.discard(s.remove(db, key))
	s.changed(db, key, ClassExpired, Expired)
}

func (s *Keyspace) discard(value Value) {
	if value.isLarge() {
		s.observer.Discarded(1, value.Object.Bytes())
	}
}
