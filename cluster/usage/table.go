// Package usage knows when each key was last used, and how often it is. The leader evicts by
// that, and OBJECT reports it.
//
// None of it is replicated state, since a read writes nothing. Each node sees every write as it
// applies the log, and tells the others of its own clients' reads, in messages that may be lost.
// A node that starts, or catches up by a snapshot, takes all keys to have been used just then.
package usage

import (
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// Config is what a Table needs of its node.
type Config struct {
	Random func() uint64
	// Broadcast sends a message to the other members.
	Broadcast func(peer.Uses)
	// Scan is SCAN on the node's replica.
	Scan func(db int, cursor uint64) (keys []string, next uint64)
}

// Table is safe for concurrent use. It takes 10 to 15 bytes for each key that has been used.
type Table struct {
	config Config
	rules  atomic.Pointer[rules]
	// A database is nil until one of its keys is used. Keys with no stamp were last used at since.
	dbs   [limits.Databases]atomic.Pointer[database]
	since [limits.Databases]atomic.Int64

	hasUnsent sched.Signal
	bloated   chan int
}

// New returns an empty Table.
func New(config Config) *Table {
	t := &Table{config: config, hasUnsent: sched.NewSignal(), bloated: make(chan int)}
	t.rules.Store(&rules{})
	return t
}

// Follow must be called after each entry.
func (t *Table) Follow(figures *fsm.Figures, now logical.Time) {
	if old := t.rules.Load(); *old != rules(figures.Eviction) {
		next := rules(figures.Eviction)
		t.rules.Store(&next)
		if next.counts() != old.counts() {
			t.ResetAll(now)
		}
	}
	for index := range t.dbs {
		if db := t.dbs[index].Load(); db != nil && db.isBloated(figures.Databases[index].Keys) {
			select {
			case t.bloated <- index:
			default: // a pruning is under way
			}
		}
	}
}

// Reset takes all keys of a database to be new.
func (t *Table) Reset(db int, now logical.Time) {
	t.since[db].Store(int64(now))
	t.dbs[db].Store(nil)
}

// ResetAll is Reset for every database.
func (t *Table) ResetAll(now logical.Time) {
	for db := range t.dbs {
		t.Reset(db, now)
	}
}

// Changed notes an event on a key.
func (t *Table) Changed(name keyspace.Name, event keyspace.Event, now logical.Time) {
	if event.EndsKey() {
		t.database(name.DB).forget(idOf(name.Key))
		return
	}
	r := t.rules.Load()
	t.update(name.DB, idOf(name.Key), func(old stamp, found bool) stamp {
		if !found || !r.counts() {
			return r.at(now)
		}
		if event == "expire" { // it follows the write of SET with a TTL, which is one use
			return r.merged(old, old, now)
		}
		return r.used(old, now, t.config.Random)
	})
}

// Read notes that a client of this node has read a key.
func (t *Table) Read(name keyspace.Name, now logical.Time) {
	r := t.rules.Load()
	if r.Policy.Order == state.LeastRecentlyModified {
		return
	}
	db, key := t.database(name.DB), idOf(name.Key)
	s := db.lock(key)
	defer s.Unlock()
	old := t.stampIn(s, name.DB, key, r)
	if next := r.used(old, now, t.config.Random); next != old {
		db.put(s, key.hash, next)
		t.queue(s, cell{key.hash, next})
	}
}

// Worth is lowest for the key that an LRU, LRM or LFU policy should evict first.
func (t *Table) Worth(name keyspace.Name, now logical.Time) int64 {
	r := t.rules.Load()
	return r.worth(t.stampOf(name, r), now)
}

// IdleSeconds implements state.Usage.
func (t *Table) IdleSeconds(name keyspace.Name, now logical.Time) int64 {
	r := t.rules.Load()
	return int64(r.age(t.stampOf(name, r), now) / ticksPerSecond)
}

// Frequency implements state.Usage.
func (t *Table) Frequency(name keyspace.Name, now logical.Time) int64 {
	r := t.rules.Load()
	return r.count(t.stampOf(name, r), now)
}

// SetIdleSeconds implements state.Usage.
func (t *Table) SetIdleSeconds(name keyspace.Name, seconds int64, now logical.Time) {
	const longest = (1<<32 - 2*mostLead) / ticksPerSecond
	if r := t.rules.Load(); !r.counts() {
		t.update(name.DB, idOf(name.Key), func(stamp, bool) stamp { return r.at(now) - stamp(min(seconds, longest)*ticksPerSecond) })
	}
}

// SetFrequency implements state.Usage.
func (t *Table) SetFrequency(name keyspace.Name, frequency int64, now logical.Time) {
	if r := t.rules.Load(); r.counts() {
		t.update(name.DB, idOf(name.Key), func(stamp, bool) stamp { return r.at(now).withCount(frequency) })
	}
}

// Prefetch implements state.Usage.
func (t *Table) Prefetch(index int, keys [keyspace.PrefetchLen]string) {
	if db := t.dbs[index].Load(); db != nil {
		db.prefetch(keys[:])
	}
}

func (t *Table) database(index int) *database {
	for {
		if db := t.dbs[index].Load(); db != nil {
			return db
		}
		t.dbs[index].CompareAndSwap(nil, new(database))
	}
}

func (t *Table) update(index int, key id, change func(old stamp, found bool) stamp) {
	db := t.database(index)
	s := db.lock(key)
	defer s.Unlock()
	old, found := s.get(key.hash)
	if next := change(old, found); next != old || !found {
		db.put(s, key.hash, next)
	}
}

func (t *Table) stampOf(name keyspace.Name, r *rules) stamp {
	key := idOf(name.Key)
	s := t.database(name.DB).lock(key)
	defer s.Unlock()
	return t.stampIn(s, name.DB, key, r)
}

func (t *Table) stampIn(s *shard, db int, key id, r *rules) stamp {
	if known, found := s.get(key.hash); found {
		return known
	}
	return r.at(logical.Time(t.since[db].Load()))
}
