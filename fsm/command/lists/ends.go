package lists

import (
	"iter"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// listEnd is the end of a list that a command works on.
type listEnd bool

const (
	listHead listEnd = false
	listTail listEnd = true
)

func parseListEnd(c *command.Call, arg string) listEnd {
	return listEnd(c.Either(arg, "LEFT", "RIGHT"))
}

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
func (end listEnd) add(c *command.Call, key string, elements ...string) int {
	event := keyspace.Event("rpush")
	if end == listHead {
		event = "lpush"
	}
	list := command.Edit(c, keyspace.List, key, event)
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
func (end listEnd) drop(c *command.Call, key string, n int) {
	if end == listHead {
		command.Edit(c, keyspace.List, key, "lpop").Delete(0, n)
	} else {
		list := command.Edit(c, keyspace.List, key, "rpop")
		list.Delete(list.Len()-n, list.Len())
	}
}

// takeOne pops an element from a list that exists, and replies with it.
func (end listEnd) takeOne(c *command.Call, key string) {
	c.Reply.Bulk(end.peek(command.Read(c, keyspace.List, key)))
	end.drop(c, key, 1)
}

// takeMany pops up to count elements, and replies with an array of them.
func (end listEnd) takeMany(c *command.Call, key string, count int64) {
	list := command.Read(c, keyspace.List, key)
	n := int(min(count, int64(list.Len())))
	if end == listHead {
		replyElements(c, list, 0, n, end)
	} else {
		replyElements(c, list, list.Len()-n, list.Len(), end)
	}
	end.drop(c, key, n)
}

func (end listEnd) push(c *command.Call) { c.Reply.Count(end.add(c, c.Args[1], c.Args[2:]...)) }

func (end listEnd) pushx(c *command.Call) {
	if c.Lookup(c.Args[1], keyspace.List.Kind).Exists() {
		end.push(c)
	} else {
		c.Reply.Int(0)
	}
}

func (end listEnd) pop(c *command.Call) {
	switch key := c.Args[1]; len(c.Args) {
	case 2:
		if c.Lookup(key, keyspace.List.Kind).Exists() {
			end.takeOne(c, key)
		} else {
			c.Reply.Null()
		}
	case 3:
		if count := c.AtLeast(0, c.Args[2], command.ErrNegativeCount); c.Lookup(key, keyspace.List.Kind).Exists() {
			end.takeMany(c, key, count)
		} else {
			c.Reply.NullArray()
		}
	default:
		c.Fail(command.WrongArity(c.Spec.Name))
	}
}

func (end listEnd) bpop(c *command.Call) {
	last := len(c.Args) - 1
	keys, timeout := c.Args[1:last], command.TimeoutSeconds(c, c.Args[last])
	key, found := command.FirstExisting(c, keyspace.List.Kind, keys)
	if !found {
		command.BlockOn(c, keyspace.List.Kind, keys, timeout)
		return
	}
	c.Reply.Array(2)
	c.Reply.Bulk(key)
	end.takeOne(c, key)
}

func lmpop(c *command.Call) {
	if !popFirstList(c, command.ParseMultiPop(c, 1, "LEFT", "RIGHT")) {
		c.Reply.NullArray()
	}
}

func blmpop(c *command.Call) {
	pop, timeout := command.ParseMultiPop(c, 2, "LEFT", "RIGHT"), command.TimeoutSeconds(c, c.Args[1])
	if !popFirstList(c, pop) {
		command.BlockOn(c, keyspace.List.Kind, pop.Keys, timeout)
	}
}

// popFirstList replies only if one of the lists exists, and reports that.
func popFirstList(c *command.Call, pop command.MultiPop) bool {
	key, found := command.FirstExisting(c, keyspace.List.Kind, pop.Keys)
	if found {
		c.Reply.Array(2)
		c.Reply.Bulk(key)
		listEnd(pop.High).takeMany(c, key, pop.Count)
	}
	return found
}

func lmove(c *command.Call) { moveElement(c, parseListEnd(c, c.Args[3]), parseListEnd(c, c.Args[4])) }

func rpoplpush(c *command.Call) { moveElement(c, listTail, listHead) }

func blmove(c *command.Call) {
	moveElementOrBlock(c, parseListEnd(c, c.Args[3]), parseListEnd(c, c.Args[4]), command.TimeoutSeconds(c, c.Args[5]))
}

func brpoplpush(c *command.Call) {
	moveElementOrBlock(c, listTail, listHead, command.TimeoutSeconds(c, c.Args[3]))
}

// moveElement pushes before it pops. That is the order of the events, and it
// lets a list of one element rotate without losing its key and TTL.
func moveElement(c *command.Call, from, to listEnd) {
	source := command.Read(c, keyspace.List, c.Args[1])
	if source.Len() == 0 {
		c.Reply.Null()
		return
	}
	element := from.peek(source)
	to.add(c, c.Args[2], element)
	from.drop(c, c.Args[1], 1)
	c.Reply.Bulk(element)
}

func moveElementOrBlock(c *command.Call, from, to listEnd, timeoutMillis int64) {
	if c.CanBlock() && !c.Lookup(c.Args[1], keyspace.List.Kind).Exists() {
		command.BlockOn(c, keyspace.List.Kind, c.Args[1:2], timeoutMillis)
	} else {
		moveElement(c, from, to)
	}
}
