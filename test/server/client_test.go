package server

import (
	"strings"
	"testing"
)

func TestClientCommands(t *testing.T) {
	th := newTheatre(t)

	th.both("REPLY OFF and SKIP", func(s stage) {
		c := s.client(0)
		c.do("INCR n; CLIENT REPLY OFF; INCR n; NOSUCH; CLIENT REPLY SKIP; INCR n; INCR n; CLIENT REPLY ON; GET n", integer(1), "OK", `"4"`)
		c.do("CLIENT REPLY SKIP; INCR n; INCR n", integer(6))
		c.do("CLIENT REPLY SKIP; CLIENT REPLY SKIP; NOSUCH; PING", "PONG")
		c.do("CLIENT REPLY SKIP; CLIENT REPLY MAYBE; ECHO next", `"next"`)
		c.do("CLIENT REPLY SKIP; CLIENT REPLY ON; CLIENT REPLY MAYBE", "OK", syntax)
		c.do("CLIENT REPLY OFF; INCR n; RESET; GET n", "RESET", `"7"`)
	})

	th.both("REPLY OFF silences no message", func(s stage) {
		c := s.resp3(0)
		c.do("CLIENT REPLY OFF; SET k v; SUBSCRIBE news; PUBLISH news own; GET k; UNSUBSCRIBE; CLIENT REPLY ON",
			pushed(ack("subscribe", "news", 1)), pushed(message("news", "own")), pushed(ack("unsubscribe", "news", 0)), "OK")
		c.do("SUBSCRIBE news; CLIENT REPLY OFF; PUBLISH news own; HELLO 3; CLIENT REPLY ON",
			pushed(ack("subscribe", "news", 1)), pushed(message("news", "own")), "OK")
	})

	th.both("LIST and INFO", func(s stage) {
		c, admin := s.client(0), s.client(0)
		id := c.ask("CLIENT ID").Text
		c.do("CLIENT INFO", `"id=`+id+` addr=… name= age=… flags=… db=0 sub=0 psub=0 ssub=0 multi=-1 … cmd=client|info user=default redir=-1 resp=2 lib-name= lib-ver=…\n"`)
		c.do("CLIENT SETNAME me; CLIENT SETINFO lib-name ours; CLIENT SETINFO LIB-VER 1.0; SELECT 2; CLIENT NO-EVICT on; MULTI; GET k",
			"OK", "OK", "OK", "OK", "OK", "OK", "QUEUED")
		admin.do("CLIENT LIST ID "+id, `… name=me … flags=x…e db=2 … multi=1 … cmd=get … lib-name=ours lib-ver=1.0…\n"`)
		admin.do("CLIENT LIST TYPE pubsub; CLIENT LIST TYPE replica; CLIENT LIST TYPE odd", `""`, `""`, "(error) ERR Unknown client type 'odd'")
		c.do("DISCARD; PSUBSCRIBE a", "OK", ack("psubscribe", "a", 1))
		admin.do("CLIENT LIST TYPE pubsub", `"id=`+id+` … flags=P…e db=2 sub=0 psub=1 …`)
	})

	// Libraries look these up by name, and fail if one is absent.
	th.both("INFO has Redis's fields", func(s stage) {
		const fields = "id addr laddr fd name age idle flags db sub psub ssub multi qbuf qbuf-free argv-mem multi-mem rbs rbp " +
			"obl oll omem tot-mem events cmd user redir resp lib-name lib-ver"
		s.client(0).do("CLIENT INFO", `"`+strings.ReplaceAll(fields, " ", "=… ")+"=…")
	})

	th.ours("the counters of Redis 8", func(s stage) {
		c, admin := s.client(0), s.client(0)
		id := c.ask("CLIENT ID").Text
		c.do(`WATCH a b a; EVAL "redis.call('GET','k')" 0; NOSUCH`, "OK", "(nil)", "(error) ERR unknown command 'NOSUCH'…")
		c.do("CLIENT INFO", "… watch=2 … tot-net-in=77 tot-net-out=… tot-cmds=4 read-events=3 avg-pipeline-len-sum=5 avg-pipeline-len-cnt=3…")
		c.do("MULTI; EXEC", "OK", "[]")
		admin.do("CLIENT LIST ID "+id, "… watch=0 … tot-cmds=7 …")

		fresh := s.client(0)
		fresh.do("PING", "PONG")
		fresh.do("CLIENT INFO", "… tot-net-in=19 tot-net-out=7 tot-cmds=1 …")
	})

	th.both("a name stays one word", func(s stage) {
		s.client(0).do(`CLIENT SETNAME "a\r\nb"; CLIENT SETNAME "a b"; CLIENT SETINFO lib-name "a\nb"; CLIENT GETNAME`,
			"(error) ERR Client names cannot contain spaces…", "(error) ERR Client names cannot contain spaces…",
			"(error) ERR lib-name cannot contain spaces…", "(nil)")
	})

	th.both("KILL", func(s stage) {
		admin, idle, blocked, subscriber := s.client(0), s.client(0), s.client(0), s.client(0)
		subscriber.do("SUBSCRIBE news", ack("subscribe", "news", 1))
		id := idle.ask("CLIENT ID").Text
		admin.do("CLIENT KILL ID "+id+" TYPE pubsub; CLIENT KILL ID "+id+"; CLIENT KILL ID "+id, integer(0), integer(1), integer(0))
		idle.closed()
		admin.do("CLIENT KILL TYPE pubsub", integer(1))
		subscriber.closed()
		admin.do("CLIENT KILL ID "+blocked.block("BLPOP q 0")+"; RPUSH q x", integer(1), integer(1))
		blocked.closed()
		admin.do("LLEN q; CLIENT KILL 127.0.0.1:1; CLIENT KILL ID 0; CLIENT KILL USER nobody",
			integer(1), "(error) ERR No such client", "(error) ERR client-id should be greater than 0", "(error) ERR No such user 'nobody'")
		own := admin.ask("CLIENT ID").Text
		admin.do("CLIENT KILL ID "+own+"; CLIENT KILL ID "+own+" SKIPME no", integer(0), integer(1))
		admin.closed()
	})

	th.ours("KILL by address", func(s stage) {
		c := s.client(0)
		c.do("PING", "PONG")
		s.client(1).do("CLIENT KILL "+c.LocalAddr().String(), "(error) ERR No such client")
		s.client(0).do("CLIENT KILL "+c.LocalAddr().String(), "OK")
		c.closed()
	})

	th.ours("KILL by age", func(s stage) {
		c, admin := s.client(0), s.client(0)
		kill := "CLIENT KILL ID " + c.ask("CLIENT ID").Text + " MAXAGE "
		admin.do(kill+"9999; "+kill+"0", integer(0), "(error) ERR maxage should be greater than 0")
		admin.await(kill+"1", integer(1))
		c.closed()
	})

	th.both("RESET", func(s stage) {
		c := s.resp3(0)
		c.do("SET k v; SELECT 1; CLIENT SETNAME me; CLIENT TRACKING ON; SUBSCRIBE news; MULTI; SET j v",
			"OK", "OK", "OK", "OK", pushed(ack("subscribe", "news", 1)), "OK", "QUEUED")
		c.do("RESET; EXEC; GET k; HGETALL h; CLIENT GETNAME; CLIENT GETREDIR; PUBLISH news x",
			"RESET", "(error) ERR EXEC without MULTI", `"v"`, "[]", "(nil)", integer(-1), integer(0))
	})

	th.ours("what makes no sense here says what to use", func(s stage) {
		c := s.client(0)
		for command, advice := range map[string]string{
			"REPLICAOF NO ONE": "latchkey member", "MODULE LIST": "EVAL", "MIGRATE": "DUMP",
			"DEBUG SLEEP 0": "INFO", "BGSAVE": "latchkey backup", "CLIENT PAUSE 1": "RAFT.TRANSFER", "SHUTDOWN": "SIGTERM",
		} {
			c.do(command, "(error) ERR … is not supported by Latchkey: …"+advice+"…")
		}
		c.do("cluster slots", "(error) ERR This instance has cluster support disabled…'latchkey shard init'")
	})

	th.ours("WAIT answers at once with the rest of a majority", func(s stage) {
		s.client(0).do("SET k v; WAIT 5 0; WAITAOF 1 5 0; WAIT 1 -1", "OK", integer(1), "[(integer) 1, (integer) 1]", "(error) ERR timeout is negative")
	})
}
