package client

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// group is some nodes that can stand in for each other. The topology's mutex guards it.
type group struct {
	nodes     []*node
	current   *node     // the one to ask first
	confirmed time.Time // when that last served a call
	// isDoubted means that one of them has failed or redirected a call since the last map.
	isDoubted bool
	// guarded has a place for each guarded call that is under way.
	guarded chan struct{}
}

// maxGuarded keeps a burst of guarded calls, which each take a connection, from leaving no socket for a renewal.
const maxGuarded = 32

func newGroup(nodes []*node, current *node) *group {
	return &group{nodes: nodes, current: current, guarded: make(chan struct{}, maxGuarded)}
}

// fromCurrent returns the nodes in the order in which to ask them.
func (g *group) fromCurrent() []*node {
	i := slices.Index(g.nodes, g.current)
	return slices.Concat(g.nodes[i:], g.nodes[:i])
}

// topology is the nodes that a client knows, and which shard has each slot. That is only
// a hint: a shard refuses what is not its own.
type topology struct {
	newNode func(addr string) *node
	// stale asks for a new map.
	stale sched.Signal

	mu    sync.Mutex
	seeds []*node
	known []*node // every node so far
	// all has the seeds and the shards' members. It serves the slots that have no known owner.
	all    *group
	shards []*group
	// owners is by slot, and is nil until there is a shard.
	owners []*group
	// changed is closed, and replaced, when some slot may have another node to ask first.
	changed chan struct{}
}

func newTopology(seeds []*node, newNode func(addr string) *node) *topology {
	return &topology{
		newNode: newNode, stale: sched.NewSignal(), seeds: seeds, known: slices.Clone(seeds),
		all: newGroup(seeds, seeds[0]), changed: make(chan struct{}),
	}
}

// listing is a shard as a map has it.
type listing struct {
	addrs []string
	slots []slot.Range
}

// adopt takes on a map, and returns a route to each of its shards. The map may be from a node
// that is cut off, so it takes no slot from a shard that has given no cause for doubt.
func (t *topology) adopt(listings []listing) (routes []route) {
	t.mu.Lock()
	defer t.mu.Unlock()
	shards := make([]*group, len(listings))
	for i, l := range listings {
		shards[i] = t.shardOf(l.addrs)
		routes = append(routes, route{topology: t, fixed: shards[i]})
	}
	for _, old := range t.shards {
		old.isDoubted = old.isDoubted || !slices.Contains(shards, old)
	}
	t.dropDoubted()
	t.setShards(shards)
	for i, l := range listings {
		for _, r := range l.slots {
			for s := r.First; s <= r.Last; s++ {
				t.owners[s] = cmp.Or(t.owners[s], shards[i])
			}
		}
	}
	return routes
}

// forgetDoubted stands in for adopt when no map can be had. MOVED then leads to each slot anew.
func (t *topology) forgetDoubted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dropDoubted()
	t.announce()
}

func (t *topology) dropDoubted() {
	for s, owner := range t.owners {
		if owner != nil && owner.isDoubted {
			t.owners[s] = nil
		}
	}
	for _, shard := range t.shards {
		shard.isDoubted = false
	}
}

// shardOf returns the shard that has just these members, or else a new one.
func (t *topology) shardOf(addrs []string) *group {
	var nodes []*node
	for _, addr := range addrs {
		nodes = append(nodes, t.nodeAt(addr))
	}
	isStranger := func(n *node) bool { return !slices.Contains(nodes, n) }
	for _, shard := range t.shards {
		if len(shard.nodes) == len(nodes) && !slices.ContainsFunc(shard.nodes, isStranger) {
			return shard
		}
	}
	if !isStranger(t.all.current) {
		return newGroup(nodes, t.all.current)
	}
	return newGroup(nodes, nodes[0])
}

func (t *topology) nodeAt(addr string) *node {
	if i := slices.IndexFunc(t.known, func(n *node) bool { return n.Addr == addr }); i >= 0 {
		return t.known[i]
	}
	n := t.newNode(addr)
	t.known = append(t.known, n)
	return n
}

func (t *topology) setShards(shards []*group) {
	nodes := slices.Clone(t.seeds)
	for _, shard := range shards {
		for _, n := range shard.nodes {
			if !slices.Contains(nodes, n) {
				nodes = append(nodes, n)
			}
		}
	}
	for _, n := range t.all.nodes {
		if !slices.Contains(nodes, n) {
			n.closeIdle()
		}
	}
	if t.owners == nil {
		t.owners = make([]*group, slot.Count)
	}
	t.shards, t.all.nodes = shards, nodes
	if !slices.Contains(nodes, t.all.current) {
		t.all.current = nodes[0]
	}
	t.announce()
}

// redirect gives a slot to the shard of a node. Until a map has that node, it is a shard by itself.
func (t *topology) redirect(s slot.Slot, addr string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	owner := t.shardWith(t.nodeAt(addr))
	if owner == nil {
		owner = t.shardOf([]string{addr})
		t.setShards(append(t.shards, owner))
	}
	t.owners[s] = owner
	t.announce()
}

func (t *topology) shardWith(n *node) *group {
	for _, shard := range t.shards {
		if slices.Contains(shard.nodes, n) {
			return shard
		}
	}
	return nil
}

func (t *topology) prefer(g *group, n *node) {
	if n != g.current {
		g.current = n
		t.announce()
	}
}

func (t *topology) announce() {
	close(t.changed)
	t.changed = make(chan struct{})
}

func (t *topology) closeIdle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, n := range t.known {
		n.closeIdle()
	}
}
