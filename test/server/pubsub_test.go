package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// ack is the reply to a change of subscription, in RESP2.
func ack(verb, name string, count int) string {
	return fmt.Sprintf("[%q, %q, (integer) %d]", verb, name, count)
}

func message(channel, text string) string { return fmt.Sprintf(`["message", %q, %q]`, channel, text) }

func pushed(reply string) string { return "(push) " + reply }

func TestPubSub(t *testing.T) {
	th := newTheatre(t)

	th.both("all nodes hear all publishers in one order", func(s stage) {
		var subscribers, publishers []client
		for node := range 3 {
			subscribers, publishers = append(subscribers, s.client(node)), append(publishers, s.client(node))
			publishers[node].ask("PUBLISH news early")
		}
		for _, c := range subscribers {
			c.do("SELECT 3; SUBSCRIBE news", "OK", ack("subscribe", "news", 1))
		}
		for i := range 12 {
			publishers[i%3].ask(fmt.Sprint("PUBLISH news ", i))
		}
		for _, c := range subscribers {
			for i := range 12 {
				c.hear(message("news", fmt.Sprint(i)))
			}
		}
	})

	th.both("a subscriber that sends nothing hears every burst to its end", func(s stage) {
		const burst = 200
		subscriber, publisher := s.client(0), s.client(0)
		subscriber.do("SUBSCRIBE bursts", ack("subscribe", "bursts", 1))
		for range 50 {
			publisher.do(strings.Repeat("PUBLISH bursts x; ", burst)+"PING", append(slices.Repeat([]string{integer(1)}, burst), "PONG")...)
			subscriber.hear(slices.Repeat([]string{message("bursts", "x")}, burst)...)
		}
	})

	th.both("channels, patterns and shard channels", func(s stage) {
		c, publisher := s.client(0), s.client(0)
		c.do("SUBSCRIBE a.1 a.1; PSUBSCRIBE a.[0-9]; SSUBSCRIBE a.1",
			ack("subscribe", "a.1", 1), ack("subscribe", "a.1", 1), ack("psubscribe", "a.[0-9]", 2), ack("ssubscribe", "a.1", 1))
		publisher.do("PUBLISH a.x none; PUBLISH a.1 both; SPUBLISH a.1 shard; PUBLISH a.2 pattern", integer(0), integer(2), integer(1), integer(1))
		c.hear(message("a.1", "both"), `["pmessage", "a.[0-9]", "a.1", "both"]`, `["smessage", "a.1", "shard"]`, `["pmessage", "a.[0-9]", "a.2", "pattern"]`)
		publisher.do("PUBSUB CHANNELS; PUBSUB CHANNELS b*; PUBSUB NUMSUB a.1 b; PUBSUB NUMPAT; PUBSUB SHARDCHANNELS a*; PUBSUB SHARDNUMSUB a.1",
			`["a.1"]`, "[]", `["a.1", (integer) 1, "b", (integer) 0]`, integer(1), `["a.1"]`, `["a.1", (integer) 1]`)
		c.do("UNSUBSCRIBE other; UNSUBSCRIBE; UNSUBSCRIBE; PUNSUBSCRIBE; GET k; SUNSUBSCRIBE; GET k",
			ack("unsubscribe", "other", 2), ack("unsubscribe", "a.1", 1), `["unsubscribe", (nil), (integer) 1]`, ack("punsubscribe", "a.[0-9]", 0),
			"(error) ERR Can't execute 'get'…", ack("sunsubscribe", "a.1", 0), "(nil)")
		publisher.do("PUBLISH a.1 late", integer(0))
	})

	th.both("a RESP2 subscriber can do little else", func(s stage) {
		s.client(0).do("SUBSCRIBE news; PING; PING hi; SET k v; RESET; PING; GET k", ack("subscribe", "news", 1), `["pong", ""]`, `["pong", "hi"]`,
			"(error) ERR Can't execute 'set': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context",
			"RESET", "PONG", "(nil)")
	})

	th.both("a RESP3 subscriber can do anything, and hears while it is blocked", func(s stage) {
		c, publisher := s.resp3(0), s.client(1)
		c.do("SUBSCRIBE news; PING", pushed(ack("subscribe", "news", 1)), "PONG")
		c.do("PUBLISH news own; SET k v", integer(1), pushed(message("news", "own")), "OK")
		c.do("MULTI; PUBLISH news own; PING; GET k; EXEC", "OK", "QUEUED", "QUEUED", "QUEUED", `[(integer) 1, PONG, "v"]`, pushed(message("news", "own")))
		c.send("BLPOP q 0")
		publisher.ask("PUBLISH news meanwhile")
		c.hear(pushed(message("news", "meanwhile")))
		publisher.do("RPUSH q x", integer(1))
		c.hear(`["q", "x"]`)
	})

	th.both("a message comes before the reply to a later request", func(s stage) {
		c, publisher := s.client(0), s.client(0)
		c.do("SUBSCRIBE news", ack("subscribe", "news", 1))
		for range 50 {
			publisher.do("PUBLISH news x", integer(1))
			c.do("PING", message("news", "x"), `["pong", ""]`)
		}
	})

	th.both("scripts and transactions publish", func(s stage) {
		c, publisher := s.client(0), s.client(1)
		c.do("SUBSCRIBE news", ack("subscribe", "news", 1))
		publisher.do("MULTI; PUBLISH news dropped; DISCARD; MULTI; PUBLISH news 1; EXEC", "OK", "QUEUED", "OK", "OK", "QUEUED", "[…]")
		publisher.do(`EVAL "redis.call('PUBLISH','news','2')" 0`, "(nil)")
		c.hear(message("news", "1"), message("news", "2"))
	})

	th.both("a subscriber that never reads is closed, and the others lose nothing", func(s stage) {
		// Each pattern brings a copy: 48 MiB in all, which is more than the limit and the sockets hold.
		const messages, patterns, size = 24, 32, 64 << 10
		stuck, reader, publisher := s.client(0), s.client(0), s.client(1)
		stuck.do("SUBSCRIBE news", ack("subscribe", "news", 1))
		for i := range patterns {
			stuck.do(fmt.Sprintf("PSUBSCRIBE new[s%d]", i), `["psubscribe", …`)
		}
		reader.do("SUBSCRIBE news", ack("subscribe", "news", 1))
		text := strings.Repeat("x", size)
		for range messages {
			publisher.Do("PUBLISH", "news", text)
			if got := reader.Receive().Items[2].Text; got != text {
				s.t.Fatalf("got %d bytes", len(got))
			}
		}
		s.client(0).await("PUBSUB NUMSUB news", `["news", (integer) 1]`)
		stuck.rest()
	})

	th.ours("a lock's changes are published", func(s stage) {
		c, holder := s.client(0), s.client(1)
		c.do("SUBSCRIBE __lock__:job", ack("subscribe", "__lock__:job", 1))
		token := holder.ask("LOCK.ACQUIRE job me 20").Text
		c.hear(message("__lock__:job", "granted "+token+" me"), message("__lock__:job", "expired "+token+" me"))
	})
}

func TestKeyspaceEvents(t *testing.T) {
	th := newTheatre(t)
	listen := func(s stage, classes string) (subscriber, writer client) {
		subscriber, writer = s.client(0), s.client(1)
		s.client(2).do("CONFIG SET notify-keyspace-events "+classes, "OK")
		subscriber.do("PSUBSCRIBE __key*", ack("psubscribe", "__key*", 1))
		return subscriber, writer
	}
	event := func(channel, text string) string {
		return fmt.Sprintf(`["pmessage", "__key*", "__key%s", %q]`, channel, text)
	}

	th.both("both channels, with the database", func(s stage) {
		c, writer := listen(s, "KEA")
		writer.do("SELECT 4; SET k v", "OK", "OK")
		c.hear(event("space@4__:k", "set"), event("event@4__:set", "k"))
	})

	th.both("only the classes asked for, and only changes", func(s stage) {
		c, writer := listen(s, "Elg")
		writer.do("SET k v; DEL absent; LPOP absent; RPUSH q x; LPOP q; RENAME k j", "OK", integer(0), "(nil)", integer(1), `"x"`, "OK")
		c.hear(event("event@0__:rpush", "q"), event("event@0__:lpop", "q"), event("event@0__:del", "q"),
			event("event@0__:rename_from", "k"), event("event@0__:rename_to", "j"))
	})

	th.both("a key that nobody reads expires once", func(s stage) {
		c, writer := listen(s, "Ex")
		writer.do("SET k v PX 10", "OK")
		c.hear(event("event@0__:expired", "k"))
		writer.do("GET k; SET j v PX 10", "(nil)", "OK")
		c.hear(event("event@0__:expired", "j"))
	})

	th.both("a blocked pop shows once", func(s stage) {
		c, writer := listen(s, "Kl")
		s.client(0).block("BLPOP q 0")
		s.client(2).block("BLPOP q 0")
		for range 2 {
			writer.do("RPUSH q x", integer(1))
			c.hear(event("space@0__:q", "rpush"), event("space@0__:q", "lpop"))
		}
	})
}
