// Package sets has the commands of sets.
package sets

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// Rows returns the rows of the family.
func Rows() []command.Spec {
	const builds = command.Write | command.Grows | command.Builds
	union, intersection, difference := setOperation(membersOfAny), setOperation(membersOfAll), setOperation(membersOfFirstOnly)
	return command.Family("set", []command.Spec{
		{Name: "sadd", Arity: -3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.Inserts, Run: sadd,
			Syntax: "key member [member ...]", Summary: "Adds members, and counts the new ones."},
		{Name: "srem", Arity: -3, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.Deletes, Run: srem,
			Syntax: "key member [member ...]", Summary: "Removes members, and counts those that were there."},
		{Name: "smove", Arity: 4, Flags: command.Write | command.Fast, Keys: command.TwoKeys, Access: command.MoveFromFirst, Run: smove,
			Syntax: "source destination member", Summary: "Moves a member from one set to another."},
		{Name: "spop", Arity: -2, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.Pops, Run: spop, Tips: command.RandomReply,
			Syntax: "key [count]", Summary: "Takes members at random."},
		{Name: "scard", Arity: 2, Flags: command.Fast, Keys: command.OneKey, Access: command.MetadataOnly, Run: scard,
			Syntax: "key", Summary: "Counts the members."},
		{Name: "sismember", Arity: 3, Flags: command.Fast, Keys: command.OneKey, Access: command.MetadataOnly, Run: sismember,
			Syntax: "key member", Summary: "Tells whether a string is a member."},
		{Name: "smismember", Arity: -3, Flags: command.Fast, Keys: command.OneKey, Run: smismember,
			Syntax: "key member [member ...]", Summary: "Tells of each string whether it is a member."},
		{Name: "smembers", Arity: 2, Keys: command.OneKey, Run: smembers, Tips: command.RandomOrder,
			Syntax: "key", Summary: "Lists the members."},
		{Name: "srandmember", Arity: -2, Keys: command.OneKey, Run: srandmember, Tips: command.RandomReply,
			Syntax: "key [count]", Summary: "Draws members at random. A negative count allows repeats."},
		{Name: "sscan", Arity: -3, Keys: command.OneKey, Run: sscan, Tips: command.RandomReply,
			Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Walks the members, a page at a time."},

		{Name: "sunion", Arity: -2, Keys: command.AllKeys, Cost: command.UnionCost, Run: union.reply, Tips: command.RandomOrder,
			Syntax: "key [key ...]", Summary: "Lists what is in any of the sets."},
		{Name: "sinter", Arity: -2, Keys: command.AllKeys, Cost: command.IntersectionCost, Run: intersection.reply, Tips: command.RandomOrder,
			Syntax: "key [key ...]", Summary: "Lists what is in all of the sets."},
		{Name: "sdiff", Arity: -2, Keys: command.AllKeys, Cost: command.DifferenceCost, Run: difference.reply, Tips: command.RandomOrder,
			Syntax: "key [key ...]", Summary: "Lists what is in the first set and no other."},
		{Name: "sunionstore", Arity: -3, Flags: builds, Keys: command.AllKeys, Access: command.StoreInFirst, Cost: command.UnionCost, Run: union.store,
			Syntax: "destination key [key ...]", Summary: "Stores what is in any of the sets."},
		{Name: "sinterstore", Arity: -3, Flags: builds, Keys: command.AllKeys, Access: command.StoreInFirst, Cost: command.IntersectionCost, Run: intersection.store,
			Syntax: "destination key [key ...]", Summary: "Stores what is in all of the sets."},
		{Name: "sdiffstore", Arity: -3, Flags: builds, Keys: command.AllKeys, Access: command.StoreInFirst, Cost: command.DifferenceCost, Run: difference.store,
			Syntax: "destination key [key ...]", Summary: "Stores what is in the first set and no other."},
		{Name: "sintercard", Arity: -3, Keys: command.KeySpec{CountAt: 1}, Cost: command.IntersectionCost, Run: sintercard,
			Syntax: "numkeys key [key ...] [LIMIT count]", Summary: "Counts what is in all of the sets, up to a limit."},
	})
}

func sadd(c *command.Call) {
	set := command.Edit(c, keyspace.Set, c.Args[1], "sadd")
	c.Reply.Count(command.CountTrue(c.Args[2:], set.Add))
}

func srem(c *command.Call) {
	set := command.Edit(c, keyspace.Set, c.Args[1], "srem")
	c.Reply.Count(command.CountTrue(c.Args[2:], set.Delete))
}

func smove(c *command.Call) {
	source, destination, member := c.Args[1], c.Args[2], c.Args[3]
	set := command.Read(c, keyspace.Set, source)
	if set.Len() > 0 {
		c.Lookup(destination, keyspace.Set.Kind)
	}
	found := set.Has(member)
	if found && source != destination {
		command.Edit(c, keyspace.Set, source, "srem").Delete(member)
		command.Edit(c, keyspace.Set, destination, "sadd").Add(member)
	}
	c.Reply.Bool01(found)
}

func spop(c *command.Call) {
	count, counted := int64(1), hasCountAfterKey(c)
	if counted {
		count = c.AtLeast(0, c.Args[2], command.ErrNegativeCount)
	}
	set := command.Edit(c, keyspace.Set, c.Args[1], "spop")
	n := int(min(count, int64(set.Len())))
	if counted {
		c.Reply.Set(n)
	} else if n == 0 {
		c.Reply.Null()
	}
	for range n {
		c.Reply.Bulk(set.DeleteAt(c.Random(set.Len())))
	}
}

func scard(c *command.Call) { c.Reply.Count(command.Read(c, keyspace.Set, c.Args[1]).Len()) }

func sismember(c *command.Call) {
	c.Reply.Bool01(command.Read(c, keyspace.Set, c.Args[1]).Has(c.Args[2]))
}

func smismember(c *command.Call) {
	set, members := command.Read(c, keyspace.Set, c.Args[1]), c.Args[2:]
	c.Reply.Array(len(members))
	for _, member := range members {
		c.Reply.Bool01(set.Has(member))
	}
}

func smembers(c *command.Call) { replyMembers(c, command.Read(c, keyspace.Set, c.Args[1])) }

func replyMembers(c *command.Call, set *datastructs.Set) {
	c.Reply.Set(set.Len())
	c.Reply.Reserve(set.Len(), set.TextBytes)
	for member := range set.All() {
		c.Reply.Bulk(member)
	}
}

func srandmember(c *command.Call) {
	count, counted := int64(1), hasCountAfterKey(c)
	if counted {
		count = command.SampleCount(c, c.Args[2])
	}
	set := command.Read(c, keyspace.Set, c.Args[1])
	n, ranks := command.Sample(c, set.Len(), count)
	if counted {
		c.Reply.Array(n)
	} else if n == 0 {
		c.Reply.Null()
	}
	for rank := range ranks {
		c.Reply.Bulk(set.At(rank))
	}
}

// hasCountAfterKey tells the two forms of "key [count]" apart.
func hasCountAfterKey(c *command.Call) bool {
	if len(c.Args) > 3 {
		c.Fail(command.ErrSyntax)
	}
	return len(c.Args) == 3
}

func sscan(c *command.Call) {
	command.ScanContainer(c, keyspace.Set, func(set *datastructs.Set, s *command.Scan) uint64 {
		return set.Scan(s.Cursor, s.Count, func(member string) { s.Offer(member) })
	})
}
