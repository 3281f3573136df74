package fault

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// The other workloads' keys take under half of cacheBytes.
	cacheBytes, cachedValueBytes, cacheKeys = 2 << 20, 64 << 10, 200

	// cacheScript makes a large value from a small request, since the log's bytes cost real time.
	cacheScript = `redis.call('SET', KEYS[1], KEYS[1], 'EX', 3600) redis.call('SETRANGE', KEYS[1], ARGV[1], '.')`
)

// runs reports whether a round has a workload. One round in five evicts keys with TTLs, and leaves out the workloads that count on them.
func (r *round) runs(workload string) bool {
	evicts := isChosen("cache", r.Workloads) && (len(r.Workloads) > 0 || r.Seed%5 == 0)
	if r.Shards > 0 && slices.Contains(unshardedWorkloads, workload) {
		return false
	}
	switch workload {
	case "cache":
		return evicts
	case "deadlines", "recipe":
		return !evicts && isChosen(workload, r.Workloads)
	}
	return isChosen(workload, r.Workloads)
}

// cache writes more than fits, with TTLs, and reads it back. The other workloads show that no other key is evicted.
type cache struct {
	*round
	written atomic.Int64
}

func newCache(r *round) workload { return &cache{round: r} }

func (w *cache) start() {
	policy := oneOf(w.seeds, "volatile-lru", "volatile-lfu", "volatile-lrm", "volatile-ttl", "volatile-random")
	for _, c := range w.inspectors() {
		c.retry("CONFIG", "SET", "maxmemory", strconv.Itoa(cacheBytes), "maxmemory-policy", policy)
	}
	for _, node := range w.nodes {
		w.repeat(node, patient, 4, w.use)
	}
}

func (w *cache) use(c *conn, random *rand.Rand) {
	key := "cached:" + strconv.Itoa(random.IntN(1+random.IntN(cacheKeys)))
	switch read := c.do("GETRANGE", key, "0", strconv.Itoa(len(key)-1)); {
	case read.outcome != answered || read.Text == key:
	case read.Text != "":
		w.violated("cache", "%s holds %q", key, read.Text)
	default:
		write := c.record([]string{"EVAL", cacheScript, "1", key, strconv.Itoa(cachedValueBytes)})
		if strings.HasPrefix(write.Text, "OOM") {
			w.violated("cache", "a write was refused with %q", write.Text)
		} else if write.outcome == answered {
			w.written.Add(1)
		}
	}
}

func (w *cache) check() int {
	time.Sleep(time.Second)
	bytes := 0
	for _, c := range w.inspectors() {
		stats := strings.Trim(plain(c.retry("MEMORY", "STATS").Value), "[]")
		bytes = max(bytes, number(fieldOf(stats, "dataset.bytes")))
	}
	if bytes == 0 || bytes > cacheBytes {
		w.violated("cache", "the keys take %d bytes, and maxmemory is %d", bytes, cacheBytes)
	}
	return int(w.written.Load())
}
