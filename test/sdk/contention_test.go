package sdk

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// contestTimeout is how long a guarded command that meets a silent node holds up the
// contest, since it is never sent to another.
const contestTimeout = 6_000

// turn is one grant of the lock. Its times are all read in this process, and lie within
// the time for which the holder took itself to hold the lock.
type turn struct {
	holder string
	token  int64
	// from is when the grant was reported. until is when the holder was last asked if it
	// still held the lock, and said yes.
	from, until time.Time
	// count is the reply to a guarded INCR, or 0 if that failed.
	count int64
}

// contest is the clients of all drivers, taking turns at one lock.
type contest struct {
	addrs []string
	over  atomic.Bool

	mu    sync.Mutex
	turns []turn
	// taken counts the turns of each client that is still contending.
	taken map[string]int
}

func TestLongHoldersInAllLanguagesNeverOverlap(t *testing.T) {
	harness.Long(t)
	cluster := rig.Start(t, 3, rig.Options{})
	c := &contest{addrs: cluster.Addrs(), taken: map[string]int{}}
	playTogether(t, c.enter, func() {
		defer c.over.Store(true)
		c.progress(t)
		cluster.Leader().Kill()
		c.progress(t)
		cluster.Start()

		paused := cluster.Leader()
		paused.Pause()
		c.progress(t)
		paused.Resume()

		cluster.Isolate(cluster.Leader())
		c.progress(t)
		cluster.Heal()

		cluster.Isolate(cluster.Followers()[0])
		c.progress(t)
		cluster.Heal()
		c.progress(t)
	})
	c.check(t)
	cluster.Converge()
}

// enter has a client of one driver start on each node. The first is paused once, while it holds the lock.
func (c *contest) enter(s scene, ready func()) {
	var joining, contending sync.WaitGroup
	for i := range c.addrs {
		joining.Add(1)
		joined := sync.OnceFunc(joining.Done)
		contending.Go(func() {
			defer joined()
			s.Run(fmt.Sprint("client ", i+1), func(t *testing.T) {
				d := scene{t, s.command}.start()
				d.send("connect", fields{"addrs": slices.Concat(c.addrs[i:], c.addrs[:i]), "timeout": contestTimeout}).value()
				defer c.join(t.Name())()
				joined()
				for n := 0; !c.over.Load(); n++ {
					c.takeTurn(d, i == 0 && n == 1)
				}
			})
		})
	}
	joining.Wait()
	ready()
	contending.Wait()
}

func (c *contest) join(name string) (leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.taken[name] = 0
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.taken, name)
	}
}

func (c *contest) takeTurn(d *driver, isPaused bool) {
	holder := d.ask(fields{"names": []string{"contested"}, "ttl": short})
	if holder.outcome().Error == "Unavailable" {
		return
	}
	t := turn{holder: d.Name(), token: holder.token(), from: time.Now()}
	if isPaused {
		d.pause()
		time.Sleep(millis(short) + 500*time.Millisecond)
	}
	for range 3 {
		asked, held := time.Now(), holder.held()
		d.resume()
		if held.value() == true {
			t.until = asked
		}
		time.Sleep(5 * time.Millisecond)
	}
	// A fault may cost a holder its lease, or the reply to a guarded command.
	if raised := holder.do("INCR", "count"); raised.outcome().Error == "" {
		t.count = raised.number()
	} else {
		raised.fails("LockLost", "Fenced", "Uncertain", "Unavailable")
	}
	if released := holder.send("unlock"); released.outcome().Error != "" {
		released.fails("LockLost", "Unavailable")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.turns = append(c.turns, t)
	c.taken[d.Name()]++
}

// progress waits until every client has had a few more turns.
func (c *contest) progress(t *testing.T) {
	t.Helper()
	const turns = 3
	goals := map[string]int{}
	harness.Eventually(t, "every client to have its turns", func() (err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for name, taken := range c.taken {
			if goals[name] = cmp.Or(goals[name], taken+turns); taken < goals[name] {
				err = fmt.Errorf("%s has had %d of %d", name, taken, goals[name])
			}
		}
		return err
	})
}

// check goes through the turns in the order of their tokens.
func (c *contest) check(t *testing.T) {
	slices.SortFunc(c.turns, func(a, b turn) int { return cmp.Compare(a.token, b.token) })
	var last, lastHeld, lastCounted turn
	for _, next := range c.turns {
		if next.token == last.token {
			t.Errorf("%s and %s both had token %d", last.holder, next.holder, next.token)
		}
		last = next
		if !next.until.IsZero() {
			if overlap := lastHeld.until.Sub(next.from); overlap > 0 {
				t.Errorf("%s still held token %d, %v after %s had got %d", lastHeld.holder, lastHeld.token, overlap, next.holder, next.token)
			}
			lastHeld = next
		}
		if next.count != 0 {
			if next.count <= lastCounted.count {
				t.Errorf("%s counted %d under token %d, after %d under token %d", next.holder, next.count, next.token, lastCounted.count, lastCounted.token)
			}
			lastCounted = next
		}
	}
	t.Logf("there were %d turns, and the count is %d", len(c.turns), lastCounted.count)
	if lastCounted.count < int64(len(c.turns)/2) {
		t.Error("most guarded commands failed")
	}
}
