package fault

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// digests asks all nodes at once for a hash of their state, again and again. A
// split can heal when a snapshot is installed, so the end alone would not show it.
type digests struct {
	*round

	mu       sync.Mutex
	atIndex  map[position]answer
	compared int
}

// position is an index in the log of one of the round's clusters.
type position struct {
	cluster int
	index   string
}

// answer is the digest that a node has given.
type answer struct{ node, digest string }

func newDigests(r *round) workload { return &digests{round: r, atIndex: map[position]answer{}} }

func (d *digests) start() {
	for _, s := range d.schedules {
		for _, node := range s.Nodes() {
			d.spawn(func(*rand.Rand) { d.watch(s.number, node) })
		}
	}
}

func (d *digests) watch(cluster int, node *Node) {
	const interval = 500 * time.Millisecond
	c := d.connect(node, hasty)
	defer c.close()
	for sched.Sleep(d.ctx, interval-d.now()%interval) {
		if res := c.do("RAFT.DIGEST"); res.outcome == answered {
			d.compare(node.ID, position{cluster, res.Items[0].Text}, res.Items[1].Text)
		}
	}
}

func (d *digests) compare(node string, at position, digest string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if other, seen := d.atIndex[at]; seen {
		if other.node != node {
			d.compared++
		}
		if other.digest != digest {
			d.violated("digests", "at index %s, %s has %s and %s had %s", at.index, node, digest, other.node, other.digest)
		}
	}
	d.atIndex[at] = answer{node, digest}
}

func (d *digests) check() int {
	for _, s := range d.schedules {
		d.awaitAgreement(s)
	}
	return d.compared
}

// awaitAgreement waits until all members of a cluster have applied the same entries.
func (d *digests) awaitAgreement(s *schedule) {
	harness.Eventually(d.trial, "the nodes to apply the same entries", func() error {
		var indexes []string
		for _, node := range s.members {
			c := d.connect(node, patient)
			res := c.retry("RAFT.DIGEST")
			c.close()
			d.compare(node.ID, position{s.number, res.Items[0].Text}, res.Items[1].Text)
			indexes = append(indexes, res.Items[0].Text)
		}
		if slices.Min(indexes) != slices.Max(indexes) {
			return fmt.Errorf("they are at %v", indexes)
		}
		return nil
	})
}
