package sdk

import (
	"strconv"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/relay"
)

func TestALeaseRenewsItselfAlsoAfterALongWait(t *testing.T) {
	play(t, func(s scene) {
		d := s.connect(shared.Addr)
		shared.Do("LOCK.ACQUIRE", s.Name(), "dead", strconv.Itoa(short))
		holder := d.lock(fields{"ttl": short})
		time.Sleep(millis(short))
		holder.held().gives(true)
		holder.do("INCR", s.Name()).gives(1)
		holder.unlock()
	})
}

func TestWaitersHoldUpNoRenewalOfTheirClient(t *testing.T) {
	const waiters = 40 // more than a usual pool has threads or connections
	play(t, func(s scene) {
		d := s.connect(shared.Addr)
		holder := d.lock(fields{"ttl": short})
		for range waiters {
			d.ask()
		}
		s.claims(shared, s.Name(), 1, waiters)
		time.Sleep(millis(short))
		holder.held().gives(true)
		holder.do("INCR", s.Name()).gives(1)
		holder.unlock()
	})
}

func TestAWatchedBreakIsKnownLongBeforeTheNextRenewal(t *testing.T) {
	play(t, func(s scene) {
		d, watching := s.connect(shared.Addr), fields{"shared": true, "watch": true}
		kept, broken := d.lock(watching), d.lock(watching)
		shared.Do("LOCK.BREAK", s.Name(), "TOKEN", strconv.FormatInt(broken.token(), 10))
		broken.event("lost")
		broken.held().gives(false)
		broken.send("unlock").fails("LockLost")
		kept.held().gives(true)
		kept.unlock()
	})
}

func TestAnUnwatchedBreakIsKnownAtTheNextRenewalOrTheRelease(t *testing.T) {
	play(t, func(s scene) {
		d := s.connect(shared.Addr)
		renewed := d.lock(fields{"ttl": short})
		shared.Do("LOCK.BREAK", s.Name())
		renewed.event("lost")

		released := d.lock()
		shared.Do("LOCK.BREAK", s.Name())
		next := d.lock()
		released.unlockFindsLoss()
		next.unlock()
	})
}

func TestALeaseThatIsCutOffEndsBeforeTheNextBegins(t *testing.T) {
	play(t, func(s scene) {
		network := relay.Start(s.T, shared.Addr, nil)
		other := s.connect(shared.Addr)
		holder := s.connect(network.Addr).lock(fields{"ttl": short})
		network.Silent.Store(true)
		next := other.lock()
		holder.held().gives(false)
		holder.event("lost")
		network.Silent.Store(false)
		holder.send("unlock").fails("LockLost")
		next.unlock()
	})
}

func TestAHolderThatIsPausedPastItsLeaseKnowsOnWaking(t *testing.T) {
	play(t, func(s scene) {
		network := relay.Start(s.T, shared.Addr, nil)
		other, paused := s.connect(shared.Addr), s.connect(network.Addr)
		holder := paused.lock(fields{"ttl": short})
		paused.pause()
		next := other.lock()
		next.do("SET", s.Name(), "new").value()

		// The question is waiting when it wakes, and only its own clock can answer.
		network.Silent.Store(true)
		held := holder.held()
		paused.resume()
		held.gives(false)
		holder.event("lost")

		network.Silent.Store(false)
		holder.do("SET", s.Name(), "old").fails("LockLost", "Fenced")
		holder.transaction([]string{"SET", s.Name(), "old"}).fails("LockLost", "Fenced")
		holder.send("unlock").fails("LockLost")
		next.do("GET", s.Name()).gives("new")
	})
}

func TestAnAcquireAndAReleaseOutliveALostReply(t *testing.T) {
	play(t, func(s scene) {
		network := relay.Start(s.T, shared.Addr, nil)
		d := s.connect(network.Addr)
		lost := network.LoseReplyTo("LOCK.ACQUIRE")
		holder := d.lock(fields{"owner": "me"})
		s.want("that the grant's reply was lost", lost(), true)
		grant := s.claims(shared, s.Name(), 1, 0).Holders[0]
		s.want("the token", holder.token(), grant.Token)
		s.want("the number of holds", grant.Holds, 1)

		lost = network.LoseReplyTo("LOCK.RELEASE")
		holder.unlock()
		s.want("that the release's reply was lost", lost(), true)
		s.want("the lock", shared.Do("LOCK.INFO", s.Name()), "(nil)")
	})
}
