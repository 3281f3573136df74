package fault

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const recipeLock = "{recipe}"

const releaseScript = `if redis.call("GET", KEYS[1]) == ARGV[1] then return redis.call("DEL", KEYS[1]) end return 0`

// recipe takes a lock in Redis's usual way: SET NX PX, and a script to release it.
type recipe struct {
	*round
	resource resource
}

func newRecipe(r *round) workload { return &recipe{round: r} }

func (w *recipe) start() {
	for _, node := range w.nodes {
		w.repeat(node, patient, 3, w.take)
	}
}

func (w *recipe) take(c *conn, random *rand.Rand) {
	owner, ttl := fmt.Sprintf("%x", random.Uint64()), anyTTL(random, 1500*time.Millisecond)
	set := c.do("SET", recipeLock, owner, "NX", "PX", millis(ttl))
	if set.outcome != answered || set.Null {
		return
	}
	h := hold{name: recipeLock, limit: 1, from: set.ended, until: math.MaxInt64}
	if random.IntN(10) > 0 { // or else it dies holding the lock
		sched.Sleep(w.ctx, between(random, 0, oneOf(random, w.Pace, w.Pace, w.Pace, 2*ttl)))
		release := c.do("EVAL", releaseScript, "1", recipeLock, owner)
		if release.outcome == answered && release.Text != "1" && release.ended < set.sent+w.atLeast(ttl) {
			w.violated("recipe", "the lock that was set at %.4f for %v was gone when it was released, by %.4f", set.sent.Seconds(), ttl, release.ended.Seconds())
		}
		if release.outcome != refused {
			h.until = release.sent
		}
	}
	h.until = min(h.until, set.sent+w.atLeast(ttl))
	w.resource.used(h)
}

func (w *recipe) check() int {
	for _, overlap := range w.resource.overlaps() {
		w.violated("recipe", "%s", overlap)
	}
	return len(w.resource.holds)
}

func anyTTL(random *rand.Rand, longest time.Duration) time.Duration {
	return between(random, 50*time.Millisecond, longest).Truncate(time.Millisecond)
}

func millis(d time.Duration) string { return strconv.FormatInt(d.Milliseconds(), 10) }
