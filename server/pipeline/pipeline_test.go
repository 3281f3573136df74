package pipeline_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/test/support/standin"
)

func TestWhatIsPipelinedBehindAFailedCommandFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		c := s.Dial()
		s.Node.SetOutage(cluster.ErrUncertain)
		began := time.Now()
		c.Do("INCR n; PING; CLIENT GETNAME; INCR n; CLIENT GETNAME; GET n",
			"(error) UNCERTAIN …", "PONG", "(nil)", "(error) TRYAGAIN …", "(nil)", "(error) TRYAGAIN …")
		if took := time.Since(began); took > standin.RequestTimeout+time.Second {
			t.Errorf("the pipeline took %v, which is more than one timeout", took)
		}
		s.Node.SetOutage(nil)
		c.Do("INCR n", "(integer) 1")
	})
}

func TestABlockedCommandKeepsItsTimeoutThroughARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		reader, writer := s.Dial(), s.Dial()
		began := time.Now()
		reader.Send("XREAD BLOCK 5000 STREAMS log 9-0; PING")
		time.Sleep(3 * time.Second)
		writer.Do("XADD log 1-0 too early", `"1-0"`)
		reader.Expect("(nil array)", "PONG")
		if took := time.Since(began); took != 5*time.Second {
			t.Errorf("it took %v", took)
		}
	})
}

func TestAReaderThatIsWokenAsItIsSentAwayIsNotToldOfATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		for range 20 {
			reader := s.Dial()
			reader.Send("XREAD BLOCK 0 STREAMS log $")
			s.Observer().EntriesSkipped()
			s.Observer().CutOff()
			reader.Expect("(error) TRYAGAIN …")
		}
	})
}

func TestTheTimeOfATransactionLeavesOutItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		c := s.Dial()
		c.Do("GET n", "(nil)")
		resume := s.Node.Stall()
		c.Send("MULTI; INCR n; PING; EXEC")
		time.Sleep(time.Second)
		resume()
		c.Expect("OK", "QUEUED", "QUEUED", "[(integer) 1, PONG]")
		c.Do("INFO commandstats", "…cmdstat_exec:calls=1,usec=0,…")
	})
}

func TestAReadIsPostponedUntilThereIsRoomForItsReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		slow, reader := s.Dial(), s.Dial()
		reader.Do("CONFIG SET maxmemory-clients 1mb; SETRANGE large 1999999 x", "OK", "(integer) 2000000")
		slow.Send("GET large")
		gets := &s.Stats().Commands["get"].Calls

		reader.Do("INCR n; GET large; ECHO last", "(integer) 1")
		if gets.Load() != 1 {
			t.Fatalf("GET has run %d times, while only the first had room", gets.Load())
		}
		slow.Expect(`"…x"`)
		reader.Expect(`"…x"`, `"last"`)
		reader.Do("GET n", `"1"`)
		if gets.Load() != 3 {
			t.Errorf("%d calls of GET are counted, want 3", gets.Load())
		}
	})
}

func TestALockIsNotTakenForAClientThatHasGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		quitter, other := s.Dial(), s.Dial()
		other.Do("GET n", "(nil)")
		resume := s.Node.Stall()
		quitter.Send("INCR n; LOCK.ACQUIRE door quitter 60000")
		time.Sleep(time.Second)
		other.Do("CLIENT KILL SKIPME yes", "(integer) 1")
		resume()
		quitter.ExpectClose()
		other.Do("GET n; INFO locks", `"1"`, "…locks_held:0…")
	})
}
