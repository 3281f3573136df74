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
	atIndex  map[string]answer
	compared int
}

// answer is the digest that a node has given.
type answer struct{ node, digest string }

func newDigests(r *round) workload { return &digests{round: r, atIndex: map[string]answer{}} }

func (d *digests) start() {
	const interval = 500 * time.Millisecond
	for _, node := range d.nodes {
		d.spawn(func(*rand.Rand) {
			c := d.connect(node, hasty)
			defer c.close()
			for sched.Sleep(d.ctx, interval-d.now()%interval) {
				if res := c.do("RAFT.DIGEST"); res.outcome == answered {
					d.compare(node.ID, res.Items[0].Text, res.Items[1].Text)
				}
			}
		})
	}
}

func (d *digests) compare(node, index, digest string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if other, seen := d.atIndex[index]; seen {
		if other.node != node {
			d.compared++
		}
		if other.digest != digest {
			d.violated("digests", "at index %s, %s has %s and %s had %s", index, node, digest, other.node, other.digest)
		}
	}
	d.atIndex[index] = answer{node, digest}
}

// check waits until all members have applied the same entries.
func (d *digests) check() int {
	harness.Eventually(d.trial, "the nodes to apply the same entries", func() error {
		var indexes []string
		for _, node := range d.voters {
			c := d.connect(node, patient)
			res := c.retry("RAFT.DIGEST")
			c.close()
			d.compare(node.ID, res.Items[0].Text, res.Items[1].Text)
			indexes = append(indexes, res.Items[0].Text)
		}
		if slices.Min(indexes) != slices.Max(indexes) {
			return fmt.Errorf("they are at %v", indexes)
		}
		return nil
	})
	return d.compared
}
