package fault

import (
	"math/rand/v2"
	"sync"
	"time"
)

// digests asks all nodes at once for a hash of their state, again and again. A
// split can heal when a snapshot is installed, so the end alone would not show it.
type digests struct {
	*round

	mu       sync.Mutex
	atIndex  map[string]string
	compared int
}

func newDigests(r *round) workload { return &digests{round: r, atIndex: map[string]string{}} }

func (d *digests) start() {
	const interval = 500 * time.Millisecond
	for _, node := range d.cluster.Nodes {
		d.spawn(func(*rand.Rand) {
			c := d.connect(node, hasty)
			defer c.close()
			for sleep(d.ctx, interval-d.now()%interval) {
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
		if d.compared++; other != digest {
			d.violated("digests", "at index %s, %s has %s and another replica had %s", index, node, digest, other)
		}
	}
	d.atIndex[index] = digest
}

func (d *digests) check() int {
	d.cluster.Converge()
	return d.compared + len(d.cluster.Nodes) - 1
}
