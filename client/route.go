package client

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// route chooses the nodes for a call: those of whichever shard has a slot, or else of a fixed group.
type route struct {
	topology *topology
	slot     slot.Slot
	fixed    *group
}

// toLock returns the route of the calls on a lock.
func (t *topology) toLock(name string) route { return route{topology: t, slot: slot.Of(name)} }

// toAny returns the route of a call that any node can answer.
func (t *topology) toAny() route { return route{topology: t, fixed: t.all} }

// toMap returns where to ask for a map. One node's may be old, so each call has another order.
func (t *topology) toMap() route {
	t.mu.Lock()
	defer t.mu.Unlock()
	nodes := t.all.fromCurrent()
	if len(t.shards) > 0 {
		rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	}
	return route{topology: t, fixed: newGroup(nodes, nodes[0])}
}

// lock takes the topology's mutex, and returns the route's present group.
func (r route) lock() *group {
	t := r.topology
	t.mu.Lock()
	switch {
	case r.fixed != nil:
		return r.fixed
	case t.owners != nil && t.owners[r.slot] != nil:
		return t.owners[r.slot]
	}
	return t.all
}

func (r route) unlock() { r.topology.mu.Unlock() }

// nodes returns the nodes in the order in which to ask them.
func (r route) nodes() []*node {
	g := r.lock()
	defer r.unlock()
	return g.fromCurrent()
}

// awaitTurn waits until another guarded call may begin.
func (r route) awaitTurn(ctx context.Context) (done func(), err error) {
	places := r.lock().guarded
	r.unlock()
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (r route) size() int { return len(r.nodes()) }

// preferred returns the node to ask first, and a channel that is closed when
// another may have taken its place.
func (r route) preferred() (*node, <-chan struct{}) {
	g := r.lock()
	defer r.unlock()
	return g.current, r.topology.changed
}

// served records that a node has answered a call.
func (r route) served(n *node) {
	g := r.lock()
	defer r.unlock()
	if slices.Contains(g.nodes, n) {
		r.topology.prefer(g, n)
		g.confirmed = time.Now()
	}
}

// servedWithin reports whether the preferred node has answered a call lately.
func (r route) servedWithin(d time.Duration) bool {
	g := r.lock()
	defer r.unlock()
	return time.Since(g.confirmed) < d
}

// failed follows an attempt's redirection, or else turns away from its node.
func (r route) failed(a *attempt) {
	if !r.follow(a) {
		r.turnFrom(a.node)
	}
	r.doubt(a.node)
}

// follow reports whether an attempt was sent on to another shard, and takes the route there.
func (r route) follow(a *attempt) bool {
	if a.movedTo == "" || r.fixed != nil {
		return false
	}
	r.topology.redirect(r.slot, a.movedTo)
	return true
}

// turnFrom leaves a node, unless another call already has.
func (r route) turnFrom(n *node) {
	g := r.lock()
	defer r.unlock()
	if g.current == n {
		r.topology.prefer(g, g.fromCurrent()[1%len(g.nodes)])
		g.confirmed = time.Time{}
	}
}

// doubt asks for a new map, since a node has not served a lock. Its shard may be gone.
func (r route) doubt(n *node) {
	if r.fixed != nil {
		return
	}
	t := r.topology
	t.mu.Lock()
	defer t.mu.Unlock()
	if shard := t.shardWith(n); shard != nil {
		shard.isDoubted = true
	}
	t.stale.Raise()
}
