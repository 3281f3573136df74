package command

import (
	"iter"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

func init() {
	allButTimeout := KeySpec{First: 1, Last: -2, Step: 1}
	register(sortedSetGroup, []Spec{
		{Name: "zpopmin", Arity: -2, Flags: Write | Fast, Keys: oneKey, Run: func(c *Call) { zpop(c, false) },
			Syntax: "key [count]", Summary: "Takes the members with the lowest scores."},
		{Name: "zpopmax", Arity: -2, Flags: Write | Fast, Keys: oneKey, Run: func(c *Call) { zpop(c, true) },
			Syntax: "key [count]", Summary: "Takes the members with the highest scores."},
		{Name: "bzpopmin", Arity: -3, Flags: Write | Fast | Blocking, Keys: allButTimeout, Run: func(c *Call) { bzpop(c, false) },
			Syntax: "key [key ...] timeout", Summary: "Takes the lowest member of the first key that has any, or waits for one."},
		{Name: "bzpopmax", Arity: -3, Flags: Write | Fast | Blocking, Keys: allButTimeout, Run: func(c *Call) { bzpop(c, true) },
			Syntax: "key [key ...] timeout", Summary: "Takes the highest member of the first key that has any, or waits for one."},
		{Name: "zmpop", Arity: -4, Flags: Write, Keys: KeySpec{CountAt: 1}, Run: zmpop,
			Syntax:  "numkeys key [key ...] (MIN | MAX) [COUNT count]",
			Summary: "Takes members from one end of the first key that has any."},
		{Name: "bzmpop", Arity: -5, Flags: Write | Blocking, Keys: KeySpec{CountAt: 2}, Run: bzmpop,
			Syntax:  "timeout numkeys key [key ...] (MIN | MAX) [COUNT count]",
			Summary: "Takes members from one end of the first key that has any, or waits for some."},
	})
}

// popMembers removes up to count members from one end of a sorted set. First it
// shows them to reply, on the replica that answers.
func (c *Call) popMembers(key string, highest bool, count int64, reply func(n int, items iter.Seq[scored])) {
	event := keyspace.Event("zpopmin")
	if highest {
		event = "zpopmax"
	}
	set := edit(c, keyspace.SortedSet, key, event)
	span := rankSpan{0, set.Len()}.page(0, count, highest)
	if c.Reply != nil {
		reply(span.len(), set.Range(span.from, span.to, highest))
	}
	set.DeleteRanks(span.from, span.to)
}

func zpop(c *Call, highest bool) {
	if len(c.Args) > 3 {
		c.Fail(ErrSyntax)
	}
	if len(c.Args) == 2 {
		c.popMembers(c.Args[1], highest, 1, func(n int, items iter.Seq[scored]) {
			c.Reply.Array(2 * n)
			c.replyFlatMembers(items)
		})
		return
	}
	count := c.atLeast(0, c.Args[2], "ERR value is out of range, must be positive")
	c.popMembers(c.Args[1], highest, count, func(n int, items iter.Seq[scored]) {
		c.beginMembers(n, true)
		for item := range items {
			c.replyMember(item, true)
		}
	})
}

func bzpop(c *Call, highest bool) {
	last := len(c.Args) - 1
	keys, timeout := c.Args[1:last], c.timeoutSeconds(c.Args[last])
	key, found := c.firstExisting(keyspace.SortedSet.Kind, keys)
	if !found {
		c.block(keyspace.SortedSet.Kind, keys, timeout)
		return
	}
	c.popMembers(key, highest, 1, func(_ int, items iter.Seq[scored]) {
		c.Reply.Array(3)
		c.Reply.Bulk(key)
		c.replyFlatMembers(items)
	})
}

func (c *Call) replyFlatMembers(items iter.Seq[scored]) {
	for item := range items {
		c.Reply.Bulk(item.Member)
		c.Reply.Double(item.Score)
	}
}

func zmpop(c *Call) {
	if !c.popFirstSortedSet(c.multiPop(1, "MIN", "MAX")) {
		c.Reply.NullArray()
	}
}

func bzmpop(c *Call) {
	pop, timeout := c.multiPop(2, "MIN", "MAX"), c.timeoutSeconds(c.Args[1])
	if !c.popFirstSortedSet(pop) {
		c.block(keyspace.SortedSet.Kind, pop.keys, timeout)
	}
}

func (c *Call) popFirstSortedSet(pop multiPop) (found bool) {
	key, found := c.firstExisting(keyspace.SortedSet.Kind, pop.keys)
	if !found {
		return false
	}
	c.popMembers(key, pop.high, pop.count, func(n int, items iter.Seq[scored]) {
		c.Reply.Array(2)
		c.Reply.Bulk(key)
		c.Reply.Array(n)
		for item := range items {
			c.Reply.Array(2)
			c.Reply.Bulk(item.Member)
			c.Reply.Double(item.Score)
		}
	})
	return true
}
