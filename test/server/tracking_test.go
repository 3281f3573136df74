package server

import (
	"fmt"
	"testing"
)

func invalidate(key string) string { return fmt.Sprintf(`(push) ["invalidate", [%q]]`, key) }

const invalidatesAny = `(push) ["invalidate", ["…"]]`

func TestTracking(t *testing.T) {
	th := newTheatre(t)
	track := func(s stage, options string) (cache, writer client) {
		cache, writer = s.resp3(0), s.client(1)
		cache.do("CLIENT TRACKING ON "+options, "OK")
		return cache, writer
	}

	th.both("a key that was read is invalidated once", func(s stage) {
		c, writer := track(s, "")
		c.do("MGET a b; SET written 1", "[(nil), (nil)]", "OK")
		writer.do("MSET a 1 unread 1 written 2; SET a 2", "OK", "OK")
		c.hear(invalidate("a"))
		c.quiet()
		c.do("SET b own", "OK", invalidate("b"))
		c.do("GET a; CLIENT TRACKING OFF", `"2"`, "OK")
		writer.do("SET a 3", "OK")
		c.quiet()
	})

	th.both("an invalidation comes before any reply that shows a later write", func(s stage) {
		c, writer := track(s, "")
		for i := range 30 {
			c.ask("GET cached")
			writer.do(fmt.Sprintf("SET cached %d", i), "OK")
			c.do("DBSIZE", invalidate("cached"), integer(1))
		}
		c.do("GET k; SET k 1; GET k; SET k 2", "(nil)", "OK", invalidate("k"), `"1"`, "OK", invalidate("k"))
	})

	th.both("by expiry and by a flush", func(s stage) {
		c, writer := track(s, "")
		c.do("MULTI; SET k v PX 20; GET k; EXEC", "OK", "QUEUED", "QUEUED", `[OK, "v"]`, invalidate("k"))
		writer.do("FLUSHALL", "OK")
		c.hear(`(push) ["invalidate", (nil)]`)
		c.quiet()
	})

	th.both("a blocked client has its reply before what its pop invalidates", func(s stage) {
		c, writer := track(s, "")
		for i := range 20 {
			c.do("LLEN done", integer(i))
			c.block("BLMOVE jobs done LEFT RIGHT 0")
			writer.do("RPUSH jobs x", integer(1))
			c.hear(`"x"`, invalidate("done"))
		}
		c.do("CLIENT TRACKING ON NOLOOP; LLEN done", "OK", integer(20))
		c.block("BLMOVE jobs done LEFT RIGHT 0")
		writer.do("RPUSH jobs x", integer(1))
		c.hear(`"x"`)
		c.quiet()
	})

	th.both("tracking-table-max-keys", func(s stage) {
		s.client(1).do("FLUSHALL; CONFIG SET tracking-table-max-keys 3", "OK", "OK")
		c, admin := track(s, "")
		c.do("MGET a b c d e", "[…]", invalidatesAny, invalidatesAny)
		c.quiet()
		admin.do("CONFIG SET tracking-table-max-keys 1", "OK")
		c.hear(invalidatesAny, invalidatesAny)
		admin.do("CONFIG SET tracking-table-max-keys 0", "OK")
		c.do("MGET f g h i", "[…]")
		c.wantInfo("tracking_total_keys:5")
	})

	th.both("what a script reads is tracked, and what it only names is not", func(s stage) {
		c, writer := track(s, "")
		c.do(`EVAL "return redis.call('GET','read')" 1 named`, "(nil)")
		writer.do("MSET named 1 read 1", "OK")
		c.hear(invalidate("read"))
		c.quiet()
	})

	th.both("NOLOOP", func(s stage) {
		c, writer := track(s, "NOLOOP")
		c.do("MGET a b; SET a own", "[(nil), (nil)]", "OK")
		writer.do("SET b 1", "OK")
		c.hear(invalidate("b"))
		c.quiet()
	})

	th.both("OPTIN", func(s stage) {
		c, writer := track(s, "OPTIN")
		c.do("GET before; CLIENT CACHING YES; CLIENT GETNAME; GET a; GET after", "(nil)", "OK", "(nil)", "(nil)", "(nil)")
		c.do("CLIENT CACHING YES; MULTI; GET b; GET c; EXEC; GET after", "OK", "OK", "QUEUED", "QUEUED", "[(nil), (nil)]", "(nil)")
		writer.do("MSET before 1 a 1 after 1 b 1 c 1", "OK")
		c.hear(invalidate("a"), invalidate("b"), invalidate("c"))
		c.quiet()
	})

	th.both("OPTOUT", func(s stage) {
		c, writer := track(s, "OPTOUT")
		c.do("GET before; CLIENT CACHING NO; GET a; GET after", "(nil)", "OK", "(nil)", "(nil)")
		writer.do("MSET before 1 a 1 after 1", "OK")
		c.hear(invalidate("before"), invalidate("after"))
		c.quiet()
	})

	th.both("BCAST", func(s stage) {
		c, writer := track(s, "BCAST PREFIX user: NOLOOP")
		writer.do("MSET user:2 x order:1 x user:1 x user:2 y", "OK")
		c.hear(`(push) ["invalidate", ["user:1", "user:2"]]`)
		c.do("SET user:own x", "OK")
		c.do("CLIENT TRACKING ON BCAST PREFIX order:", "OK")
		writer.do("DEL order:1", integer(1))
		c.hear(invalidate("order:1"))
		c.do("CLIENT TRACKINGINFO", `(map) ["flags", (set) ["on", "bcast"], "redirect", (integer) 0, "prefixes", ["order:", "user:"]]`)
		c.do("CLIENT TRACKING OFF; CLIENT TRACKING ON BCAST", "OK", "OK")
		writer.do("SET any x", "OK")
		c.hear(invalidate("any"))
		c.quiet()
	})

	th.both("BCAST leaves behind the keys that were read before it", func(s stage) {
		track(s, "") // the node forgets all reads when its last client stops tracking
		c, writer := track(s, "")
		c.do("GET old; CLIENT TRACKING OFF; CLIENT TRACKING ON BCAST PREFIX user:", "(nil)", "OK", "OK")
		writer.do("SET old x", "OK")
		c.quiet()
	})

	th.both("REDIRECT, and its target's end", func(s stage) {
		target := s.client(0)
		id := target.ask("CLIENT ID").Text
		target.do("SUBSCRIBE __redis__:invalidate", ack("subscribe", "__redis__:invalidate", 1))
		c, writer := track(s, "REDIRECT "+id)
		c.do("MGET a b; CLIENT GETREDIR", "[(nil), (nil)]", "(integer) "+id)
		writer.do("SET a 1", "OK")
		target.hear(`["message", "__redis__:invalidate", ["a"]]`)
		c.quiet()
		target.leave(id)
		writer.do("SET b 1", "OK")
		c.hear(`(push) ["tracking-redir-broken", (integer) ` + id + `]`)
		c.do("CLIENT TRACKINGINFO", `…["on", "broken_redirect"]…`)
	})

	th.both("RESP2 with no target hears nothing", func(s stage) {
		s.client(0).do("CLIENT TRACKING ON; GET k; SET k v; GET k", "OK", "(nil)", "OK", `"v"`)
	})

	th.both("options that clash", func(s stage) {
		c := s.client(0)
		c.do("CLIENT GETREDIR; CLIENT TRACKING MAYBE; CLIENT TRACKING ON PREFIX", integer(-1), syntax, syntax)
		c.do("CLIENT TRACKING ON PREFIX a; CLIENT TRACKING ON BCAST OPTIN; CLIENT TRACKING ON OPTIN OPTOUT; CLIENT TRACKING ON REDIRECT 999999",
			"(error) ERR PREFIX option requires BCAST mode to be enabled", "(error) ERR OPTIN and OPTOUT are not compatible with BCAST",
			"(error) ERR You can't specify both OPTIN mode and OPTOUT mode", "(error) ERR The client ID you want redirect to does not exist")
		c.do("CLIENT TRACKING ON BCAST PREFIX ab PREFIX a; CLIENT CACHING YES",
			"(error) ERR Prefix 'ab' overlaps with another provided prefix 'a'. Prefixes for a single client must not overlap.",
			"(error) ERR CLIENT CACHING can be called only when…")
		c.do("CLIENT TRACKING ON OPTIN; CLIENT TRACKING ON BCAST; CLIENT TRACKING ON OPTOUT; CLIENT CACHING NO",
			"OK", "(error) ERR You can't switch BCAST…", "(error) ERR You can't switch OPTIN/OPTOUT…", "(error) ERR CLIENT CACHING NO is only valid…")
	})
}
