package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const (
	// The cache has room for one in cachedShare of the keys, whose popularity follows Zipf's law.
	cachedShare, zipfExponent = 10, 1.01
	// Both stores get lookups at one rate, since Redis tells the time of a use only to the second.
	lookupsAPage, pageInterval = 100, 4 * time.Millisecond
)

// cacheKeys has a floor, since Redis's limit must leave room for its clients' buffers too.
func (o options) cacheKeys() int { return max(o.Size/5, 50_000) }

func measureCache(r *run, opts options) {
	fmt.Printf("\nCache: lookups in %d keys by Zipf's law, through each node in turn. A miss stores its key.\n", opts.cacheKeys())
	fmt.Printf("Hits are counted for %v, after as long again to warm up.\n\n", opts.Watch)
	rows := []string{"policy\tkeys held\thits %\tRedis's keys\tRedis's hits %"}
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu"} {
		r.apart(func(r *run) {
			redis := launchRedis(r, opts, r.TempDir())
			redis.awaitAnswer(r)
			ours := hitRate(r, opts, policy, "used_memory_dataset", startCluster(r, opts, direct).Addrs())
			rows = append(rows, policy+"\t"+ours+"\t"+hitRate(r, opts, policy, "used_memory", []string{redis.address}))
		})
	}
	printTable(rows)

	fmt.Printf("\nSET of new keys: in a cache that is full at %d keys, as a ratio to the same with no limit.\n\n", keys)
	var costs []cost
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu", "allkeys-random"} {
		for _, w := range throughputWorkloads[:3] {
			costs = append(costs, cost{what: policy, workload: w, spread: 1 << 30, prepare: func(c *conn, address string, isOn bool) {
				mustDo(r, c, command{"CONFIG", "SET", "maxmemory", "0"}, command{"FLUSHALL"})
				fill(r, address, plainStrings, keys)
				if isOn {
					limitToPresentSize(r, c, policy, "used_memory_dataset")
				}
			}})
		}
	}
	compareCosts(r, opts, costs)
}

// limitToPresentSize takes the field of INFO by which the server is judged.
func limitToPresentSize(r *run, c *conn, policy, field string) {
	size := harness.ParseInfo(mustDo(r, c, command{"INFO", "memory"}).Text)[field]
	mustDo(r, c, command{"CONFIG", "SET", "maxmemory", size, "maxmemory-policy", policy})
}

// hitRate returns two cells: the keys that are held in the end, and the share of hits.
func hitRate(r *run, opts options, policy, field string, addresses []string) string {
	var conns []*conn
	for _, address := range addresses {
		conns = append(conns, dial(r, address))
	}
	allKeys := opts.cacheKeys()
	fill(r, addresses[0], plainStrings, allKeys/cachedShare)
	mustDo(r, conns[0], command{"DBSIZE"}) // so that INFO is of all the keys
	limitToPresentSize(r, conns[0], policy, field)
	mustDo(r, conns[0], command{"FLUSHALL"})

	popularity := rand.NewZipf(rand.New(rand.NewPCG(1, 0)), zipfExponent, 1, uint64(allKeys))
	pages, hits := int(opts.Watch/pageInterval)+1, 0
	ticks := time.NewTicker(pageInterval)
	defer ticks.Stop()
	for page := range 2 * pages {
		<-ticks.C
		if found := lookUp(r, conns[page%len(conns)], popularity); page >= pages {
			hits += found
		}
	}
	held := mustDo(r, conns[0], command{"DBSIZE"}).Text
	return held + "\t" + strconv.FormatFloat(100*float64(hits)/float64(pages*lookupsAPage), 'f', 1, 64)
}

func lookUp(r *run, c *conn, popularity *rand.Zipf) (hits int) {
	mget, mset := command{"MGET"}, command{"MSET"}
	for range lookupsAPage {
		mget = append(mget, keyName(int(popularity.Uint64())))
	}
	for i, found := range mustDo(r, c, mget).Items {
		if found.Null {
			mset = append(mset, mget[1+i], value)
		} else {
			hits++
		}
	}
	if hits < lookupsAPage {
		mustDo(r, c, mset)
	}
	return hits
}
