package usage

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// shardCount splits a database's stamps, so that reads seldom wait for each other.
const shardCount = 256

// id stands for a key. With 40 bits, one key in 100,000 shares its id among ten million. Its hash is never zero.
type id struct {
	shard uint8
	hash  uint32
}

func idOf(key string) id {
	hash := xxhash.Sum64String(key)
	return id{uint8(hash >> 32), max(uint32(hash), 1)}
}

// database has the stamps of one database's keys.
type database struct {
	shards [shardCount]shard
	// size counts the stamps, and peak is the most that there have been since the last pruning.
	size, peak atomic.Int64
}

type shard struct {
	sync.Mutex
	stamps stamps
	// unverified has the stamps that a pruning has yet to find a key for.
	unverified stamps
	// unsent has the stamps that this node's reads have changed.
	unsent []cell
}

// lock returns a key's shard, which the caller must unlock.
func (db *database) lock(key id) *shard {
	s := &db.shards[key.shard]
	s.Lock()
	return s
}

func (s *shard) get(hash uint32) (_ stamp, found bool) {
	if stamp, found := s.stamps.get(hash); found {
		return stamp, true
	}
	return s.unverified.get(hash)
}

func (db *database) put(s *shard, hash uint32, value stamp) {
	if s.stamps.put(hash, value) {
		db.size.Add(1)
	}
}

func (db *database) forget(key id) {
	s := db.lock(key)
	defer s.Unlock()
	s.unverified.remove(key.hash)
	if s.stamps.remove(key.hash) {
		db.size.Add(-1)
	}
}

// prefetch brings the stamps of some keys into the processor's cache, in a loop so short that the
// waits for memory overlap. That gains pipelines 5 to 10%. It passes over a shard that is in use.
func (db *database) prefetch(keys []string) {
	const fewestStamps = 1 << 13 // fewer stay in the cache
	if db.size.Load() < fewestStamps {
		return
	}
	locked, cells := make([]*shard, 0, keyspace.PrefetchLen), make([]*cell, 0, keyspace.PrefetchLen)
	for _, name := range keys {
		if name == "" {
			continue
		}
		key := idOf(name)
		if s := &db.shards[key.shard]; s.TryLock() {
			if locked = append(locked, s); s.stamps.count > 0 {
				cells = append(cells, &s.stamps.cells[s.stamps.home(key.hash)])
			}
		}
	}
	var sum uint32
	for _, c := range cells {
		sum += c.hash
	}
	runtime.KeepAlive(sum) // or the compiler would drop the reads
	for _, s := range locked {
		s.Unlock()
	}
}

func (db *database) eachShard(f func(index uint8, s *shard)) {
	for i := range db.shards {
		s := db.lock(id{shard: uint8(i)})
		f(uint8(i), s)
		s.Unlock()
	}
}

// isBloated reports whether the stamps take far more room than some number of keys need.
func (db *database) isBloated(keys int) bool {
	const spareStamps = 1 << 14
	peak := max(db.peak.Load(), db.size.Load())
	db.peak.Store(peak)
	return peak > 2*int64(keys)+spareStamps
}

// prune keeps only the stamps of the keys that walk shows it, and of those that are used meanwhile.
// Stamps never shrink, and another node may tell of a read after the key has been deleted.
func (db *database) prune(walk func(keep func(key string))) {
	db.eachShard(func(_ uint8, s *shard) {
		db.size.Add(-int64(s.stamps.count))
		s.stamps, s.unverified = stamps{}, s.stamps
	})
	walk(func(name string) {
		key := idOf(name)
		s := db.lock(key)
		defer s.Unlock()
		if value, found := s.get(key.hash); found {
			db.put(s, key.hash, value)
		}
	})
	db.eachShard(func(_ uint8, s *shard) { s.unverified = stamps{} })
	db.peak.Store(0)
}
