package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestBlockingPops(t *testing.T) {
	th := newTheatre(t)

	th.both("each is woken from another node", func(s stage) {
		c, producer := s.client(0), s.client(1)
		for _, use := range []struct{ wait, feed, want string }{
			{"BLPOP none q 0", "RPUSH q a b", `["q", "a"]`},
			{"BRPOP q q 0", "RPUSH q a b", `["q", "b"]`},
			{"BLMOVE q to RIGHT LEFT 0", "RPUSH q a b", `"b"`},
			{"BRPOPLPUSH q q 0", "RPUSH q a b", `"b"`},
			{"BLMPOP 0 2 none q LEFT COUNT 5", "RPUSH q a b", `["q", ["a", "b"]]`},
			{"BZPOPMIN q 0", "ZADD q 1 a 2 b", `["q", "a", "1"]`},
			{"BZPOPMAX q 0", "ZADD q 1 a 2 b", `["q", "b", "2"]`},
			{"BZMPOP 0 1 q MAX", "ZADD q 1 a 2 b", `["q", [["b", "2"]]]`},
			{"BLPOP q 0", "RENAME list q", `["q", "1"]`},
			{"BLPOP q 0", "COPY list q", `["q", "1"]`},
			{"BLPOP q 0", "SORT list STORE q", `["q", "1"]`},
			{"BLPOP q 0", `EVAL "return redis.call('RPUSH','q','a')" 0`, `["q", "a"]`},
			{"BLPOP q 0", "SELECT 1; RPUSH q a; MOVE q 0", `["q", "a"]`},
			{"BLPOP q 0", "SELECT 1; RPUSH q a; SWAPDB 0 1", `["q", "a"]`},
		} {
			s.t.Log(use.wait, "/", use.feed)
			producer.do("FLUSHALL; SELECT 0; RPUSH list 1", "OK", "OK", integer(1))
			c.block(use.wait)
			for command := range strings.SplitSeq(use.feed, "; ") {
				producer.ask(command)
			}
			c.hear(use.want)
		}
	})

	th.both("the oldest is served first", func(s stage) {
		var waiters []client
		for i := range 6 {
			waiters = append(waiters, s.client(0))
			waiters[i].block("BLPOP q 0")
		}
		producer := s.client(1)
		producer.do("RPUSH q 0", integer(1))
		waiters[0].hear(`["q", "0"]`)
		waiters[0].block("BLPOP q 0")
		producer.do("RPUSH q 1 2 3 4 5 6 7", integer(7))
		for i := 1; i <= 6; i++ {
			waiters[i%6].hear(fmt.Sprintf(`["q", "%d"]`, i))
		}
		producer.do("LRANGE q 0 -1", `["7"]`)
	})

	th.both("one that is pipelined behind a push waits its turn", func(s stage) {
		first, pusher := s.client(0), s.client(0)
		first.block("BLPOP q 0")
		pusher.do("RPUSH q a; BLPOP q 0", integer(1))
		first.hear(`["q", "a"]`)
		first.do("RPUSH q b", integer(1))
		pusher.hear(`["q", "b"]`)
	})

	th.both("waiters on all nodes share the elements", func(s stage) {
		var waiters []client
		for i := range 6 {
			waiters = append(waiters, s.client(i%3))
			waiters[i].block("BLMOVE q taken LEFT RIGHT 0")
		}
		producer := s.client(0)
		for i := range waiters {
			producer.ask(fmt.Sprint("RPUSH q ", i))
		}
		got := map[string]bool{}
		for _, c := range waiters {
			got[c.Receive().Text] = true
		}
		producer.do("LRANGE taken 0 -1", `["0", "1", "2", "3", "4", "5"]`)
		if len(got) != len(waiters) {
			s.t.Errorf("the waiters got %v", got)
		}
	})

	th.both("one that takes from another key, or fails, passes its turn on", func(s stage) {
		either, failing, last, producer := s.client(0), s.client(0), s.client(0), s.client(1)
		either.block("BLPOP a b 0")
		failing.block("BLMOVE b text LEFT LEFT 0")
		last.block("BLPOP b 0")
		producer.do("SET text v; MULTI; RPUSH a 1; RPUSH b 2; EXEC", "OK", "OK", "QUEUED", "QUEUED", "[(integer) 1, (integer) 1]")
		either.hear(`["a", "1"]`)
		failing.hear(wrongType)
		last.hear(`["b", "2"]`)
	})

	th.both("moves wake each other in a chain", func(s stage) {
		first, second, third := s.client(0), s.client(1), s.client(2)
		third.block("BLPOP c 0")
		second.block("BLMOVE b c LEFT LEFT 0")
		first.block("BLMOVE a b LEFT LEFT 0")
		s.client(1).do("RPUSH a x", integer(1))
		first.hear(`"x"`)
		second.hear(`"x"`)
		third.hear(`["c", "x"]`)
	})

	th.both("what leaves nothing to pop wakes nobody", func(s stage) {
		c, producer := s.client(0), s.client(1)
		c.block("BLPOP q 0")
		producer.do("MULTI; RPUSH q gone; DEL q; EXEC", "OK", "QUEUED", "QUEUED", "[(integer) 1, (integer) 1]")
		producer.do("ZADD q 1 m; FLUSHALL; SELECT 1; RPUSH q elsewhere; SELECT 0", integer(1), "OK", "OK", integer(1), "OK")
		producer.do("RPUSH q x", integer(1))
		c.hear(`["q", "x"]`)
	})

	th.both("a timeout is never early, and what is behind it goes on", func(s stage) {
		for _, c := range []client{s.client(0), s.resp3(1)} {
			for _, wait := range []string{"BLPOP q 0.05", "BLMOVE q r LEFT LEFT 0.05", "BZPOPMIN q 0.05", "XREAD BLOCK 50 STREAMS q $"} {
				sent := time.Now()
				c.do(wait+"; PING", "(nil…)", "PONG")
				if took := time.Since(sent); took < 49*time.Millisecond {
					s.t.Errorf("%s gave up after %v", wait, took)
				}
			}
		}
		s.client(0).do("BLMOVE q r LEFT LEFT 0.001; RPUSH q x; LLEN q", "(nil array)", integer(1), integer(1))
	})

	th.both("a timeout that races a push loses nothing", func(s stage) {
		c, producer := s.client(0), s.client(1)
		for range 50 {
			c.send("BLPOP q 0.002")
			producer.do("RPUSH q x", integer(1))
			left := integer(0)
			if c.Receive().Null {
				left = integer(1)
			}
			producer.do("DEL q", left)
		}
	})

	th.both("a client that has left takes nothing", func(s stage) {
		leaver, stayer := s.client(0), s.client(0)
		id := leaver.block("BLPOP q 0; SET behind 1")
		stayer.block("BLPOP q 0")
		leaver.leave(id)
		s.client(1).do("RPUSH q x; GET behind", integer(1), "(nil)")
		stayer.hear(`["q", "x"]`)
	})

	th.both("CLIENT UNBLOCK", func(s stage) {
		c, admin := s.client(0), s.client(0)
		id := c.block("BLPOP q 0")
		admin.do("CLIENT UNBLOCK "+id+" NOW", "(error) ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
		admin.do("CLIENT UNBLOCK "+id, integer(1))
		c.hear("(nil array)")
		admin.do("CLIENT UNBLOCK "+id+"; CLIENT UNBLOCK 999999", integer(0), integer(0))
		c.block("XREAD BLOCK 0 STREAMS s $")
		admin.do("client unblock "+id+" error", integer(1))
		c.hear("(error) UNBLOCKED client unblocked via CLIENT UNBLOCK")
	})
}

func TestBlockingStreamReads(t *testing.T) {
	th := newTheatre(t)
	const first, second = `[["s", [["1-1", ["f", "v"]]]]]`, `[["s", [["2-1", ["f", "v"]]]]]`

	th.both("every reader gets what comes after its call", func(s stage) {
		producer, readers := s.client(1), []client{s.client(0), s.client(0), s.client(2)}
		producer.do("XADD s 1-1 f v", `"1-1"`)
		for _, c := range readers {
			c.block("XREAD BLOCK 0 STREAMS other s $ $")
		}
		producer.do("XADD s 2-1 f v", `"2-1"`)
		for _, c := range readers {
			c.hear(second)
		}
	})

	th.both("a reader waits on for its own ID, and through a deletion", func(s stage) {
		c, producer := s.resp3(0), s.client(1)
		c.block("XREAD BLOCK 0 STREAMS s 2-0")
		producer.do("XADD s 1-1 f v", `"1-1"`)
		producer.do("DEL s", integer(1))
		producer.do("XADD s 2-1 f v", `"2-1"`)
		c.hear(`(map) ["s", [["2-1", ["f", "v"]]]]`)
	})

	th.both("a group's entry goes to its oldest reader", func(s stage) {
		ada, lin, rival, producer := s.client(0), s.client(0), s.client(2), s.client(1)
		producer.do("XGROUP CREATE s g $ MKSTREAM; XGROUP CREATE s h $", "OK", "OK")
		ada.block("XREADGROUP GROUP g ada BLOCK 0 STREAMS s >")
		lin.block("XREADGROUP GROUP g lin BLOCK 0 STREAMS s >")
		rival.block("XREADGROUP GROUP h kim BLOCK 0 STREAMS s >")
		producer.do("XADD s 1-1 f v", `"1-1"`)
		ada.hear(first)
		rival.hear(first)
		producer.do("XADD s 2-1 f v", `"2-1"`)
		lin.hear(second)
		producer.do("XPENDING s g", `[(integer) 2, "1-1", "2-1", [["ada", "1"], ["lin", "1"]]]`)
	})

	th.both("a group's reader fails when the group goes", func(s stage) {
		c, admin := s.client(0), s.client(1)
		for change, want := range map[string]string{
			"XGROUP DESTROY s g": "(error) NOGROUP …", "DEL s": "(error) NOGROUP …", "FLUSHALL": "(error) NOGROUP …",
			"PEXPIRE s 1": "(error) NOGROUP …", "SET s text": wrongType,
		} {
			s.t.Log(change)
			admin.do("FLUSHALL; XGROUP CREATE s g $ MKSTREAM", "OK", "OK")
			c.block("XREADGROUP GROUP g ada BLOCK 0 STREAMS s >")
			admin.ask(change)
			c.hear(want)
		}
	})

	th.ours("a reader that claims gets what is released, and what has been idle for long enough", func(s stage) {
		claimer, other := s.client(0), s.client(1)
		other.do("XGROUP CREATE s g $ MKSTREAM; XADD s 1-1 f v", "OK", `"1-1"`)
		other.do("XREADGROUP GROUP g ada STREAMS s >", first)
		claimer.block("XREADGROUP GROUP g lin BLOCK 0 CLAIM 600000 STREAMS s >")
		other.do("XNACK s g FAIL IDS 1 1-1", integer(1))
		claimer.hear(`[["s", [["1-1", ["f", "v"], (integer) …`)
		claimer.block("XREADGROUP GROUP g kim BLOCK 0 CLAIM 600000 STREAMS s >")
		other.do("XCLAIM s g ada 0 1-1 IDLE 599700 JUSTID", `["1-1"]`)
		claimer.hear(`[["s", [["1-1", ["f", "v"], (integer) 6…`)
		other.do("XPENDING s g", `[(integer) 1, "1-1", "1-1", [["kim", "1"]]]`)
	})

	th.ours("readers who find nothing do not keep each other busy", func(s stage) {
		producer := s.client(1)
		producer.do("XGROUP CREATE s g 5-0 MKSTREAM", "OK")
		for node := range 3 {
			s.client(node).block(fmt.Sprintf("XREADGROUP GROUP g c%d BLOCK 0 STREAMS s >", node))
			s.client(node).block(fmt.Sprintf("XREADGROUP GROUP g d%d BLOCK 0 CLAIM 0 STREAMS s >", node))
		}
		producer.do("XADD s 1-1 f v", `"1-1"`)
		harness.Eventually(s.t, "the log to rest", func() error {
			before := th.Nodes[0].InfoInt("raft_applied_index")
			time.Sleep(200 * time.Millisecond)
			if after := th.Nodes[0].InfoInt("raft_applied_index"); after != before {
				return fmt.Errorf("it went from %d to %d", before, after)
			}
			return nil
		})
	})
}

func TestLockWaits(t *testing.T) {
	th := newTheatre(t)

	th.ours("one that leaves, is killed or is unblocked gives up its place", func(s stage) {
		holder, leaver, killed, unblocked, last := s.client(1), s.client(0), s.client(1), s.client(1), s.client(2)
		holder.do("LOCK.ACQUIRE a holder 600000", "(integer) …")
		leaver.leave(leaver.block("LOCK.ACQUIRE a leaver 600000 WAIT 600000"))
		holder.do("CLIENT KILL ID "+killed.block("LOCK.ACQUIRE a killed 600000 WAIT 600000"), integer(1))
		holder.do("CLIENT UNBLOCK "+unblocked.block("LOCK.ACQUIRE a unblocked 600000 WAIT 600000"), integer(1))
		unblocked.hear("(nil)")
		holder.await("LOCK.INFO a", `…"waiters", []]`)
		last.block("LOCK.ACQUIRE a last 600000 WAIT 600000; PING")
		holder.do("LOCK.RELEASE a holder", integer(1))
		last.hear("(integer) …", "PONG")
	})

	th.ours("a wait ends with the lease, or at its own time", func(s stage) {
		s.client(0).do("LOCK.ACQUIRE b first 100", "(integer) …")
		s.client(1).do("LOCK.ACQUIRE b second 600000 WAIT 600000", "(integer) …")
		s.client(2).do("LOCK.ACQUIRE b third 600000 WAIT 20", "(nil)")
	})
}
