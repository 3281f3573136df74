package cluster

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// A leader whose log write is this overdue falls silent, so that it is
	// replaced. Raft would have it lead for ever, since heartbeats need no disk.
	diskStalled = time.Second
	// A node whose log write is this overdue gives up.
	diskDead = 30 * time.Second
)

// watch is the node's timer: it ends the waits that have gone on too long.
func (n *Node) watch() {
	var leaderless time.Duration
	n.contact.checkedAt = time.Now()
	for n.ctx.Err() == nil {
		interval := beat
		if n.leading() != nil {
			nextBeat(n.ctx)
		} else {
			// Followers that found the leader missing in step would split their votes.
			interval = pulse/2 + rand.N(pulse)
			sleep(n.ctx, interval)
		}
		now := time.Now()
		n.checkContact(now)
		n.proposer.expire(now)
		n.reader.expire(now)
		c := n.core.Load()
		if c == nil {
			continue
		}
		if c.stores.Log.Overdue() > diskDead {
			n.config.Fatal(fmt.Errorf("the disk of %s has not finished a write in %v", n.config.Dir, diskDead))
		}
		members := n.relink()
		if c.State() == raft.Follower && (len(members) == 1 && members[0].id == n.config.ID || now.Sub(c.LastContact()) > n.config.ElectionTimeout && n.clock.isSet()) {
			c.checkOnLeader()
		}

		// Intervals are added up so that a pause of this process does not count.
		if _, led := n.route(); led {
			leaderless = 0
		} else if leaderless += interval; leaderless > n.config.RequestTimeout && leaderless-interval <= n.config.RequestTimeout {
			n.replica.reportGap()
		}
	}
}

func (c *core) isStalled() bool { return c.stores.Log.Overdue() > diskStalled }
