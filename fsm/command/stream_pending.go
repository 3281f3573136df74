package command

import (
	"strconv"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

func init() {
	register(streamGroup, []Spec{
		{Name: "xack", Arity: -4, Flags: Write | Fast, Keys: oneKey, Access: WriteOnly, Run: xack,
			Syntax: "key group id [id ...]", Summary: "Acknowledges entries, and counts those that were pending."},
		{Name: "xpending", Arity: -3, Keys: oneKey, Run: xpending,
			Syntax:  "key group [[IDLE milliseconds] (- | id) (+ | id) count [consumer]]",
			Summary: "Sums up, or lists, the entries that a group has not acknowledged."},
	})
}

// namedGroup reads the key and group that are a command's first two arguments.
func (c *Call) namedGroup() (*datastructs.Stream, *datastructs.StreamGroup) {
	stream := read(c, keyspace.Stream, c.Args[1])
	group := stream.Group(c.Args[2])
	if group == nil {
		c.Fail(noKeyOrGroup(c.Args[1], c.Args[2]))
	}
	return stream, group
}

// millisSince returns how long ago a time was. It is never negative.
func (c *Call) millisSince(t logical.Time) int64 { return max(int64(c.At.Now-t), 0) }

func xack(c *Call) {
	acknowledged := 0
	if group, found := edit(c, keyspace.Stream, c.Args[1], keyspace.Silent).EditGroup(c.Args[2]); found {
		for _, id := range c.streamIDs(c.Args[3:]) {
			if group.DeletePending(id) {
				acknowledged++
			}
		}
	}
	c.Reply.Count(acknowledged)
}

func xpending(c *Call) {
	switch argc := len(c.Args); {
	case argc == 3:
		sumUpPending(c)
	case 6 <= argc && argc <= 9:
		listPending(c)
	default:
		c.Fail(ErrSyntax)
	}
}

func sumUpPending(c *Call) {
	_, group := c.namedGroup()
	count := group.PendingCount()
	c.Reply.Array(4)
	c.Reply.Count(count)
	if count == 0 {
		c.Reply.Null()
		c.Reply.Null()
		c.Reply.NullArray()
		return
	}
	c.replyID(group.PendingAt(0).ID)
	c.replyID(group.PendingAt(count - 1).ID)
	var holders [][]string
	for consumer := range group.Consumers() {
		c.spend(visitSteps)
		if held := group.HeldCount(consumer.Name); held > 0 {
			holders = append(holders, []string{consumer.Name, strconv.Itoa(held)})
		}
	}
	c.Reply.Array(len(holders))
	for _, holder := range holders {
		c.Reply.Bulks(holder)
	}
}

func listPending(c *Call) {
	opts, minIdle := c.options(3), int64(0)
	if opts.take("IDLE") {
		minIdle = c.integer(opts.next())
	}
	start, end, count := opts.next(), opts.next(), c.integer(opts.next())
	low, high := c.lowID(start), c.highID(end)
	_, group := c.namedGroup()
	candidates := group.PendingFrom(low)
	if opts.more() {
		candidates = group.HeldFrom(opts.next(), low)
	}
	var listed []datastructs.Pending
	for pending := range candidates {
		if high.Before(pending.ID) || int64(len(listed)) >= count {
			break
		}
		if c.spend(visitSteps); c.millisSince(pending.Delivered) >= minIdle {
			listed = append(listed, pending)
		}
	}
	c.Reply.Array(len(listed))
	for _, pending := range listed {
		c.Reply.Array(4)
		c.replyID(pending.ID)
		c.Reply.Bulk(pending.Consumer)
		c.Reply.Int(c.millisSince(pending.Delivered))
		c.Reply.Int(pending.Deliveries)
	}
}
