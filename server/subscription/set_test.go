package subscription_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/test/support/standin"
)

func TestMessagesComeOnlyBetweenTheTwoAcknowledgements(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		c, before, after := s.Dial(), s.Dial(), s.Dial()
		surround := func(change string) {
			resume := s.Node.Stall()
			before.Send("PUBLISH news before")
			c.Send(change)
			after.Send("PUBLISH news after")
			resume()
		}
		surround("SUBSCRIBE news")
		before.Expect("(integer) 0")
		after.Expect("(integer) 1")
		c.Expect(`["subscribe", "news", (integer) 1]`, `["message", "news", "after"]`)

		surround("UNSUBSCRIBE")
		before.Expect("(integer) 1")
		after.Expect("(integer) 0")
		c.Expect(`["message", "news", "before"]`, `["unsubscribe", "news", (integer) 0]`)
		c.Do("UNSUBSCRIBE; PING", `["unsubscribe", (nil), (integer) 0]`, "PONG")
	})
}

func TestUnsubscribingDoesNotLetAForbiddenMessageThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		c, admin := s.Dial(), s.Dial()
		admin.Do("ACL SETUSER listener on nopass +@all &news", "OK")
		c.Do("AUTH listener x; SUBSCRIBE news", "OK", `["subscribe", "news", (integer) 1]`)
		resume := s.Node.Stall()
		admin.Send("ACL SETUSER listener resetchannels; PUBLISH news secret")
		c.Send("UNSUBSCRIBE news")
		resume()
		admin.Expect("OK", "(integer) 1")
		c.ExpectClose()
	})
}

func TestWithoutALeaderAClientCanOnlyUnsubscribe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		c, other := s.Dial(), s.Dial()
		c.Do("SUBSCRIBE old", `["subscribe", "old", (integer) 1]`)
		s.Node.SetOutage(cluster.ErrUncertain)
		c.Do("SUBSCRIBE new; UNSUBSCRIBE old", "(error) TRYAGAIN …", `["unsubscribe", "old", (integer) 0]`)
		c.Do("SUBSCRIBE +switch-master", `["subscribe", "+switch-master", (integer) 1]`)
		s.Node.SetOutage(nil)
		time.Sleep(2 * standin.RequestTimeout)
		other.Do("PUBSUB CHANNELS", `["+switch-master"]`)
	})
}

func TestASubscriptionThatCrossesTheFreezeOfItsSlotIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		move, late, other := s.PlanMove("news"), s.Dial(), s.Dial()
		resume := s.Node.Stall()
		move.Freeze()
		late.Send("SSUBSCRIBE news")
		other.Send("SSUBSCRIBE weather")
		resume()
		late.ExpectClose()
		other.Expect(`["ssubscribe", "weather", (integer) 1]`)
		other.Do("PING", `["pong", ""]`)
	})
}
