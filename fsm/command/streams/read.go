package streams

import (
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

var errRepeatedEntries = command.Errorf(
	"ERR what this request repeats comes to over %d MiB: name fewer streams or entries, and each once",
	limits.ReplyBytes/limits.MiB)

func streamReadKeys(args []string) (positions []int) {
	for i := 1; i < len(args); i++ {
		switch resp.Keyword(args[i]) {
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
	claims          bool
	minIdleMillis   int64
}

func parseStreamRead(c *command.Call, inGroup bool) streamRead {
	r, opts := streamRead{count: math.MaxInt64}, c.Options(1)
	for r.keys == nil {
		option := opts.Keyword()
		isClaim := option == "CLAIM" && opts.More() && c.Has(level.Redis8)
		if !inGroup && (option == "NOACK" || isClaim || (option == "GROUP" && len(opts.Rest) >= 2)) {
			c.Failf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", option)
		}
		switch {
		case option == "COUNT":
			r.count = command.AllUnlessPositive(c.Integer(opts.Next()))
		case option == "BLOCK" && opts.More() && !c.CanBlock() && !c.IsQueued() && !c.Has(level.Redis8):
			c.Failf("ERR %s command is not allowed with BLOCK option from scripts", c.Args[0])
		case option == "BLOCK":
			r.blocks, r.timeoutMillis = true, command.TimeoutMillis(c, opts.Next())
		case option == "GROUP":
			r.hasGroup, r.group, r.consumer = true, opts.Next(), opts.Next()
		case isClaim:
			r.claims, r.minIdleMillis = true, c.IntegerOr(opts.Next(), "ERR min-idle-time is not an integer or out of range")
			if r.minIdleMillis < 0 {
				c.Fail("ERR min-idle-time must be a positive integer")
			}
		case option == "NOACK":
			r.noAck = true
		case option == "STREAMS" && opts.More():
			r.keys, r.ids = opts.Rest[:len(opts.Rest)/2], opts.Rest[len(opts.Rest)/2:]
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	choices := "an ID or '$'"
	if inGroup {
		choices = "an ID or '>'"
	} else if c.Has(level.Redis8) {
		choices = "an ID, '+', or '$'"
	}
	switch {
	case len(r.keys) != len(r.ids):
		c.Failf("ERR Unbalanced '%s' list of streams: for each stream key %s must be specified.", c.Spec.Name, choices)
	case inGroup && !r.hasGroup:
		c.Fail("ERR Missing GROUP option for XREADGROUP")
	}
	return r
}

// entriesAfter returns up to count entries that come after an ID.
func entriesAfter(stream *datastructs.Stream, id streamID, count int64) []streamEntry {
	next, ok := id.Next()
	if !ok {
		return nil
	}
	return firstOf(stream.Ascend(next, datastructs.MaxStreamID), count)
}

// beginStreams begins a reply of n calls to beginStream.
func beginStreams(c *command.Call, n int) {
	if c.Reply.IsRESP3() {
		c.Reply.Map(n)
	} else {
		c.Reply.Array(n)
	}
}

// beginStream begins the reply of one stream, whose entries must follow.
func beginStream(c *command.Call, key string) {
	if !c.Reply.IsRESP3() {
		c.Reply.Array(2)
	}
	c.Reply.Bulk(key)
}

// wait ends a read that found nothing, and reports whether it blocked.
func (r *streamRead) wait(c *command.Call) bool {
	if r.blocks {
		command.BlockOn(c, keyspace.Stream.Kind, r.keys, r.timeoutMillis)
	} else {
		c.Reply.NullArray()
	}
	return c.Blocked != nil
}

func xread(c *command.Call) {
	r := parseStreamRead(c, false)
	after := make([]streamID, len(r.keys))
	var ready []int
	for i, key := range r.keys {
		stream := command.Read(c, keyspace.Stream, key)
		switch id := r.ids[i]; {
		case id == "$":
			after[i] = stream.Counters().LastID
			continue
		case id == ">":
			c.Fail("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
		case id == "+" && c.Has(level.Redis8):
			newest, _ := stream.Last()
			if !newest.ID.IsZero() {
				after[i], _ = newest.ID.Previous()
			}
		default:
			after[i] = idArg(c, id)
		}
		if entriesAfter(stream, after[i], 1) != nil {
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
	beginStreams(c, len(ready))
	for _, i := range ready {
		if c.Reply.Fits(1) {
			beginStream(c, r.keys[i])
			replyEntries(c, entriesAfter(command.Read(c, keyspace.Stream, r.keys[i]), after[i], r.count))
		}
	}
}

// delivery is what XREADGROUP gives of one stream.
type delivery struct {
	key     string
	claimed []claimedEntry
	entries []streamEntry
	// tellsPast gives each entry an idle time and a count of deliveries.
	tellsPast bool
}

func (d delivery) reply(c *command.Call) {
	beginStream(c, d.key)
	if !d.tellsPast {
		replyEntries(c, d.entries)
		return
	}
	c.Reply.Array(len(d.claimed) + len(d.entries))
	for _, entry := range d.claimed {
		replyEntry(c, entry.streamEntry, entry.idleMillis, entry.deliveries)
	}
	for _, entry := range d.entries {
		replyEntry(c, entry, 0, 0)
	}
}

func xreadgroup(c *command.Call) {
	var deliveries []delivery
	r := parseStreamRead(c, true)
	if !r.noAck {
		c.CheckGrowth(1) // for the pending entries
	}
	for i, after := range r.checkGroups(c) {
		d := delivery{key: r.keys[i]}
		session := joinGroup(c, d.key, r.group, r.consumer)
		if after != undelivered {
			d.entries = session.redeliver(c, after, r.count)
			deliveries = append(deliveries, d)
			r.claims = false // as in Redis, for the streams that follow too
			continue
		}
		if r.claims {
			d.claimed, d.tellsPast = session.claim(c, r.minIdleMillis, r.count), true
		}
		d.entries = session.deliver(r.count-int64(len(d.claimed)), r.noAck)
		if d.claimed != nil || d.entries != nil {
			deliveries = append(deliveries, d)
		}
	}
	if deliveries == nil {
		if r.wait(c) {
			c.Blocked.Share = r.share(unixEpoch(c))
		}
		return
	}
	beginStreams(c, len(deliveries))
	for _, d := range deliveries {
		d.reply(c)
	}
}

// share describes a wait for the entries that the group is yet to be given, and for those that it may claim.
func (r *streamRead) share(epoch logical.Time) *command.Share {
	const most = 4096
	supply := func(value keyspace.Value, now logical.Time) (entries int64, exists bool) {
		stream, isStream := value.Object.(*datastructs.Stream)
		if !isStream || stream.Group(r.group) == nil {
			return 0, false
		}
		group := stream.Group(r.group)
		entries = int64(len(entriesAfter(stream, group.Progress().LastID, most)))
		if !r.claims {
			return entries, true
		}
		if !group.IsIndexedByAge() {
			return entries + 1, true // a try makes the index
		}
		return entries + countClaimable(stream, group, now-logical.Time(r.minIdleMillis), epoch, most), true
	}
	return &command.Share{Pool: command.Pool{Group: r.group, Claims: r.claims, MinIdleMillis: r.minIdleMillis}, Count: r.count, Supply: supply}
}

// undelivered is the place that ">" stands for.
var undelivered = datastructs.MaxStreamID

// checkGroups returns the place in each stream after which the consumer reads.
func (r *streamRead) checkGroups(c *command.Call) []streamID {
	places, replays := make([]streamID, len(r.keys)), map[string]int{}
	var repeatedBytes int64
	for i, key := range r.keys {
		stream := command.Read(c, keyspace.Stream, key)
		if stream.Group(r.group) == nil {
			c.Fail(noKeyOrGroup(c, key, r.group) + " in XREADGROUP with GROUP option")
		}
		switch id := r.ids[i]; {
		case id == "$", id == "+" && c.Has(level.Redis8):
			c.Failf("ERR The %s ID is meaningless in the context of XREADGROUP: you want to read the history of this "+
				"consumer by specifying a proper ID, or use the > ID to get new messages. The %[1]s ID would just return an empty result set.", id)
		case id == ">":
			places[i] = undelivered
		default:
			places[i] = idArg(c, id)
		}
		if r.ids[i] != ">" || r.claims {
			replays[key]++
			if replays[key] > 2 {
				repeatedBytes += stream.Bytes()
			}
		}
		// Each key also costs a comparison, or a copy, of the two names.
		repeatedBytes += int64(len(r.group) + len(r.consumer))
		if repeatedBytes > limits.ReplyBytes {
			c.Exceed(errRepeatedEntries)
		}
	}
	return places
}
