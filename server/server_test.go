package server_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/standin"
)

func TestAClientThatDoesNotReadCannotHoldUpTheReplica(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		deaf, other := s.Dial(), s.Dial()
		deaf.Do("HELLO 3; SUBSCRIBE news", "(map) …", "(push) …")
		other.Do("SETRANGE large 299999 x", "(integer) 300000")

		// Large messages and replies come up in the midst of one request, and none can be sent.
		const publish = `EVAL "return redis.call('publish', 'news', redis.call('get', 'large'))" 0`
		began := time.Now()
		deaf.Send(strings.Repeat(publish+"; GETEX large; ", 5) + "INCR done")
		other.Do("INCR done; "+publish, "(integer) 2", "(integer) 1")
		if waited := time.Since(began); waited > 0 {
			t.Errorf("the other client has waited %v", waited)
		}

		const message, value = `(push) ["message", "news", "…x"]`, `"…x"`
		deaf.Expect(slices.Repeat([]string{"(integer) 1", message, value}, 5)...)
		deaf.Expect("(integer) 1", message)
	})
}

func TestNothingIsSentWhileTheReplicaIsLocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		c := s.Dial()
		c.Do("HELLO 3; SUBSCRIBE news; SETRANGE large 99999 x", "(map) …", "(push) …", "(integer) 100000")
		before, during := s.Stats().OutputBytes.Load(), int64(0)
		s.Node.AfterApply = func() { during = s.Stats().OutputBytes.Load() }
		c.Do(`EVAL "redis.call('publish', 'news', redis.call('get', 'large'))" 0; INCR n`, "(nil)", "(push) …", "(integer) 1")
		s.Node.AfterApply = nil
		if during != before {
			t.Errorf("%d bytes had been sent before the entry, and %d at its end", before, during)
		}
	})
}

func TestTheStateMachineSettlesAnAnonymousLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		reader, blocked, stale, silent, admin := s.Dial(), s.Dial(), s.Dial(), s.Dial(), s.Dial()
		reader.Do("GET k", "(nil)")
		blocked.Send("BLPOP jobs 0")
		stale.Do("READONLY; GET k", "OK", "(nil)")
		admin.Do("ACL SETUSER default resetpass >secret; RPUSH jobs job", "OK", "(integer) 1")
		reader.Do("GET k", "(nil)")
		blocked.Expect(`["jobs", "job"]`)
		stale.Do("GET k", "(error) NOAUTH …")
		silent.Do("GET k", "(error) NOAUTH …")
	})
}

func TestWhatAScriptRanIsCountedAndLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standin.Serve(t).Dial()
		c.Do("ACL SETUSER limited on nopass +@all ~mine; AUTH limited x", "OK", "OK")
		c.Do(`EVAL "for i = 1, 300 do redis.pcall('get', 'theirs') redis.call('get', 'mine') end" 0`, "(nil)")
		c.Do("INFO commandstats errorstats stats", "…keyspace_misses:300…acl_access_denied_key:300…cmdstat_get:calls=300,…rejected_calls=300,failed_calls=0…errorstat_ERR:count=300…")
		c.Do("ACL LOG", `[["count", (integer) 300, "reason", "key", "context", "lua", "object", "theirs", …cmd=eval…]]`)
	})
}

func TestShutdownAnswersWhatHasArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := standin.Serve(t)
		writer, blocked := s.Dial(), s.Dial()
		blocked.Send("BLPOP jobs 0")
		resume := s.Node.Stall()
		writer.Send("INCR n")
		go s.Shutdown()
		synctest.Wait()
		resume()
		writer.Expect("(integer) 1")
		blocked.Expect("(error) TRYAGAIN …")
		writer.ExpectClose()
		blocked.ExpectClose()
	})
}
