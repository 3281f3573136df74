package sortedsets

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// popMembers removes up to count members from one end of a sorted set. First it
// shows them to reply, on the replica that answers.
func popMembers(c *command.Call, key string, highest bool, count int64, reply func(*datastructs.SortedSet, rankSpan)) {
	event := keyspace.Event("zpopmin")
	if highest {
		event = "zpopmax"
	}
	set := command.Edit(c, keyspace.SortedSet, key, event)
	span := rankSpan{0, set.Len()}.page(0, count, highest)
	c.IfAnswering(func() { reply(set, span) })
	set.DeleteRanks(span.from, span.to)
}

func zpop(c *command.Call, highest bool) {
	if len(c.Args) > 3 {
		c.Fail(command.ErrSyntax)
	}
	if len(c.Args) == 2 {
		popMembers(c, c.Args[1], highest, 1, func(set *datastructs.SortedSet, span rankSpan) {
			c.Reply.Array(2 * span.len())
			replyFlatMembers(c, set, span)
		})
		return
	}
	count := c.AtLeast(0, c.Args[2], command.ErrNegativeCount)
	popMembers(c, c.Args[1], highest, count, func(set *datastructs.SortedSet, span rankSpan) { replyRange(c, set, span, highest, true) })
}

func bzpop(c *command.Call, highest bool) {
	last := len(c.Args) - 1
	keys, timeout := c.Args[1:last], command.TimeoutSeconds(c, c.Args[last])
	key, found := command.FirstExisting(c, keyspace.SortedSet.Kind, keys)
	if !found {
		command.BlockOn(c, keyspace.SortedSet.Kind, keys, timeout)
		return
	}
	popMembers(c, key, highest, 1, func(set *datastructs.SortedSet, span rankSpan) {
		c.Reply.Array(3)
		c.Reply.Bulk(key)
		replyFlatMembers(c, set, span)
	})
}

func replyFlatMembers(c *command.Call, set *datastructs.SortedSet, span rankSpan) {
	for item := range set.Range(span.from, span.to, false) {
		c.Reply.Bulk(item.Member)
		c.Reply.Double(item.Score)
	}
}

func zmpop(c *command.Call) {
	if !popFirstSortedSet(c, command.ParseMultiPop(c, 1, "MIN", "MAX")) {
		c.Reply.NullArray()
	}
}

func bzmpop(c *command.Call) {
	pop, timeout := command.ParseMultiPop(c, 2, "MIN", "MAX"), command.TimeoutSeconds(c, c.Args[1])
	if !popFirstSortedSet(c, pop) {
		command.BlockOn(c, keyspace.SortedSet.Kind, pop.Keys, timeout)
	}
}

func popFirstSortedSet(c *command.Call, pop command.MultiPop) (found bool) {
	key, found := command.FirstExisting(c, keyspace.SortedSet.Kind, pop.Keys)
	if !found {
		return false
	}
	popMembers(c, key, pop.High, pop.Count, func(set *datastructs.SortedSet, span rankSpan) {
		c.Reply.Array(2)
		c.Reply.Bulk(key)
		c.Reply.Array(span.len())
		for item := range set.Range(span.from, span.to, pop.High) {
			c.Reply.Array(2)
			c.Reply.Bulk(item.Member)
			c.Reply.Double(item.Score)
		}
	})
	return true
}
