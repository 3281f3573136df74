package server

import (
	"errors"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

const stopped = "(error) ERR the script exceeded the limit of …"

// eval runs a script that has no keys.
func (c client) eval(source, want string) {
	c.t.Helper()
	if err := compare(c.Do("EVAL", source, "0"), want); err != nil {
		c.t.Fatal(err)
	}
}

func TestStoppedScripts(t *testing.T) {
	th := newTheatre(t)
	const spend = " string.rep('x', 2^30) "

	th.ours("a debit does not stay without its credit", func(s stage) {
		c := s.client(0)
		c.do("MSET from 100 to 0", "OK")
		c.eval("redis.call('DECRBY', 'from', 10)"+spend+"redis.call('INCRBY', 'to', 10)", stopped)
		for node := range 3 {
			s.client(node).do("MGET from to", `["100", "0"]`)
		}
	})

	th.ours("nobody is told, woken or aborted", func(s stage) {
		c, listener, watcher, popper := s.client(0), s.resp3(1), s.client(2), s.client(1)
		c.do("SET k 1; CONFIG SET notify-keyspace-events KEA", "OK", "OK")
		listener.do("CLIENT TRACKING ON; GET k; PSUBSCRIBE *", "OK", `"1"`, pushed(ack("psubscribe", "*", 1)))
		watcher.do("WATCH k", "OK")
		popper.block("BLPOP q 0")
		c.eval(`redis.call('INCR', 'k') redis.call('RPUSH', 'q', 'undone') redis.call('PUBLISH', 'news', 'x')
			redis.call('LOCK.ACQUIRE', 'l', 'ann', 60000) redis.call('SWAPDB', 0, 1) redis.call('FLUSHALL')`+spend, stopped)
		listener.quiet()
		watcher.do("MULTI; GET k; EXEC", "OK", "QUEUED", `["1"]`)
		c.do("LOCK.ACQUIRE l bob 1; RPUSH q job", "(integer) …", integer(1))
		popper.hear(`["q", "job"]`)
	})

	th.ours("the rest of a transaction stays", func(s stage) {
		s.client(0).do(`MULTI; INCR k; EVAL "redis.call('INCR', 'k')`+spend+`" 0; INCR k; EXEC`,
			"OK", "QUEUED", "QUEUED", "QUEUED", "[(integer) 1, "+stopped+", (integer) 2]")
	})

	th.both("a script's own error undoes nothing", func(s stage) {
		c := s.client(0)
		c.eval("redis.call('INCR', 'k') error('mine')", "(error) …mine…")
		c.do("GET k", `"1"`)
	})

	th.ours("what a script reads after its write stays tracked", func(s stage) {
		c := s.resp3(0)
		c.do("CLIENT TRACKING ON NOLOOP", "OK")
		c.eval("redis.call('SET', 'k', 1) return redis.call('GET', 'k')", `"1"`)
		s.client(1).do("SET k 2", "OK")
		c.hear(invalidate("k"))
	})
}

// The harness's request timeout lets the replies arrive on a loaded machine too.
func TestLongScriptsThatRedisFinishesInASecond(t *testing.T) {
	harness.Long(t)
	th := newTheatre(t)

	th.ours("moving jobs", func(s stage) {
		c := s.client(0)
		c.eval("for i = 1, 1e5 do redis.call('ZADD', 'due', i, 'a' .. i, i, 'b' .. i) end", "(nil)")
		c.eval("for _, job in ipairs(redis.call('ZRANGE', 'due', 0, -1)) do redis.call('ZREM', 'due', job) redis.call('LPUSH', 'q', job) end", "(nil)")
		c.do("ZCARD due; LLEN q", integer(0), integer(200_000))
	})

	th.ours("deleting keys", func(s stage) {
		c := s.client(0)
		for _, prefix := range []string{"a", "b", "c"} {
			c.eval("for i = 1, 1e5 do redis.call('SET', '"+prefix+"' .. i, 1) end", "(nil)")
		}
		c.eval("for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('DEL', key) end", "(nil)")
		c.do("DBSIZE", integer(0))
	})

	th.ours("arithmetic", func(s stage) {
		s.client(0).eval("local n = 0 for i = 1, 1e7 do n = n + i % 7 end return n", integer(29_999_997))
	})

	th.ours("large values", func(s stage) {
		c := s.client(0)
		c.do("SETRANGE k 999999 x", integer(1_000_000))
		c.eval("local n = 0 for i = 1, 300 do n = n + #redis.call('GET', 'k') end return n", integer(300_000_000))
		c.eval("local n = 0 for i = 1, 600 do n = n + #redis.call('GET', 'k') end return n", integer(600_000_000))
	})
}

// With the default timeout the caller may get UNCERTAIN, so the outcome is read from the keys.
func TestARunawayScriptEndsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 3)
	for _, node := range cluster.Nodes {
		node.HasDefaultTimeout = true
	}
	cluster.Start()
	// PFCOUNT of missing keys is charged much and does little, so the whole budget is soon spent.
	const runaway = "redis.call('DECRBY', 'from', 10) while true do redis.call('PFCOUNT', 'a', 'b') end"
	c := stageOf(t, cluster).client(0)
	c.await("SET from 100", "OK")
	harness.Eventually(t, "the script to be proposed", func() error {
		reply := c.Do("EVAL", runaway, "0")
		if compare(reply, uncertain) == nil {
			return nil
		}
		return compare(reply, stopped)
	})
	for node := range 3 {
		c.client(node).await("GET from", `"100"`)
	}
}

func TestHealthChecksWaitForNoScript(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	node.Do("CONFIG", "SET", "script-budget", "100000")
	node.Dial(t).Send("EVAL", "redis.log(redis.LOG_WARNING, 'begun') while true do end", "0")
	harness.Eventually(t, "the script to begin", func() error {
		if !strings.Contains(node.Log(), "begun") {
			return errors.New("it has logged nothing")
		}
		return nil
	})
	if role := node.Do("ROLE").Items[0].Text; role != "master" || node.Info("replication")["role"] != "master" {
		t.Errorf("the node's role is %s", role)
	}
}
