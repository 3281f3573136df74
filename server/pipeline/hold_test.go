package pipeline_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/test/support/standin"
)

func TestAWaitForAMoveCountsTowardsTheRequestTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		move, c := s.PlanMove("n"), s.Dial()
		move.Freeze()
		began := time.Now()
		c.Send("INCR n")
		time.Sleep(standin.RequestTimeout * 3 / 4)
		s.Node.SetOutage(cluster.ErrUncertain)
		move.Thaw()
		c.Expect("(error) UNCERTAIN …")
		if took := time.Since(began); took.Truncate(100*time.Millisecond) != standin.RequestTimeout {
			t.Errorf("it took %v", took)
		}
	})
}

func TestABlockedCommandWaitsAnewForEachMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		move, worker, producer := s.PlanMove("jobs"), s.Dial(), s.Dial()
		worker.Send("BLPOP jobs 0")
		for range 2 {
			move.Freeze()
			move.Thaw()
			time.Sleep(2 * standin.RequestTimeout)
		}
		producer.Do("RPUSH jobs one", "(integer) 1")
		worker.Expect(`["jobs", "one"]`)
	})
}

func TestAWaiterWhosePlaceIsMovingIsNotToldThatNothingWasApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		move, holder, waiter := s.PlanMove("door"), s.Dial(), s.Dial()
		holder.Do("LOCK.ACQUIRE door holder 60000", "(integer) …")
		waiter.Send("LOCK.ACQUIRE door waiter 60000 WAIT 60000")
		move.Freeze()
		waiter.Expect("(error) UNCERTAIN …")
		waiter.Do("LOCK.ACQUIRE door newcomer 60000 WAIT 60000", "(error) TRYAGAIN …")
	})
}

func TestNothingPassesACommandOnAllSlotsThatIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		move, c := s.PlanMove("frozen"), s.Dial()
		for _, pipelined := range []struct {
			commands string
			replies  []string
		}{
			{"FLUSHALL; SET k new", []string{"OK", "OK"}},
			{"DBSIZE; SET other 1", []string{"(integer) 1", "OK"}},
			{"MULTI; FLUSHALL; SET k new; EXEC; INCR n", []string{"OK", "QUEUED", "QUEUED", "[OK, OK]", "(integer) 1"}},
		} {
			move.Freeze()
			c.Send(pipelined.commands)
			move.Thaw()
			c.Expect(pipelined.replies...)
			c.Do("GET k", `"new"`)
		}
		c.Do("DBSIZE", "(integer) 2")
	})
}

func TestASelectThatAShardRefusesInATransactionChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		s.PlanMove("frozen")
		c := s.Dial()
		c.Do("MULTI; SELECT 1; INCR n; EXEC", "OK", "QUEUED", "QUEUED", "[(error) ERR SELECT …, (integer) 1]")
		c.Do("INCR n", "(integer) 2")
	})
}
