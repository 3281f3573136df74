package keyspace

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/latchkey-kv/latchkey/internal/logical"
)

// Scope says which keys may be evicted. Attached keys and the streams of feeds never may.
type Scope int

// The scopes of the eviction policies.
const (
	NoKeys Scope = iota
	ExpiringKeys
	AllKeys
)

// evictionPage is how many keys EvictBytes picks at a time.
const evictionPage = 64

// Name is a key of any database.
type Name struct {
	DB  int
	Key string
}

// Candidate is a key that may be evicted.
type Candidate struct {
	Name
	Deadline logical.Time
}

// HasEvictable reports whether a scope has any key.
func (s *Keyspace) HasEvictable(scope Scope) bool {
	for index, db := range s.dbs {
		if count := db.countIn(scope); count > db.attached.len()+len(s.feeds) || (count > 0 && s.hasUnprotected(index, scope)) {
			return true
		}
	}
	return false
}

func (db *database) countIn(scope Scope) int {
	return [...]int{NoKeys: 0, ExpiringKeys: db.ttls.Len(), AllKeys: db.keys.Len()}[scope]
}

func (s *Keyspace) hasUnprotected(index int, scope Scope) bool {
	db := s.dbs[index]
	if scope == ExpiringKeys {
		for place := range db.ttls.Len() {
			if key, _ := db.ttls.At(place); !s.isProtected(index, key) {
				return true
			}
		}
		return false
	}
	unprotected := db.keys.Len() - db.attached.len()
	for _, f := range s.feeds {
		if f.DB == index && db.get(f.Stream).Exists() && !db.attached.has(f.Stream) {
			unprotected--
		}
	}
	return unprotected > 0
}

func (s *Keyspace) isProtected(db int, key string) bool {
	return s.dbs[db].attached.has(key) || s.feeds.writing(db, key) >= 0
}

// Evict removes a key, unless it is missing or outside the scope.
func (s *Keyspace) Evict(name Name, scope Scope, at *logical.Instant) {
	view := s.View(name.DB, at)
	value := view.getForWrite(name.Key)
	isInScope := scope == AllKeys || (scope == ExpiringKeys && value.Deadline != logical.Never)
	if value.Exists() && isInScope && !s.isProtected(name.DB, name.Key) {
		s.discard(s.remove(name.DB, name.Key))
		s.changed(name.DB, name.Key, ClassEvicted, Evicted)
	}
}

// EvictBytes frees some bytes, or else all that it can, and picks the same keys on every replica.
// Of expiring keys it takes those that are due first. Of all keys it takes some at random.
func (s *Keyspace) EvictBytes(bytes int64, scope Scope, random uint64, at *logical.Instant) {
	if target := s.Bytes() - bytes; scope == ExpiringKeys {
		s.evictFirstDue(target, at)
	} else if !s.isBySlot || !s.evictScattered(target, random, at) {
		s.evictAtRandom(target, random, at)
	}
}

// evictScattered draws each key by itself, since a run of a shard's keys may all be of one tag.
// It gives up, and reports false, once it finds only keys that are protected.
func (s *Keyspace) evictScattered(target int64, random uint64, at *logical.Instant) bool {
	const step = 0x9e3779b97f4a7c15 // the golden ratio's fraction, whose multiples spread evenly
	for misses := 0; s.Bytes() > target; random += step {
		before := s.dbs[0].keys.Len()
		if before == 0 || misses == evictionPage {
			return false
		}
		rank, _ := bits.Mul64(random, uint64(before))
		s.Evict(Name{0, s.dbs[0].keys.At(int(rank)).Key()}, AllKeys, at)
		misses++
		if s.dbs[0].keys.Len() < before {
			misses = 0
		}
	}
	return true
}

func (s *Keyspace) evictAtRandom(target int64, random uint64, at *logical.Instant) {
	first, cursor := s.randomPlace(random)
	var keys []string
	for i := range len(s.dbs) + 1 { // the first database comes again, for the keys before the cursor
		db := (first + i) % len(s.dbs)
		for more := true; more; more = cursor != 0 {
			keys = keys[:0]
			cursor = s.dbs[db].keys.Scan(cursor, evictionPage, func(e entry) { keys = append(keys, e.Key()) })
			for _, key := range keys {
				if s.Evict(Name{db, key}, AllKeys, at); s.Bytes() <= target {
					return
				}
			}
		}
	}
}

// evictFirstDue doubles its pages, since each goes through the protected keys that are due before it.
func (s *Keyspace) evictFirstDue(target int64, at *logical.Instant) {
	for count := evictionPage; ; count *= 2 {
		page := s.firstEvictable(count)
		for _, victim := range page {
			if s.Evict(victim.Name, ExpiringKeys, at); s.Bytes() <= target {
				return
			}
		}
		if len(page) < count {
			return
		}
	}
}

// firstEvictable returns up to count keys that are not protected, in the order in which they are due.
func (s *Keyspace) firstEvictable(count int) (found []Candidate) {
	for index, db := range s.dbs {
		most := len(found) + count
		for key, deadline := range db.ttls.Ascend() {
			if len(found) == most {
				break
			}
			if !s.isProtected(index, key) {
				found = append(found, Candidate{Name{index, key}, deadline})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Candidate) int { return cmp.Compare(a.Deadline, b.Deadline) })
	return found[:min(count, len(found))]
}

// randomPlace returns the database and the cursor of one key, each being as likely as any other.
func (s *Keyspace) randomPlace(random uint64) (index int, cursor uint64) {
	rank := int(random % uint64(max(s.countIn(AllKeys), 1)))
	for index, db := range s.dbs {
		if rank < db.keys.Len() {
			return index, uint64(db.keys.At(rank).Hash())
		}
		rank -= db.keys.Len()
	}
	return 0, 0
}

func (s *Keyspace) countIn(scope Scope) (keys int) {
	for _, db := range s.dbs {
		keys += db.countIn(scope)
	}
	return keys
}
