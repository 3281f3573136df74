package command

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

func init() {
	register("set", []Spec{
		{Name: "sadd", Arity: -3, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: sadd,
			Syntax: "key member [member ...]", Summary: "Adds members, and counts the new ones."},
		{Name: "srem", Arity: -3, Flags: Write | Fast, Keys: oneKey, Access: WriteOnly, Run: srem,
			Syntax: "key member [member ...]", Summary: "Removes members, and counts those that were there."},
		{Name: "smove", Arity: 4, Flags: Write | Fast, Keys: KeySpec{First: 1, Last: 2, Step: 1}, Access: MoveFromFirst, Run: smove,
			Syntax: "source destination member", Summary: "Moves a member from one set to another."},
		{Name: "spop", Arity: -2, Flags: Write | Fast, Keys: oneKey, Run: spop,
			Syntax: "key [count]", Summary: "Takes members at random."},
		{Name: "scard", Arity: 2, Flags: Fast, Keys: oneKey, Access: MetadataOnly, Run: scard,
			Syntax: "key", Summary: "Counts the members."},
		{Name: "sismember", Arity: 3, Flags: Fast, Keys: oneKey, Access: MetadataOnly, Run: sismember,
			Syntax: "key member", Summary: "Tells whether a string is a member."},
		{Name: "smismember", Arity: -3, Flags: Fast, Keys: oneKey, Run: smismember,
			Syntax: "key member [member ...]", Summary: "Tells of each string whether it is a member."},
		{Name: "smembers", Arity: 2, Keys: oneKey, Run: smembers,
			Syntax: "key", Summary: "Lists the members."},
		{Name: "srandmember", Arity: -2, Keys: oneKey, Run: srandmember,
			Syntax: "key [count]", Summary: "Draws members at random. A negative count allows repeats."},
		{Name: "sscan", Arity: -3, Keys: oneKey, Run: sscan,
			Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Walks the members, a page at a time."},
	})
}

func sadd(c *Call) {
	set := edit(c, keyspace.Set, c.Args[1], "sadd")
	before := set.Len()
	for _, member := range c.Args[2:] {
		set.Add(member)
	}
	c.Reply.Count(set.Len() - before)
}

func srem(c *Call) {
	set := edit(c, keyspace.Set, c.Args[1], "srem")
	before := set.Len()
	for _, member := range c.Args[2:] {
		set.Delete(member)
	}
	c.Reply.Count(before - set.Len())
}

func smove(c *Call) {
	source, destination, member := c.Args[1], c.Args[2], c.Args[3]
	set := read(c, keyspace.Set, source)
	if set.Len() > 0 {
		c.lookup(destination, keyspace.Set.Kind)
	}
	found := set.Has(member)
	if found && source != destination {
		edit(c, keyspace.Set, source, "srem").Delete(member)
		edit(c, keyspace.Set, destination, "sadd").Add(member)
	}
	c.Reply.Bool01(found)
}

func spop(c *Call) {
	count, counted := int64(1), hasCountAfterKey(c)
	if counted {
		count = c.atLeast(0, c.Args[2], errNegativeCount)
	}
	set := edit(c, keyspace.Set, c.Args[1], "spop")
	n := int(min(count, int64(set.Len())))
	if counted {
		c.Reply.Set(n)
	} else if n == 0 {
		c.Reply.Null()
	}
	for range n {
		member := set.At(c.Random(set.Len()))
		set.Delete(member)
		c.Reply.Bulk(member)
	}
}

func scard(c *Call) { c.Reply.Count(read(c, keyspace.Set, c.Args[1]).Len()) }

func sismember(c *Call) { c.Reply.Bool01(read(c, keyspace.Set, c.Args[1]).Has(c.Args[2])) }

func smismember(c *Call) {
	set, members := read(c, keyspace.Set, c.Args[1]), c.Args[2:]
	c.Reply.Array(len(members))
	for _, member := range members {
		c.Reply.Bool01(set.Has(member))
	}
}

func smembers(c *Call) { c.replyMembers(read(c, keyspace.Set, c.Args[1])) }

func (c *Call) replyMembers(set *datastructs.Set) {
	c.Reply.Set(set.Len())
	for member := range set.All() {
		c.Reply.Bulk(member)
	}
}

func srandmember(c *Call) {
	count, counted := int64(1), hasCountAfterKey(c)
	if counted {
		count = c.sampleCount(c.Args[2])
	}
	set := read(c, keyspace.Set, c.Args[1])
	n, ranks := c.sample(set.Len(), count)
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
func hasCountAfterKey(c *Call) bool {
	if len(c.Args) > 3 {
		c.Fail(ErrSyntax)
	}
	return len(c.Args) == 3
}

func sscan(c *Call) {
	c.cursor(c.Args[2])
	set := read(c, keyspace.Set, c.Args[1])
	if set.Len() == 0 {
		new(scan).reply(c, 0)
		return
	}
	s := c.scan(2)
	s.reply(c, set.Scan(s.cursor, s.count, func(member string) { s.offer(member) }))
}
