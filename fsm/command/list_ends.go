package command

import (
	"iter"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

func init() {
	fromAndTo, beforeTimeout := KeySpec{First: 1, Last: 2, Step: 1}, KeySpec{First: 1, Last: -2, Step: 1}
	register("list", []Spec{
		{Name: "lpush", Arity: -3, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: listHead.push,
			Syntax: "key element [element ...]", Summary: "Adds elements at the head, one after another."},
		{Name: "rpush", Arity: -3, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: listTail.push,
			Syntax: "key element [element ...]", Summary: "Adds elements at the tail."},
		{Name: "lpushx", Arity: -3, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: listHead.pushx,
			Syntax: "key element [element ...]", Summary: "Adds elements at the head of a list that exists."},
		{Name: "rpushx", Arity: -3, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: listTail.pushx,
			Syntax: "key element [element ...]", Summary: "Adds elements at the tail of a list that exists."},
		{Name: "lpop", Arity: -2, Flags: Write | Fast, Keys: oneKey, Run: listHead.pop,
			Syntax: "key [count]", Summary: "Takes elements from the head."},
		{Name: "rpop", Arity: -2, Flags: Write | Fast, Keys: oneKey, Run: listTail.pop,
			Syntax: "key [count]", Summary: "Takes elements from the tail."},
		{Name: "blpop", Arity: -3, Flags: Write | Blocking, Keys: beforeTimeout, Run: listHead.bpop,
			Syntax: "key [key ...] timeout", Summary: "Takes the head of the first list that exists, or waits for one."},
		{Name: "brpop", Arity: -3, Flags: Write | Blocking, Keys: beforeTimeout, Run: listTail.bpop,
			Syntax: "key [key ...] timeout", Summary: "Takes the tail of the first list that exists, or waits for one."},
		{Name: "lmpop", Arity: -4, Flags: Write, Keys: KeySpec{CountAt: 1}, Run: lmpop,
			Syntax: "numkeys key [key ...] (LEFT | RIGHT) [COUNT count]", Summary: "Takes elements from the first list that exists."},
		{Name: "blmpop", Arity: -5, Flags: Write | Blocking, Keys: KeySpec{CountAt: 2}, Run: blmpop,
			Syntax:  "timeout numkeys key [key ...] (LEFT | RIGHT) [COUNT count]",
			Summary: "Takes elements from the first list that exists, or waits for one."},
		{Name: "lmove", Arity: 5, Flags: Write | Grows, Keys: fromAndTo, Access: MoveFromFirst, Run: lmove,
			Syntax: "source destination (LEFT | RIGHT) (LEFT | RIGHT)", Summary: "Moves an element from an end of one list to an end of another."},
		{Name: "blmove", Arity: 6, Flags: Write | Grows | Blocking, Keys: fromAndTo, Access: MoveFromFirst, Run: blmove,
			Syntax: "source destination (LEFT | RIGHT) (LEFT | RIGHT) timeout", Summary: "Moves an element between lists, or waits for one."},
		{Name: "rpoplpush", Arity: 3, Flags: Write | Grows, Keys: fromAndTo, Access: MoveFromFirst, Run: rpoplpush,
			Syntax: "source destination", Summary: "Moves the tail of one list to the head of another."},
		{Name: "brpoplpush", Arity: 4, Flags: Write | Grows | Blocking, Keys: fromAndTo, Access: MoveFromFirst, Run: brpoplpush,
			Syntax: "source destination timeout", Summary: "Moves the tail of one list to the head of another, or waits for one."},
	})
}

// listEnd is the end of a list that a command works on.
type listEnd bool

const (
	listHead listEnd = false
	listTail listEnd = true
)

func (c *Call) listEnd(arg string) listEnd { return listEnd(c.either(arg, "LEFT", "RIGHT")) }

// inward walks a list from this end.
func (end listEnd) inward(list *datastructs.Deque) iter.Seq2[int, string] {
	if end == listHead {
		return list.Forward(0)
	}
	return list.Backward(list.Len() - 1)
}

// peek returns the element at this end of a list that is not empty.
func (end listEnd) peek(list *datastructs.Deque) string {
	if end == listHead {
		return list.At(0)
	}
	return list.At(list.Len() - 1)
}

// add pushes elements onto the list at key, and returns its new length.
func (end listEnd) add(c *Call, key string, elements ...string) int {
	event := keyspace.Event("rpush")
	if end == listHead {
		event = "lpush"
	}
	list := edit(c, keyspace.List, key, event)
	for _, element := range elements {
		if end == listHead {
			list.Insert(0, element)
		} else {
			list.Insert(list.Len(), element)
		}
	}
	return list.Len()
}

// drop removes n elements from the list at key, which must have that many.
func (end listEnd) drop(c *Call, key string, n int) {
	if end == listHead {
		edit(c, keyspace.List, key, "lpop").Delete(0, n)
	} else {
		list := edit(c, keyspace.List, key, "rpop")
		list.Delete(list.Len()-n, list.Len())
	}
}

// takeOne pops an element from a list that exists, and replies with it.
func (end listEnd) takeOne(c *Call, key string) {
	c.Reply.Bulk(end.peek(read(c, keyspace.List, key)))
	end.drop(c, key, 1)
}

// takeMany pops up to count elements, and replies with an array of them.
func (end listEnd) takeMany(c *Call, key string, count int64) {
	list := read(c, keyspace.List, key)
	n := int(min(count, int64(list.Len())))
	c.replyElements(end.inward(list), n)
	end.drop(c, key, n)
}

func (end listEnd) push(c *Call) { c.Reply.Count(end.add(c, c.Args[1], c.Args[2:]...)) }

func (end listEnd) pushx(c *Call) {
	if c.lookup(c.Args[1], keyspace.List.Kind).Exists() {
		end.push(c)
	} else {
		c.Reply.Int(0)
	}
}

func (end listEnd) pop(c *Call) {
	switch key := c.Args[1]; len(c.Args) {
	case 2:
		if c.lookup(key, keyspace.List.Kind).Exists() {
			end.takeOne(c, key)
		} else {
			c.Reply.Null()
		}
	case 3:
		if count := c.atLeast(0, c.Args[2], errNegativeCount); c.lookup(key, keyspace.List.Kind).Exists() {
			end.takeMany(c, key, count)
		} else {
			c.Reply.NullArray()
		}
	default:
		c.Fail(WrongArity(c.Spec.Name))
	}
}

const errNegativeCount Error = "ERR value is out of range, must be positive"

func (end listEnd) bpop(c *Call) {
	last := len(c.Args) - 1
	keys, timeout := c.Args[1:last], c.timeoutSeconds(c.Args[last])
	key, found := c.firstExisting(keyspace.List.Kind, keys)
	if !found {
		c.block(keyspace.List.Kind, keys, timeout)
		return
	}
	c.Reply.Array(2)
	c.Reply.Bulk(key)
	end.takeOne(c, key)
}

func lmpop(c *Call) {
	if !popFirstList(c, c.multiPop(1, "LEFT", "RIGHT")) {
		c.Reply.NullArray()
	}
}

func blmpop(c *Call) {
	pop, timeout := c.multiPop(2, "LEFT", "RIGHT"), c.timeoutSeconds(c.Args[1])
	if !popFirstList(c, pop) {
		c.block(keyspace.List.Kind, pop.keys, timeout)
	}
}

// popFirstList replies only if one of the lists exists, and reports that.
func popFirstList(c *Call, pop multiPop) bool {
	key, found := c.firstExisting(keyspace.List.Kind, pop.keys)
	if found {
		c.Reply.Array(2)
		c.Reply.Bulk(key)
		listEnd(pop.high).takeMany(c, key, pop.count)
	}
	return found
}

func lmove(c *Call) { moveElement(c, c.listEnd(c.Args[3]), c.listEnd(c.Args[4])) }

func rpoplpush(c *Call) { moveElement(c, listTail, listHead) }

func blmove(c *Call) {
	moveElementOrBlock(c, c.listEnd(c.Args[3]), c.listEnd(c.Args[4]), c.timeoutSeconds(c.Args[5]))
}

func brpoplpush(c *Call) { moveElementOrBlock(c, listTail, listHead, c.timeoutSeconds(c.Args[3])) }

// moveElement pushes before it pops. That is the order of the events, and it
// lets a list of one element rotate without losing its key and TTL.
func moveElement(c *Call, from, to listEnd) {
	source := read(c, keyspace.List, c.Args[1])
	if source.Len() == 0 {
		c.Reply.Null()
		return
	}
	element := from.peek(source)
	to.add(c, c.Args[2], element)
	from.drop(c, c.Args[1], 1)
	c.Reply.Bulk(element)
}

func moveElementOrBlock(c *Call, from, to listEnd, timeoutMillis int64) {
	if c.CanBlock() && !c.lookup(c.Args[1], keyspace.List.Kind).Exists() {
		c.block(keyspace.List.Kind, c.Args[1:2], timeoutMillis)
	} else {
		moveElement(c, from, to)
	}
}
