package streams

import (
	"math"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/resp"
)

// releaseModes say what each mode of XNACK makes of an entry's count of deliveries.
var releaseModes = map[string]func(deliveries int64) int64{
	"SILENT": func(deliveries int64) int64 { return max(deliveries, 1) - 1 },
	"FAIL":   func(deliveries int64) int64 { return deliveries },
	"FATAL":  func(int64) int64 { return math.MaxInt64 },
}

// release is the request of XNACK.
type release struct {
	recount func(deliveries int64) int64
	ids     []string
	// force releases an entry of the stream even if it is not pending.
	force bool
}

func parseRelease(c *command.Call) release {
	q := release{recount: releaseModes[resp.Keyword(c.Args[3])]}
	if q.recount == nil {
		c.Fail("ERR mode must be SILENT, FAIL, or FATAL")
	}
	for opts := c.Options(4); opts.More(); {
		arg := opts.Next()
		switch option := resp.Keyword(arg); {
		case option == "IDS" && opts.More():
			q.ids = takeIDs(c, &opts, "ERR numids must be a positive integer", "ERR number of IDs doesn't match numids")
		case option == "FORCE":
			q.force = true
		case option == "RETRYCOUNT" && opts.More():
			count := c.Integer(opts.Next())
			if count < 0 {
				c.Fail("ERR Invalid RETRYCOUNT value, must be >= 0")
			}
			q.recount = func(int64) int64 { return count }
		default:
			c.Failf("ERR Unrecognized XNACK option '%s'", c.Echo(arg))
		}
	}
	if q.ids == nil {
		c.Fail("ERR syntax error, expected IDS keyword")
	}
	return q
}

func xnack(c *command.Call) {
	namedGroup(c)
	q := parseRelease(c)
	ids := idArgs(c, q.ids)
	stream := command.Edit(c, keyspace.Stream, c.Args[1], keyspace.Silent)
	group, _ := stream.EditGroup(c.Args[2])
	c.Reply.Count(command.CountTrue(ids, func(id streamID) bool {
		pending, found := group.Pending(id)
		if !found && q.force {
			_, found = stream.Get(id)
		}
		if found {
			group.Release(id, q.recount(pending.Deliveries))
		}
		return found
	}))
}
