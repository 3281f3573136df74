package server

import "testing"

const aborted = "(nil array)"

func TestTransactions(t *testing.T) {
	th := newTheatre(t)

	th.both("nothing shows before EXEC", func(s stage) {
		c, other := s.client(0), s.client(1)
		c.do("MULTI; SET k v; INCR k; GET k", "OK", "QUEUED", "QUEUED", "QUEUED")
		other.do("GET k", "(nil)")
		c.do("EXEC", `[OK, (error) ERR value is not an integer or out of range, "v"]`)
		other.do("GET k", `"v"`)
		c.do("MULTI; EXEC; MULTI; GET k; EXEC", "OK", "[]", "OK", "QUEUED", `["v"]`)
	})

	th.both("misuse", func(s stage) {
		c := s.client(0)
		c.do("EXEC; DISCARD", "(error) ERR EXEC without MULTI", "(error) ERR DISCARD without MULTI")
		c.do("MULTI; MULTI; WATCH k; INCR n; EXEC", "OK", "(error) ERR MULTI calls can not be nested",
			"(error) ERR WATCH inside MULTI is not allowed", "QUEUED", "[(integer) 1]")
		c.do("MULTI; INCR n; GET; INCR n; EXEC", "OK", "QUEUED", "(error) ERR wrong number…", "QUEUED",
			"(error) EXECABORT Transaction discarded because of previous errors.")
		c.do("MULTI; INCR n; EXEC now; EXEC", "OK", "QUEUED",
			"(error) EXECABORT Transaction discarded because of: wrong number of arguments for 'exec' command", "(error) ERR EXEC without MULTI")
		c.do("MULTI; INCR n; DISCARD; GET n", "OK", "QUEUED", "OK", `"1"`)
	})

	th.both("what Redis bars from a transaction aborts it", func(s stage) {
		for _, command := range []string{"SAVE", "SHUTDOWN", "SYNC", "PSYNC ? -1"} {
			s.client(0).do("MULTI; SET k v; "+command+"; EXEC; GET k",
				"OK", "QUEUED", "(error) ERR Command not allowed inside a transaction", "(error) EXECABORT …", "(nil)")
		}
	})

	th.both("commands about the connection keep their places", func(s stage) {
		c := s.client(0)
		c.do("MULTI; PING; SET k 0; SELECT 2; CLIENT SETNAME me; SET k 2; SELECT 99; UNWATCH; CLIENT GETNAME; GET k; ECHO end", "OK")
		for range 10 {
			c.hear("QUEUED")
		}
		c.do("EXEC; GET k", `[PONG, OK, OK, OK, OK, (error) ERR DB index is out of range, OK, "me", "2", "end"]`, `"2"`)
		c.do("MULTI; PING; EXEC", "OK", "QUEUED", "[PONG]")
		c.do("WATCH k; SET k 3; MULTI; SELECT 0; CLIENT SETNAME other; EXEC; GET k; CLIENT GETNAME",
			"OK", "OK", "OK", "QUEUED", "QUEUED", aborted, `"3"`, `"me"`)
	})

	th.both("nothing blocks inside", func(s stage) {
		s.client(0).do("MULTI; BLPOP q 0; BLMOVE q r LEFT LEFT 0; BZPOPMIN z 0; XREAD BLOCK 0 STREAMS s $; EXEC",
			"OK", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "[(nil array), (nil), (nil array), (nil array)]")
	})

	// attempt runs a transaction, whose connection may be watching.
	attempt := func(c client, want string) {
		c.t.Helper()
		c.do("MULTI; SET result 1; EXEC", "OK", "QUEUED", want)
	}

	th.both("WATCH sees each kind of change from another node", func(s stage) {
		c, other := s.client(0), s.client(1)
		for change, want := range map[string]string{
			"SET k v": aborted, "DEL k": aborted, "EXPIRE k 100": aborted, "RENAME k j": aborted, "RENAME spare k": aborted,
			"MOVE k 1": aborted, "FLUSHDB": aborted, "FLUSHALL": aborted, "SWAPDB 0 1": aborted, "SET absent 1": aborted,
			`EVAL "return redis.call('APPEND','k','x')" 0`: aborted,

			"GET k": "[OK]", "SET spare w": "[OK]", "SETNX k w": "[OK]", "DEL absent": "[OK]", "LPUSH k x": "[OK]",
			"PERSIST k": "[OK]", "COPY k k DB 1": "[OK]", "SWAPDB 1 2": "[OK]",
		} {
			s.t.Log(change)
			c.do("FLUSHALL; MSET k v spare v; WATCH k; WATCH absent", "OK", "OK", "OK", "OK")
			other.ask(change)
			attempt(c, want)
		}
	})

	th.both("WATCH sees an expiry, but not one that came before it", func(s stage) {
		c, other := s.client(0), s.client(1)
		c.do("SET k v PX 1", "OK")
		other.await("EXISTS k", integer(0))
		c.do("WATCH k", "OK")
		attempt(c, "[OK]")
		for watched := false; !watched; {
			c.do("UNWATCH; SET k v PX 200; WATCH k", "OK", "OK", "OK")
			watched = c.ask("EXISTS k").Text == "1"
		}
		other.await("EXISTS k", integer(0))
		attempt(c, aborted)
	})

	th.both("a watch ends", func(s stage) {
		c, other := s.client(0), s.client(1)
		for ending, replies := range map[string][]string{
			"UNWATCH": {"OK"}, "RESET": {"RESET"}, "MULTI; DISCARD": {"OK", "OK"}, "MULTI; EXEC": {"OK", "[]"},
			"MULTI; GET; EXEC": {"OK", "(error) ERR …", "(error) EXECABORT …"},
		} {
			c.do("WATCH k", "OK")
			c.do(ending, replies...)
			c.do("WATCH another", "OK")
			other.do("SET k v", "OK")
			attempt(c, "[OK]")
		}
	})

	th.both("of those who watch one key, one wins", func(s stage) {
		clients := []client{s.client(0), s.client(1), s.client(2), s.client(0)}
		for _, c := range clients {
			c.do("WATCH n; MULTI; INCR n", "OK", "OK", "QUEUED")
		}
		for _, c := range clients {
			c.send("EXEC")
		}
		for _, c := range clients {
			c.Receive()
		}
		clients[0].do("GET n", `"1"`)
	})

	th.both("a client that leaves takes its transaction along", func(s stage) {
		c := s.client(0)
		id := c.ask("CLIENT ID").Text
		c.do("WATCH k; MULTI; SET k v", "OK", "OK", "QUEUED")
		c.leave(id)
		s.client(1).do("GET k", "(nil)")
	})

	th.ours("what would change the form of its reply is refused", func(s stage) {
		for _, command := range []string{"SUBSCRIBE news", "CLIENT REPLY OFF"} {
			s.client(0).do("MULTI; "+command+"; EXEC", "OK", "(error) ERR Command not allowed inside a transaction", "(error) EXECABORT …")
		}
		s.client(0).do("MULTI; HELLO 3; GET k; EXEC", "OK", "QUEUED", "QUEUED", "[(error) ERR HELLO cannot change the protocol inside a transaction, (nil)]")
	})

	th.both("HELLO and the UNSUBSCRIBE family are queued", func(s stage) {
		s.client(0).do("MULTI; UNSUBSCRIBE; INCR n; HELLO 2 SETNAME me; SUNSUBSCRIBE a; EXEC; CLIENT GETNAME", "OK", "QUEUED", "QUEUED", "QUEUED", "QUEUED",
			`[["unsubscribe", (nil), (integer) 0], (integer) 1, ["server", …], `+ack("sunsubscribe", "a", 0)+"]", `"me"`)

		c := s.resp3(0)
		c.do("SUBSCRIBE a; PSUBSCRIBE b", pushed(ack("subscribe", "a", 1)), pushed(ack("psubscribe", "b", 2)))
		c.do("MULTI; UNSUBSCRIBE a; DISCARD; PUBSUB NUMSUB a", "OK", "QUEUED", "OK", `…"a", (integer) 1]`)
		c.do("MULTI; UNSUBSCRIBE a; INCR n; PUNSUBSCRIBE; EXEC", "OK", "QUEUED", "QUEUED", "QUEUED",
			"["+pushed(ack("unsubscribe", "a", 1))+", (integer) 2, "+pushed(ack("punsubscribe", "b", 0))+"]")
		s.client(1).do("PUBLISH a x; PUBLISH b x", integer(0), integer(0))
	})
}
