package fault

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// Each holder of attachedLock writes its token to attachedKey. The workload feeds follows that key too.
const attachedLock, attachedKey = feedsTag + "attached", fedPrefix + "attached"

// attached has holders attach a key in a guarded transaction, and others look at the lock and the key together.
type attached struct {
	*round
	seen atomic.Int64
}

func newAttached(r *round) workload { return &attached{round: r} }

func (a *attached) start() {
	for _, node := range a.nodes {
		a.repeat(node, patient, 4, a.hold)
		a.repeat(node, hasty, 4, func(c *conn, _ *rand.Rand) { a.audit(c) })
	}
}

func (a *attached) hold(c *conn, random *rand.Rand) {
	owner, ttl := fmt.Sprintf("%x", random.Uint64()), anyTTL(random, 1500*time.Millisecond)
	grant := c.do("LOCK.ACQUIRE", attachedLock, owner, millis(ttl), "WAIT", oneOf(random, "0", "1000"))
	if grant.outcome != answered || grant.Null {
		return
	}
	token := grant.Text
	if c.record([]string{"LOCK.WATCH", attachedLock, token}).outcome != answered { // FENCED must guard it too
		return
	}
	sched.Sleep(a.ctx, oneOf(random, 0, 0, 0, between(random, 0, 2*ttl))) // as a holder that is paused
	put := c.transact([]string{"SET", attachedKey, token, "NX"}, []string{"LOCK.ATTACH", attachedLock, token, attachedKey})
	if put.outcome != answered || put.Null {
		return
	}
	if got := plain(put.Value); got != "[OK 1]" {
		a.violated("attached", "the transaction under token %s gave %s", token, got)
	}
	a.think(random, 1)
	own := c.record([]string{"LOCK.GUARD", attachedLock, token, "GET", attachedKey})
	if own.outcome == answered && own.Text != token && !strings.HasPrefix(own.Text, "FENCED ") {
		a.violated("attached", "the holder of token %s finds %s in its key", token, plain(own.Value))
	}
	switch random.IntN(4) {
	case 0: // it dies
	case 1:
		c.do("LOCK.BREAK", attachedLock, "TOKEN", token)
	default:
		c.do("LOCK.RELEASE", attachedLock, owner)
	}
}

func (a *attached) audit(c *conn) {
	both := c.transact([]string{"LOCK.INFO", attachedLock}, []string{"GET", attachedKey})
	if both.outcome != answered || both.Items[1].Null {
		return
	}
	a.seen.Add(1)
	if lock, token := plain(both.Items[0]), both.Items[1].Text; fieldOf(lock, "token") != token {
		a.violated("attached", "at %.4f the key of token %s was there, and the lock was %s", both.sent.Seconds(), token, lock)
	}
}

func (a *attached) check() int {
	inspector := a.inspector()
	inspector.retry("LOCK.BREAK", attachedLock)
	a.audit(inspector)
	return int(a.seen.Load())
}
