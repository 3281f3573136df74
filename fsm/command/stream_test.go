package command_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/resp"
)

// maskStreamTimes blanks what depends on the clock, or on the shape of the index.
func maskStreamTimes(args []string, reply *resp.Value) {
	const digitsOfUnixMillis = 13
	for i := range reply.Items {
		item, field := &reply.Items[i], reply.Items[max(i-1, 0)].Text
		maskStreamTimes(args, item)
		isIdle := field == "idle" || field == "inactive" || ((args[0] == "XPENDING" || args[0] == "XREADGROUP") && i == 2)
		if item.Type == ':' && item.Text != "-1" && (isIdle || field == "radix-tree-nodes" || len(item.Text) == digitsOfUnixMillis) {
			item.Text = "masked"
		}
	}
}

func TestStreamsAgreeWithRedis(t *testing.T) {
	compareWithRedis(t, func(c *comparison) {
		c.mask = maskStreamTimes
		top := 1
		id := func() string { return strconv.Itoa(max(top+1-c.IntN(1+c.IntN(12)), 0)) + c.oneOf("", "-0", "-1") }
		bound := func(end string) string { return c.oneOf(end, end, id(), "("+id()) }
		// An hour is longer than any test, and an entry that is made idle is idle for longer still.
		idle := func() string { return c.oneOf("0", "0", "3600000") }
		references := func() string { return c.oneOf("", "KEEPREF", "DELREF", "ACKED", "ACKED") }
		ids := func() string { return "IDS 3 " + id() + " " + id() + " " + id() }
		trim := func() string {
			rule := references() + " " + c.oneOf("MAXLEN % "+c.below(10), "MAXLEN % "+c.below(400), "MINID % "+id())
			if c.IntN(2) == 0 {
				return strings.Replace(rule, "%", "~", 1) + " " + c.some("LIMIT "+c.below(250))
			}
			return strings.Replace(rule, "%", c.oneOf("", "="), 1)
		}
		for range 700 {
			c.cluster.Sleep(1) // so that no two commands make entries equally idle
			key, group, consumer := c.oneOf("s", "s", "s", "t"), c.oneOf("g", "g", "h"), c.oneOf("ann", "bob", "cy")
			count := c.some("COUNT " + c.below(4))
			switch c.IntN(31) {
			case 0, 1, 2, 3:
				top += c.IntN(2)
				c.do("XADD", key, c.oneOf("", "", "", "NOMKSTREAM", trim()), strconv.Itoa(top)+c.oneOf("", "-*", "-*", "-1"), "a 1", c.some("b 2", "a 3"))
			case 4:
				for range c.IntN(2) * c.IntN(2) * c.IntN(150) {
					top++
					c.do("XADD", key, strconv.Itoa(top), "a 1")
				}
			case 5:
				c.do("XTRIM", key, trim())
			case 6:
				c.do("XDEL", key, id(), c.some(id()))
			case 7:
				c.do(c.oneOf("XRANGE", "XREVRANGE"), key, bound(c.oneOf("-", "+")), bound(c.oneOf("-", "+")), count)
			case 8:
				c.do("XREAD", count, "STREAMS s t", c.oneOf("$", "0", id()), id())
			case 9, 10:
				c.do("XGROUP", c.oneOf("CREATE", "CREATE", "SETID"), key, group, c.oneOf("0", "$", id()), c.some("MKSTREAM", "ENTRIESREAD "+c.below(20)))
			case 11:
				c.do("XGROUP", c.oneOf("CREATECONSUMER", "DELCONSUMER"), key, group, consumer)
			case 12, 13, 14:
				c.do("XREADGROUP GROUP", group, consumer, count, c.some("NOACK"), "STREAMS", c.oneOf(key+" >", key+" >", key+" 0", "s t > "+id()))
			case 15:
				c.do("XACK", key, group, id(), id())
			case 16:
				c.do("XPENDING", key, group, c.oneOf("", c.some("IDLE "+idle())+" "+bound("-")+" "+bound("+")+" "+c.below(9)+" "+c.some(consumer)))
			case 17, 18:
				c.do("XCLAIM", key, group, consumer, idle(), id(), c.oneOf(id(), "IDLE 7200000"), c.some("RETRYCOUNT "+c.below(4), "FORCE", "JUSTID", "LASTID "+id()))
			case 19:
				c.do("XAUTOCLAIM", key, group, consumer, idle(), bound("-"), count, c.some("JUSTID"))
			case 20:
				c.do("XSETID", key, id(), c.some("ENTRIESADDED "+c.below(300), "MAXDELETEDID "+id()))
			case 21:
				c.do("XINFO", c.oneOf("STREAM "+key, "CONSUMERS "+key+" "+group))
			case 22:
				c.do(c.oneOf("XGROUP DESTROY "+key+" "+group, "COPY s t REPLACE", "DEL t", "XLEN "+key))
			case 23:
				c.cluster.Check()
			case 24:
				c.do("XDELEX", key, references(), ids())
			case 25:
				c.do("XACKDEL", key, group, references(), ids())
			case 26, 27:
				c.do("XNACK", key, group, c.oneOf("SILENT", "FAIL", "FATAL"), ids(), c.some("RETRYCOUNT "+c.below(4), "FORCE"))
			case 28, 29:
				c.do("XREADGROUP GROUP", group, consumer, count, "CLAIM 3600000", c.some("NOACK"), "STREAMS", key, c.oneOf(">", ">", "0"))
			case 30:
				for n := top; n > max(top-c.IntN(200), 0); n -= 1 + c.IntN(20)/19 {
					c.do("XACK", key, group, strconv.Itoa(n))
				}
			}
			c.do("XINFO STREAM", key, "FULL COUNT 3")
		}
	})
}

func TestABlockedReadWaitsForWhatCameAfterItBegan(t *testing.T) {
	cluster := fsmtest.New(t, fsm.NoObserver{})
	cluster.Do("XADD", "s", "5-1", "a", "1")
	_, block := cluster.Do("XREAD", "BLOCK", "250", "STREAMS", "s", "missing", "$", "$")
	if block == nil || strings.Join(block.Keys, " ") != "s missing" || block.TimeoutMillis != 250 || block.Share != nil {
		t.Fatalf("XREAD waits for %+v", block)
	}
	cluster.Do("XADD", "s", "6-1", "a", "2")
	if got, _ := cluster.Do(block.Retry...); !strings.Contains(got, "6-1") || strings.Contains(got, "5-1") {
		t.Errorf("%q = %q", block.Retry, got)
	}

	cluster.Do("XGROUP", "CREATE", "s", "g", "$")
	if _, block = cluster.Do("XREADGROUP", "GROUP", "g", "ann", "BLOCK", "0", "STREAMS", "s", ">"); block == nil || block.Share == nil {
		t.Errorf("XREADGROUP waits for %+v, and would not notice the stream's deletion", block)
	}
}

func TestALargeStreamIsAccountedForAndHandedToTheReclaimer(t *testing.T) {
	const entries, entryBytes = 40, 50_000
	for _, removal := range []string{"DEL s", "SET s v", "XTRIM s MAXLEN 0", "XTRIM s MINID ~ 40"} {
		var node listener
		cluster := fsmtest.New(t, &node)
		for i := range entries {
			cluster.Do("XADD", "s", strconv.Itoa(i+1), "f", strings.Repeat("v", entryBytes))
		}
		full := cluster.Machine().State().Keys.Bytes()
		cluster.Do(strings.Fields(removal)...)
		freed := full - cluster.Machine().State().Keys.Bytes()
		if least := int64((entries - 1) * entryBytes); freed < least || node.discarded < least {
			t.Errorf("%s freed %d bytes, and handed over %d", removal, freed, node.discarded)
		}
		cluster.Check()
	}
}
