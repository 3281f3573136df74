package main

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// Each layout has as many clusters, since a command costs less CPU on a machine that is busier and
// has fewer threads to wake. Each cluster gets the same load, at a fixed pace that two cores can give three.
// At full speed they would take the cores from each other, and so make their batches larger.
const (
	clustersInLayout         = 3
	pacedClients, pacedDepth = 8, 16
	pacedPause               = 20 * time.Millisecond
)

// layout is some clusters, and their nodes' CPU microseconds for each command in each round.
type layout struct {
	name   string
	shards harness.Shards
	// names has, for each shard, the keys of its load.
	names         [][]string
	leaders, rest samples
}

func measureShards(r *run, opts options) {
	fmt.Printf("\nShards: a node's CPU for each command of its cluster. Each row is %d clusters. On each leader, %d clients send %d SETs and GETs every %v.\n\n",
		clustersInLayout, pacedClients, pacedDepth, pacedPause)
	plain, one, three := newLayout(r, opts, "no shards"), newLayout(r, opts, "one shard"), newLayout(r, opts, "three shards")
	for _, cluster := range one.shards {
		harness.Shards{cluster}.Join()
	}
	three.shards.Join()
	for i := 1; i < len(three.shards); i++ {
		moveSlots(r, three.shards, shareOf(i, len(three.shards)), three.shards[i])
	}
	layouts := []*layout{plain, one, three}
	for _, l := range layouts {
		l.load(r)
	}
	for round := range opts.Rounds {
		for turn := range layouts {
			layouts[(round+turn)%len(layouts)].measure(r, opts.Watch/5)
		}
	}
	rows := []string{"with\tleader us\tto one shard\tfollower us\tto one shard"}
	for _, l := range layouts {
		rows = append(rows, fmt.Sprintf("%s\t%.1f\t%s\t%.1f\t%s", l.name, l.leaders.median(), l.leaders.over(one.leaders).spread(2), l.rest.median(), l.rest.over(one.rest).spread(2)))
	}
	printTable(rows)
}

func shareOf(shard, shards int) slot.Range {
	return slot.Range{First: slot.Slot(shard * slot.Count / shards), Last: slot.Slot((shard+1)*slot.Count/shards - 1)}
}

func newLayout(r *run, opts options, name string) *layout {
	l := &layout{name: name, shards: startShards(r, opts, clustersInLayout), names: make([][]string, clustersInLayout)}
	for shard := range clustersInLayout {
		for i := 0; len(l.names[shard]) < min(keys, opts.Size); i++ {
			if key := keyName(i); shareOf(shard, clustersInLayout).Has(slot.Of(key)) {
				l.names[shard] = append(l.names[shard], key)
			}
		}
	}
	return l
}

func (l *layout) load(r *run) {
	for shard, names := range l.names {
		fill(r, l.shards[shard].Leader().Addr, func(from, to int) (commands []command) {
			for _, key := range names[from:to] {
				commands = append(commands, command{"SET", key, value})
			}
			return commands
		}, len(names))
	}
}

func (l *layout) measure(r *run, length time.Duration) {
	var leaders, followers []*harness.Node
	var clients []func()
	var commands atomic.Int64
	for shard, cluster := range l.shards {
		leaders, followers = append(leaders, cluster.Leader()), append(followers, cluster.Followers()...)
		for range pacedClients {
			c, names := dial(r, leaders[shard].Addr), l.names[shard]
			defer c.close()
			clients = append(clients, func() {
				time.Sleep(pacedPause/2 + rand.N(pacedPause)) // so that the clients do not fall in step
				var pipeline []command
				for range pacedDepth / 2 {
					pipeline = append(pipeline, command{"SET", names[rand.IntN(len(names))], value}, command{"GET", names[rand.IntN(len(names))]})
				}
				if _, err := c.do(pipeline...); err != nil {
					r.Errorf("%s: %v", l.name, err)
				}
				commands.Add(pacedDepth)
			})
		}
	}
	meanCPU := func(nodes []*harness.Node) float64 {
		var each samples
		for _, node := range nodes {
			each = append(each, cpuSeconds(r, node))
		}
		return each.mean()
	}
	leadersBefore, followersBefore := meanCPU(leaders), meanCPU(followers)
	stop := inBackground(r, clients...)
	time.Sleep(length)
	stop()
	toMicros := 1e6 * float64(len(l.shards)) / float64(commands.Load())
	l.leaders, l.rest = append(l.leaders, (meanCPU(leaders)-leadersBefore)*toMicros), append(l.rest, (meanCPU(followers)-followersBefore)*toMicros)
}
