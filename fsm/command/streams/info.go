package streams

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// usualFullCount bounds each list of XINFO STREAM FULL that has no COUNT.
const usualFullCount = 10

// streamReport writes the fields of the maps that XINFO replies with.
type streamReport struct {
	*command.Call
	stream  *datastructs.Stream
	history streamHistory
}

func newStreamReport(c *command.Call) streamReport {
	stream := existingStream(c, c.Args[2])
	return streamReport{c, stream, historyOf(stream)}
}

func (r streamReport) id(field string, id streamID) {
	r.Reply.Bulk(field)
	replyID(r.Call, id)
}

func (r streamReport) entry(field string, find func() (streamEntry, bool)) {
	r.Reply.Bulk(field)
	if entry, found := find(); found {
		replyEntry(r.Call, entry)
	} else {
		r.Reply.Null()
	}
}

func (r streamReport) unix(t logical.Time) int64 { return int64(r.At.Unix(t)) }

// activity writes a measure of when a consumer last got an entry, or -1.
func (r streamReport) activity(field string, consumer datastructs.Consumer, measure func(logical.Time) int64) {
	if consumer.WasActive {
		r.Reply.Field(field).Int(measure(consumer.Active))
	} else {
		r.Reply.Field(field).Int(-1)
	}
}

// progress writes three fields.
func (r streamReport) progress(p datastructs.GroupProgress) {
	r.id("last-delivered-id", p.LastID)
	r.Reply.Field("entries-read").IntOrNull(p.EntriesRead, p.EntriesRead != datastructs.UnknownEntriesRead)
	r.Reply.Field("lag").IntOrNull(r.history.lag(p))
}

// beginStream begins the map of a stream, to which the caller adds more fields.
func (r streamReport) beginStream(more int) {
	if r.Has(level.Redis8) {
		more += 6
	}
	r.Reply.Map(7 + more)
	r.Reply.Field("length").Count(r.stream.Len())
	// Clients fail without these two fields. The index has a key for each block, and the
	// nodes are counted as the blocks and a root.
	r.Reply.Field("radix-tree-keys").Count(r.stream.Blocks())
	r.Reply.Field("radix-tree-nodes").Count(r.stream.Blocks() + 1)
	r.id("last-generated-id", r.history.LastID)
	r.id("max-deleted-entry-id", r.history.MaxDeletedID)
	r.Reply.Field("entries-added").Int(r.history.Added)
	r.id("recorded-first-entry-id", r.history.firstID)
	if r.Has(level.Redis8) {
		r.producers()
	}
}

// producers writes six fields.
func (r streamReport) producers() {
	counts := r.stream.Producers()
	receipts, producers, visited := r.stream.CountReceipts(r.UnixNow())
	r.Spend(visited * command.VisitSteps)
	r.Reply.Field("idmp-duration").Int(counts.Seconds)
	r.Reply.Field("idmp-maxsize").Int(counts.MaxReceipts)
	r.Reply.Field("pids-tracked").Count(producers)
	r.Reply.Field("iids-tracked").Count(receipts)
	r.Reply.Field("iids-added").Int(counts.Added)
	r.Reply.Field("iids-duplicates").Int(counts.Duplicates)
}

func xinfoStream(c *command.Call) {
	r, opts, count := newStreamReport(c), c.Options(3), int64(usualFullCount)
	isFull := opts.Take("FULL")
	if isFull && len(opts.Rest) == 2 && opts.Take("COUNT") {
		if given := c.Integer(opts.Next()); given >= 0 {
			count = command.AllUnlessPositive(given)
		}
	}
	if opts.More() {
		c.FailSubcommand()
	}
	if !isFull {
		r.beginStream(3)
		r.Reply.Field("groups").Count(r.stream.GroupCount())
		r.entry("first-entry", r.stream.First)
		r.entry("last-entry", r.stream.Last)
		return
	}
	r.beginStream(2)
	c.Reply.Bulk("entries")
	replyEntries(c, firstOf(r.stream.All(), count))
	r.Reply.Field("groups").Array(r.stream.GroupCount())
	for name, group := range r.stream.Groups() {
		r.fullGroup(name, group, count)
	}
}

func (r streamReport) fullGroup(name string, group *datastructs.StreamGroup, count int64) {
	if r.Has(level.Redis8) {
		r.Reply.Map(8)
	} else {
		r.Reply.Map(7)
	}
	r.Reply.Field("name").Bulk(name)
	r.progress(group.Progress())
	r.Reply.Field("pel-count").Count(group.PendingCount())
	if r.Has(level.Redis8) {
		r.Reply.Field("nacked-count").Count(group.ReleasedCount())
	}
	r.pending(firstOf(group.PendingFrom(streamID{}), count), true)
	r.Reply.Field("consumers").Array(group.ConsumerCount())
	for consumer := range group.Consumers() {
		r.Reply.Map(5)
		r.Reply.Field("name").Bulk(consumer.Name)
		r.Reply.Field("seen-time").Int(r.unix(consumer.Seen))
		r.activity("active-time", consumer, r.unix)
		r.Reply.Field("pel-count").Count(group.HeldCount(consumer.Name))
		r.pending(firstOf(group.HeldFrom(consumer.Name, streamID{}), count), false)
	}
}

func (r streamReport) pending(listed []datastructs.Pending, withConsumer bool) {
	r.Reply.Field("pending").Array(len(listed))
	for _, pending := range listed {
		if withConsumer {
			r.Reply.Array(4)
			replyID(r.Call, pending.ID)
			r.Reply.Bulk(pending.Consumer)
		} else {
			r.Reply.Array(3)
			replyID(r.Call, pending.ID)
		}
		if pending.IsReleased {
			r.Reply.Int(0)
		} else {
			r.Reply.Int(r.unix(pending.Delivered))
		}
		r.Reply.Int(pending.Deliveries)
	}
}

func xinfoGroups(c *command.Call) {
	r := newStreamReport(c)
	c.Reply.Array(r.stream.GroupCount())
	for name, group := range r.stream.Groups() {
		c.Reply.Map(6)
		r.Reply.Field("name").Bulk(name)
		r.Reply.Field("consumers").Count(group.ConsumerCount())
		r.Reply.Field("pending").Count(group.PendingCount())
		r.progress(group.Progress())
	}
}

func xinfoConsumers(c *command.Call) {
	r := newStreamReport(c)
	group := r.stream.Group(c.Args[3])
	if group == nil {
		c.Fail(noGroup(c, c.Args[2], c.Args[3]))
	}
	c.Reply.Array(group.ConsumerCount())
	for consumer := range group.Consumers() {
		c.Reply.Map(4)
		r.Reply.Field("name").Bulk(consumer.Name)
		r.Reply.Field("pending").Count(group.HeldCount(consumer.Name))
		r.Reply.Field("idle").Int(millisSince(c, consumer.Seen))
		r.activity("inactive", consumer, func(t logical.Time) int64 { return millisSince(c, t) })
	}
}
