package lists

import (
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

func llen(c *command.Call) { c.Reply.Count(command.Read(c, keyspace.List, c.Args[1]).Len()) }

func lindex(c *command.Call) {
	if list := command.Read(c, keyspace.List, c.Args[1]); list.Len() > 0 {
		if index, ok := listIndex(list, c.Integer(c.Args[2])); ok {
			c.Reply.Bulk(list.At(index))
			return
		}
	}
	c.Reply.Null()
}

func lrange(c *command.Call) {
	start, stop := c.Integer(c.Args[2]), c.Integer(c.Args[3])
	list := command.Read(c, keyspace.List, c.Args[1])
	from, to := listSpan(list, start, stop)
	replyElements(c, list, from, to, listHead)
}

func lpos(c *command.Call) {
	rank, count, maxLen, counted := int64(1), int64(1), int64(0), false
	for opts := c.Options(3); opts.More(); {
		switch option, value := opts.Keyword(), opts.Next(); option {
		case "RANK":
			if rank = command.SampleCount(c, value); rank == 0 {
				c.Fail("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... " +
					"or use negative to start from the end of the list")
			}
		case "COUNT":
			count, counted = c.AtLeast(0, value, "ERR COUNT can't be negative"), true
		case "MAXLEN":
			maxLen = c.AtLeast(0, value, "ERR MAXLEN can't be negative")
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	found := occurrences(c, command.Read(c, keyspace.List, c.Args[1]), c.Args[2], rank, count, maxLen)
	if counted {
		c.Reply.Array(len(found))
	} else if len(found) == 0 {
		c.Reply.Null()
	}
	for _, index := range found {
		c.Reply.Count(index)
	}
}

func lset(c *command.Call) {
	list := command.Edit(c, keyspace.List, c.Args[1], "lset")
	if list.Len() == 0 {
		c.Fail(command.ErrNoSuchKey)
	}
	index, ok := listIndex(list, c.Integer(c.Args[2]))
	if !ok {
		c.Fail("ERR index out of range")
	}
	list.Set(index, c.Args[3])
	c.Reply.OK()
}

func linsert(c *command.Call) {
	after := c.Either(c.Args[2], "BEFORE", "AFTER")
	list := command.Edit(c, keyspace.List, c.Args[1], "linsert")
	switch pivot := occurrences(c, list, c.Args[3], 1, 1, 0); {
	case list.Len() == 0:
	case len(pivot) == 0:
		c.Reply.Int(-1)
		return
	case after:
		list.Insert(pivot[0]+1, c.Args[4])
	default:
		list.Insert(pivot[0], c.Args[4])
	}
	c.Reply.Count(list.Len())
}

func lrem(c *command.Call) {
	rank, count := int64(1), c.Integer(c.Args[2])
	if count == math.MinInt64 && c.Has(level.Redis8) {
		c.Failf("ERR value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
	}
	if count < 0 {
		rank, count = -1, -max(count, -math.MaxInt64)
	}
	list := command.Edit(c, keyspace.List, c.Args[1], "lrem")
	found := occurrences(c, list, c.Args[3], rank, count, 0)
	if rank > 0 {
		slices.Reverse(found) // so that no removal moves those that are still to come
	}
	for _, index := range found {
		list.Delete(index, index+1)
	}
	c.Reply.Count(len(found))
}

func ltrim(c *command.Call) {
	start, stop := c.Integer(c.Args[2]), c.Integer(c.Args[3])
	list := command.Edit(c, keyspace.List, c.Args[1], "ltrim")
	from, to := listSpan(list, start, stop)
	list.MarkChanged() // a trim is announced even if it removes nothing
	list.Delete(to, list.Len())
	list.Delete(0, from)
	c.Reply.OK()
}

// listIndex resolves an index that may count from the tail.
func listIndex(list *datastructs.Deque, index int64) (_ int, inRange bool) {
	if index < 0 {
		index += int64(list.Len())
	}
	return int(index), 0 <= index && index < int64(list.Len())
}

// listSpan resolves an inclusive range to a half-open one within the list.
func listSpan(list *datastructs.Deque, start, stop int64) (from, to int) {
	first, _ := listIndex(list, start)
	last, _ := listIndex(list, stop)
	from = min(max(first, 0), list.Len())
	return from, max(from, min(last, list.Len()-1)+1)
}

// occurrences returns the indexes of up to count occurrences of an element, from
// the rank-th on, among the first maxLen elements. A negative rank searches from
// the tail. A count or maxLen of 0 is no limit.
func occurrences(c *command.Call, list *datastructs.Deque, element string, rank, count, maxLen int64) (indexes []int) {
	if maxLen == 0 {
		maxLen = math.MaxInt64
	}
	skip := max(rank, -rank) - 1
	for index, candidate := range listEnd(rank < 0).inward(list) {
		c.Spend(3 + min(len(candidate), len(element))/command.BytesAStep)
		switch {
		case candidate != element:
		case skip > 0:
			skip--
		default:
			indexes = append(indexes, index)
		}
		maxLen--
		if maxLen == 0 || (count > 0 && int64(len(indexes)) == count) {
			break
		}
	}
	return indexes
}

// replyElements replies with the elements from one index up to another, beginning at one end of them.
func replyElements(c *command.Call, list *datastructs.Deque, from, to int, first listEnd) {
	left, elements := to-from, list.Forward(from)
	if first == listTail {
		elements = list.Backward(to - 1)
	}
	c.Reply.Array(left)
	c.Reply.Reserve(left, func() int { return list.TextBytes(from, to) })
	for _, element := range elements {
		left--
		if left < 0 || c.Reply == nil || c.Reply.Full() {
			return
		}
		c.Reply.Bulk(element)
	}
}
