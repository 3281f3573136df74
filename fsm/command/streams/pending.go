package streams

import (
	"math"
	"strconv"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// namedGroup reads the key and group that are a command's first two arguments.
func namedGroup(c *command.Call) (*datastructs.Stream, *datastructs.StreamGroup) {
	stream := command.Read(c, keyspace.Stream, c.Args[1])
	group := stream.Group(c.Args[2])
	if group == nil {
		c.Fail(noKeyOrGroup(c, c.Args[1], c.Args[2]))
	}
	return stream, group
}

// millisSince returns how long ago a time was. It is never negative.
func millisSince(c *command.Call, t logical.Time) int64 { return max(int64(c.At.Now-t), 0) }

// isIdleFor reports whether a pending entry has been left alone for some time. A released one always has.
func isIdleFor(c *command.Call, pending datastructs.Pending, millis int64) bool {
	return pending.IsReleased || millisSince(c, pending.Delivered) >= millis
}

// oneMore counts a delivery. Level 1 lets the count overflow.
func oneMore(c *command.Call, deliveries int64) int64 {
	if deliveries == math.MaxInt64 && c.Has(level.Redis8) {
		return deliveries
	}
	return deliveries + 1
}

func xack(c *command.Call) {
	acknowledged := 0
	if group, found := command.Edit(c, keyspace.Stream, c.Args[1], keyspace.Silent).EditGroup(c.Args[2]); found {
		acknowledged = command.CountTrue(idArgs(c, c.Args[3:]), group.DeletePending)
	}
	c.Reply.Count(acknowledged)
}

func xpending(c *command.Call) {
	switch argc := len(c.Args); {
	case argc == 3:
		sumUpPending(c)
	case 6 <= argc && argc <= 9:
		listPending(c)
	default:
		c.Fail(command.ErrSyntax)
	}
}

func sumUpPending(c *command.Call) {
	_, group := namedGroup(c)
	count := group.PendingCount()
	c.Reply.Array(4)
	c.Reply.Count(count)
	if count == 0 {
		c.Reply.Null()
		c.Reply.Null()
		c.Reply.NullArray()
		return
	}
	replyID(c, group.PendingAt(0).ID)
	replyID(c, group.PendingAt(count-1).ID)
	var holders [][]string
	for consumer := range group.Consumers() {
		c.Spend(command.VisitSteps)
		if held := group.HeldCount(consumer.Name); held > 0 {
			holders = append(holders, []string{consumer.Name, strconv.Itoa(held)})
		}
	}
	c.Reply.Array(len(holders))
	for _, holder := range holders {
		c.Reply.Bulks(holder)
	}
}

func listPending(c *command.Call) {
	opts, minIdle := c.Options(3), int64(0)
	if opts.Take("IDLE") {
		minIdle = c.Integer(opts.Next())
	}
	start, end, count := opts.Next(), opts.Next(), c.Integer(opts.Next())
	low, high := lowID(c, start), highID(c, end)
	_, group := namedGroup(c)
	candidates := group.PendingFrom(low)
	if opts.More() {
		candidates = group.HeldFrom(opts.Next(), low)
	}
	var listed []datastructs.Pending
	for pending := range candidates {
		if high.Before(pending.ID) || int64(len(listed)) >= count {
			break
		}
		c.Spend(command.VisitSteps)
		if isIdleFor(c, pending, minIdle) {
			listed = append(listed, pending)
		}
	}
	c.Reply.Array(len(listed))
	for _, pending := range listed {
		c.Reply.Array(4)
		replyID(c, pending.ID)
		c.Reply.Bulk(pending.Consumer)
		if pending.IsReleased {
			c.Reply.Int(-1)
		} else {
			c.Reply.Int(millisSince(c, pending.Delivered))
		}
		c.Reply.Int(pending.Deliveries)
	}
}
