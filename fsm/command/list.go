package command

import (
	"iter"
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

func init() {
	register("list", []Spec{
		{Name: "llen", Arity: 2, Flags: Fast, Keys: oneKey, Access: MetadataOnly, Run: llen,
			Syntax: "key", Summary: "Counts the elements."},
		{Name: "lindex", Arity: 3, Keys: oneKey, Run: lindex,
			Syntax: "key index", Summary: "Reads one element. A negative index counts from the tail."},
		{Name: "lrange", Arity: 4, Keys: oneKey, Run: lrange,
			Syntax: "key start stop", Summary: "Reads the elements from one index through another."},
		{Name: "lpos", Arity: -3, Keys: oneKey, Run: lpos,
			Syntax: "key element [RANK index] [COUNT count] [MAXLEN count]", Summary: "Finds where an element occurs."},
		{Name: "lset", Arity: 4, Flags: Write | Grows, Keys: oneKey, Access: WriteOnly, Run: lset,
			Syntax: "key index element", Summary: "Replaces the element at an index."},
		{Name: "linsert", Arity: 5, Flags: Write | Grows, Keys: oneKey, Access: WriteOnly, Run: linsert,
			Syntax: "key (BEFORE | AFTER) pivot element", Summary: "Adds an element next to the first occurrence of another."},
		{Name: "lrem", Arity: 4, Flags: Write, Keys: oneKey, Access: WriteOnly, Run: lrem,
			Syntax: "key count element", Summary: "Removes occurrences of an element: from the tail if count is negative, and all if it is 0."},
		{Name: "ltrim", Arity: 4, Flags: Write, Keys: oneKey, Access: WriteOnly, Run: ltrim,
			Syntax: "key start stop", Summary: "Keeps only the elements from one index through another."},
	})
}

func llen(c *Call) { c.Reply.Count(read(c, keyspace.List, c.Args[1]).Len()) }

func lindex(c *Call) {
	if list := read(c, keyspace.List, c.Args[1]); list.Len() > 0 {
		if index, ok := listIndex(list, c.integer(c.Args[2])); ok {
			c.Reply.Bulk(list.At(index))
			return
		}
	}
	c.Reply.Null()
}

func lrange(c *Call) {
	start, stop := c.integer(c.Args[2]), c.integer(c.Args[3])
	list := read(c, keyspace.List, c.Args[1])
	from, to := listSpan(list, start, stop)
	c.replyElements(list.Forward(from), to-from)
}

func lpos(c *Call) {
	rank, count, maxLen, counted := int64(1), int64(1), int64(0), false
	for opts := c.options(3); opts.more(); {
		switch option, value := opts.keyword(), opts.next(); option {
		case "RANK":
			if rank = c.sampleCount(value); rank == 0 {
				c.Fail("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... " +
					"or use negative to start from the end of the list")
			}
		case "COUNT":
			count, counted = c.atLeast(0, value, "ERR COUNT can't be negative"), true
		case "MAXLEN":
			maxLen = c.atLeast(0, value, "ERR MAXLEN can't be negative")
		default:
			c.Fail(ErrSyntax)
		}
	}
	found := c.occurrences(read(c, keyspace.List, c.Args[1]), c.Args[2], rank, count, maxLen)
	if counted {
		c.Reply.Array(len(found))
	} else if len(found) == 0 {
		c.Reply.Null()
	}
	for _, index := range found {
		c.Reply.Count(index)
	}
}

func lset(c *Call) {
	list := edit(c, keyspace.List, c.Args[1], "lset")
	if list.Len() == 0 {
		c.Fail(ErrNoSuchKey)
	}
	index, ok := listIndex(list, c.integer(c.Args[2]))
	if !ok {
		c.Fail("ERR index out of range")
	}
	list.Set(index, c.Args[3])
	c.Reply.OK()
}

func linsert(c *Call) {
	after := c.either(c.Args[2], "BEFORE", "AFTER")
	list := edit(c, keyspace.List, c.Args[1], "linsert")
	switch pivot := c.occurrences(list, c.Args[3], 1, 1, 0); {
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

func lrem(c *Call) {
	rank, count := int64(1), c.integer(c.Args[2])
	if count < 0 {
		rank, count = -1, -max(count, -math.MaxInt64)
	}
	list := edit(c, keyspace.List, c.Args[1], "lrem")
	found := c.occurrences(list, c.Args[3], rank, count, 0)
	if rank > 0 {
		slices.Reverse(found) // so that no removal moves those that are still to come
	}
	for _, index := range found {
		list.Delete(index, index+1)
	}
	c.Reply.Count(len(found))
}

func ltrim(c *Call) {
	start, stop := c.integer(c.Args[2]), c.integer(c.Args[3])
	list := edit(c, keyspace.List, c.Args[1], "ltrim")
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
func (c *Call) occurrences(list *datastructs.Deque, element string, rank, count, maxLen int64) (indexes []int) {
	if maxLen == 0 {
		maxLen = math.MaxInt64
	}
	skip := max(rank, -rank) - 1
	for index, candidate := range listEnd(rank < 0).inward(list) {
		c.spend(3 + min(len(candidate), len(element))/bytesAStep)
		switch {
		case candidate != element:
		case skip > 0:
			skip--
		default:
			indexes = append(indexes, index)
		}
		if maxLen--; maxLen == 0 || (count > 0 && int64(len(indexes)) == count) {
			break
		}
	}
	return indexes
}

// replyElements replies with an array of the first n elements of a walk.
func (c *Call) replyElements(elements iter.Seq2[int, string], n int) {
	c.Reply.Array(n)
	for _, element := range elements {
		if n--; n < 0 || !c.Reply.Fits(len(element)) {
			return
		}
		c.Reply.Bulk(element)
	}
}
