package command

import (
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

func init() {
	keys := KeySpec{Find: streamReadKeys}
	register(streamGroup, []Spec{
		{Name: "xread", Arity: -4, Flags: Blocking, Keys: keys, Run: xread,
			Syntax:  "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
			Summary: "Lists the entries of streams that come after an ID in each, or waits for some."},
		{Name: "xreadgroup", Arity: -7, Flags: Write | Builds | Blocking, Keys: keys, Access: ReadOnly, Run: xreadgroup,
			Syntax:  "GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] STREAMS key [key ...] id [id ...]",
			Summary: "Delivers a group's next entries to a consumer, or waits for some, or repeats its pending ones."},
	})
}

var errRepeatedEntries = Errorf(
	"ERR what this request repeats comes to over %d MiB: name fewer streams or entries, and each once",
	limits.ReplyBytes/limits.MiB)

func streamReadKeys(args []string) (positions []int) {
	for i := 1; i < len(args); i++ {
		switch keyword(args[i]) {
		case "COUNT", "BLOCK":
			i++
		case "GROUP":
			i += 2
		case "STREAMS":
			for n := range (len(args) - i - 1) / 2 {
				positions = append(positions, i+1+n)
			}
			return positions
		}
	}
	return nil
}

// streamRead is the request of XREAD or XREADGROUP.
type streamRead struct {
	keys, ids       []string
	count           int64
	blocks          bool
	timeoutMillis   int64
	group, consumer string
	hasGroup, noAck bool
}

func (c *Call) streamRead(inGroup bool) streamRead {
	r, opts := streamRead{count: math.MaxInt64}, c.options(1)
	for r.keys == nil {
		option := opts.keyword()
		if !inGroup && (option == "NOACK" || (option == "GROUP" && len(opts.rest) >= 2)) {
			c.Failf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", option)
		}
		switch {
		case option == "COUNT":
			r.count = allUnlessPositive(c.integer(opts.next()))
		case option == "BLOCK" && opts.more() && !c.CanBlock() && !c.IsQueued():
			c.Failf("ERR %s command is not allowed with BLOCK option from scripts", c.Args[0])
		case option == "BLOCK":
			r.blocks, r.timeoutMillis = true, c.timeoutMillis(opts.next())
		case option == "GROUP":
			r.hasGroup, r.group, r.consumer = true, opts.next(), opts.next()
		case option == "NOACK":
			r.noAck = true
		case option == "STREAMS" && opts.more():
			r.keys, r.ids = opts.rest[:len(opts.rest)/2], opts.rest[len(opts.rest)/2:]
		default:
			c.Fail(ErrSyntax)
		}
	}
	newest := "$"
	if inGroup {
		newest = ">"
	}
	switch {
	case len(r.keys) != len(r.ids):
		c.Failf("ERR Unbalanced '%s' list of streams: for each stream key an ID or '%s' must be specified.", c.Spec.Name, newest)
	case inGroup && !r.hasGroup:
		c.Fail("ERR Missing GROUP option for XREADGROUP")
	}
	return r
}

func allUnlessPositive(count int64) int64 {
	if count <= 0 {
		return math.MaxInt64
	}
	return count
}

// entriesAfter returns up to count entries that come after an ID.
func entriesAfter(stream *datastructs.Stream, id streamID, count int64) []streamEntry {
	next, ok := id.Next()
	if !ok {
		return nil
	}
	return firstOf(stream.Ascend(next, datastructs.MaxStreamID), count)
}

// beginStreams begins a reply of n calls to replyStream.
func (c *Call) beginStreams(n int) {
	if c.Reply.IsRESP3() {
		c.Reply.Map(n)
	} else {
		c.Reply.Array(n)
	}
}

func (c *Call) replyStream(key string, entries []streamEntry) {
	if !c.Reply.IsRESP3() {
		c.Reply.Array(2)
	}
	c.Reply.Bulk(key)
	c.replyEntries(entries)
}

// wait ends a read that found nothing, and reports whether it blocked.
func (r *streamRead) wait(c *Call) bool {
	if r.blocks {
		c.block(keyspace.Stream.Kind, r.keys, r.timeoutMillis)
	} else {
		c.Reply.NullArray()
	}
	return c.Blocked != nil
}

func xread(c *Call) {
	r := c.streamRead(false)
	after := make([]streamID, len(r.keys))
	var ready []int
	for i, key := range r.keys {
		stream := read(c, keyspace.Stream, key)
		switch r.ids[i] {
		case "$":
			after[i] = stream.Counters().LastID
			continue
		case ">":
			c.Fail("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
		}
		if after[i] = c.streamID(r.ids[i]); entriesAfter(stream, after[i], 1) != nil {
			ready = append(ready, i)
		}
	}
	if ready == nil {
		if r.wait(c) {
			// By the next try, "$" would lie beyond the entries that it waited for.
			c.Blocked.Retry = slices.Clone(c.Args[:len(c.Args)-len(after)])
			for _, id := range after {
				c.Blocked.Retry = append(c.Blocked.Retry, id.String())
			}
		}
		return
	}
	c.beginStreams(len(ready))
	for _, i := range ready {
		if c.Reply.Fits(1) {
			c.replyStream(r.keys[i], entriesAfter(read(c, keyspace.Stream, r.keys[i]), after[i], r.count))
		}
	}
}

func xreadgroup(c *Call) {
	type delivery struct {
		key     string
		entries []streamEntry
	}
	var deliveries []delivery
	r := c.streamRead(true)
	if !r.noAck {
		c.checkGrowth(1) // for the pending entries
	}
	for i, after := range r.checkGroups(c) {
		key := r.keys[i]
		session := c.joinGroup(key, r.group, r.consumer)
		if after != undelivered {
			deliveries = append(deliveries, delivery{key, session.redeliver(after, r.count)})
		} else if entries := session.deliver(r.count, r.noAck); entries != nil {
			deliveries = append(deliveries, delivery{key, entries})
		}
	}
	if deliveries == nil {
		if r.wait(c) {
			c.Blocked.OnAnyChange = true
		}
		return
	}
	c.beginStreams(len(deliveries))
	for _, d := range deliveries {
		c.replyStream(d.key, d.entries)
	}
}

// undelivered is the place that ">" stands for.
var undelivered = datastructs.MaxStreamID

// checkGroups returns the place in each stream after which the consumer reads.
func (r *streamRead) checkGroups(c *Call) []streamID {
	places, replays := make([]streamID, len(r.keys)), map[string]int{}
	var repeatedBytes int64
	for i, key := range r.keys {
		stream := read(c, keyspace.Stream, key)
		if stream.Group(r.group) == nil {
			c.Fail(noKeyOrGroup(key, r.group) + " in XREADGROUP with GROUP option")
		}
		switch r.ids[i] {
		case "$":
			c.Fail("ERR The $ ID is meaningless in the context of XREADGROUP: you want to read the history of this " +
				"consumer by specifying a proper ID, or use the > ID to get new messages. The $ ID would just return an empty result set.")
		case ">":
			places[i] = undelivered
		default:
			places[i] = c.streamID(r.ids[i])
			if replays[key]++; replays[key] > 2 {
				repeatedBytes += stream.Bytes()
			}
		}
		// Each key also costs a comparison, or a copy, of the two names.
		if repeatedBytes += int64(len(r.group) + len(r.consumer)); repeatedBytes > limits.ReplyBytes {
			c.exceed(errRepeatedEntries)
		}
	}
	return places
}
