package streams

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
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

func (r streamReport) name(name string) {
	r.Reply.Bulk("name")
	r.Reply.Bulk(name)
}

func (r streamReport) number(field string, n int64) {
	r.Reply.Bulk(field)
	r.Reply.Int(n)
}

func (r streamReport) count(field string, n int) { r.number(field, int64(n)) }

func (r streamReport) numberOrNull(field string, n int64, known bool) {
	if r.Reply.Bulk(field); known {
		r.Reply.Int(n)
	} else {
		r.Reply.Null()
	}
}

func (r streamReport) id(field string, id streamID) {
	r.Reply.Bulk(field)
	replyID(r.Call, id)
}

func (r streamReport) list(field string, n int) {
	r.Reply.Bulk(field)
	r.Reply.Array(n)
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
		r.number(field, measure(consumer.Active))
	} else {
		r.number(field, -1)
	}
}

// progress writes three fields.
func (r streamReport) progress(p datastructs.GroupProgress) {
	r.id("last-delivered-id", p.LastID)
	r.numberOrNull("entries-read", p.EntriesRead, p.EntriesRead != datastructs.UnknownEntriesRead)
	lag, known := r.history.lag(p)
	r.numberOrNull("lag", lag, known)
}

// beginStream begins the map of a stream, to which the caller adds more fields.
func (r streamReport) beginStream(more int) {
	r.Reply.Map(7 + more)
	r.count("length", r.stream.Len())
	// Clients fail without these two fields. The index has a key for each block, and the
	// nodes are counted as the blocks and a root.
	r.count("radix-tree-keys", r.stream.Blocks())
	r.count("radix-tree-nodes", r.stream.Blocks()+1)
	r.id("last-generated-id", r.history.LastID)
	r.id("max-deleted-entry-id", r.history.MaxDeletedID)
	r.number("entries-added", r.history.Added)
	r.id("recorded-first-entry-id", r.history.firstID)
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
		r.count("groups", r.stream.GroupCount())
		r.entry("first-entry", r.stream.First)
		r.entry("last-entry", r.stream.Last)
		return
	}
	r.beginStream(2)
	c.Reply.Bulk("entries")
	replyEntries(c, firstOf(r.stream.All(), count))
	r.list("groups", r.stream.GroupCount())
	for name, group := range r.stream.Groups() {
		r.fullGroup(name, group, count)
	}
}

func (r streamReport) fullGroup(name string, group *datastructs.StreamGroup, count int64) {
	r.Reply.Map(7)
	r.name(name)
	r.progress(group.Progress())
	r.count("pel-count", group.PendingCount())
	r.pending(firstOf(group.PendingFrom(streamID{}), count), true)
	r.list("consumers", group.ConsumerCount())
	for consumer := range group.Consumers() {
		r.Reply.Map(5)
		r.name(consumer.Name)
		r.number("seen-time", r.unix(consumer.Seen))
		r.activity("active-time", consumer, r.unix)
		r.count("pel-count", group.HeldCount(consumer.Name))
		r.pending(firstOf(group.HeldFrom(consumer.Name, streamID{}), count), false)
	}
}

func (r streamReport) pending(listed []datastructs.Pending, withConsumer bool) {
	r.list("pending", len(listed))
	for _, pending := range listed {
		if withConsumer {
			r.Reply.Array(4)
			replyID(r.Call, pending.ID)
			r.Reply.Bulk(pending.Consumer)
		} else {
			r.Reply.Array(3)
			replyID(r.Call, pending.ID)
		}
		r.Reply.Int(r.unix(pending.Delivered))
		r.Reply.Int(pending.Deliveries)
	}
}

func xinfoGroups(c *command.Call) {
	r := newStreamReport(c)
	c.Reply.Array(r.stream.GroupCount())
	for name, group := range r.stream.Groups() {
		c.Reply.Map(6)
		r.name(name)
		r.count("consumers", group.ConsumerCount())
		r.count("pending", group.PendingCount())
		r.progress(group.Progress())
	}
}

func xinfoConsumers(c *command.Call) {
	r := newStreamReport(c)
	group := r.stream.Group(c.Args[3])
	if group == nil {
		c.Fail(noGroup(c.Args[2], c.Args[3]))
	}
	c.Reply.Array(group.ConsumerCount())
	for consumer := range group.Consumers() {
		c.Reply.Map(4)
		r.name(consumer.Name)
		r.count("pending", group.HeldCount(consumer.Name))
		r.number("idle", millisSince(c, consumer.Seen))
		r.activity("inactive", consumer, func(t logical.Time) int64 { return millisSince(c, t) })
	}
}
