package quota

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const (
	mib   = 1 << 20
	limit = 100 * mib
)

type client struct {
	*Account
	isReading, isProtected bool
	interrupted, evicted   atomic.Bool
}

func (c *client) Interrupt()        { c.interrupted.Store(true) }
func (c *client) IsProtected() bool { return c.isProtected }
func (c *client) Evict()            { c.evicted.Store(true) }

func (c *client) Progress() int64 {
	if c.isReading {
		return time.Now().UnixNano()
	}
	return 0
}

// withPool runs a test in virtual time. open adds a client that has some MiB unsent.
func withPool(t *testing.T, test func(t *testing.T, open func(c *client, unsent int) *client)) {
	synctest.Test(t, func(t *testing.T) {
		pool := New(limit, func(used int64) bool { return used > 3*limit })
		t.Cleanup(func() {
			if time.Sleep(time.Second); pool.Used() != 0 {
				t.Errorf("%d bytes are left", pool.Used())
			}
		})
		test(t, func(c *client, unsent int) *client {
			c.Account = pool.Open(c)
			c.AddUnsent(unsent * mib)
			t.Cleanup(func() {
				c.AddUnsent(-int(c.unsent.Load()))
				c.Close()
			})
			return c
		})
	})
}

func expect(t *testing.T, holds bool, what string) {
	t.Helper()
	if !holds {
		t.Fatal("it is not so that " + what)
	}
}

func TestTheLargestCanAlwaysGoOn(t *testing.T) {
	withPool(t, func(t *testing.T, open func(*client, int) *client) {
		a, b, c := open(&client{}, 0), open(&client{}, 0), open(&client{}, 0)
		expect(t, a.Input.Try(60*mib) && b.Input.Try(50*mib), "two get in")
		expect(t, !c.Input.Try(mib), "a third waits")
		expect(t, c.Reply.Try(Granule-1), "a small reply never waits")
		expect(t, a.Input.Try(200*mib) && !b.Input.Try(60*mib), "only the largest passes the limit")
		a.Input.Set(0)
		expect(t, c.interrupted.Load() && b.interrupted.Load(), "the waiters are told")
		expect(t, c.Input.Try(mib) && b.Input.Try(60*mib), "they have their room")
	})
}

func TestThoseBehindAreSlowedAndThenTheLargestStalledOneIsEvicted(t *testing.T) {
	withPool(t, func(t *testing.T, open func(*client, int) *client) {
		small, large, reader := open(&client{}, 25), open(&client{}, 30), open(&client{isReading: true}, 35)
		prompt := open(&client{}, 0)
		expect(t, !small.MayProceed() && !large.MayProceed() && !reader.MayProceed(), "those behind are slowed")
		expect(t, prompt.MayProceed() && prompt.Reply.Try(mib), "the others are served")
		time.Sleep(stallTime - watchInterval)
		expect(t, !large.evicted.Load(), "slowing comes first")
		time.Sleep(time.Minute)
		expect(t, large.evicted.Load() && !small.evicted.Load() && !reader.evicted.Load(), "only the largest stalled one goes")
		large.AddUnsent(-30 * mib)
		expect(t, small.interrupted.Load() && small.MayProceed(), "the rest go on")
	})
}

func TestAProtectedClientGoesOnlyWhenOthersStarve(t *testing.T) {
	withPool(t, func(t *testing.T, open func(*client, int) *client) {
		writer := open(&client{isProtected: true}, 120)
		time.Sleep(time.Minute)
		expect(t, !open(&client{}, 0).Reply.Try(mib), "another waits")
		time.Sleep(starvationTime - watchInterval)
		expect(t, !writer.evicted.Load(), "it is protected")
		time.Sleep(time.Second)
		expect(t, writer.evicted.Load(), "it goes in the end")
	})
}

func TestAnOverrunEvictsAtOnce(t *testing.T) {
	withPool(t, func(t *testing.T, open func(*client, int) *client) {
		protected, small, large := open(&client{isProtected: true}, 150), open(&client{}, 100), open(&client{isReading: true}, 120)
		time.Sleep(2 * watchInterval)
		expect(t, large.evicted.Load() && !small.evicted.Load() && !protected.evicted.Load(), "the largest that is not protected goes")
	})
}
