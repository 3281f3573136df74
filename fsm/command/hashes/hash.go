// Package hashes has the commands of hashes.
package hashes

import (
	"strconv"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// Rows returns the rows of the family.
func Rows() []command.Spec {
	return command.Family("hash", append([]command.Spec{
		{Name: "hset", Arity: -4, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.WriteOnly, Run: hset,
			Syntax: "key field value [field value ...]", Summary: "Gives fields their values, and counts the new ones."},
		{Name: "hmset", Arity: -4, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.WriteOnly, Run: hmset,
			Syntax: "key field value [field value ...]", Summary: "Gives fields their values."},
		{Name: "hsetnx", Arity: 4, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.Inserts, Run: hsetnx,
			Syntax: "key field value", Summary: "Adds a field unless it is there already."},
		{Name: "hdel", Arity: -3, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.Deletes, Run: hdel,
			Syntax: "key field [field ...]", Summary: "Removes fields, and counts those that were there."},
		{Name: "hincrby", Arity: 4, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Run: hincrby,
			Syntax: "key field increment", Summary: "Adds an integer to a field, which starts at 0."},
		{Name: "hincrbyfloat", Arity: 4, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Run: hincrbyfloat,
			Syntax: "key field float", Summary: "Adds a number to a field, which starts at 0."},
		{Name: "hget", Arity: 3, Flags: command.Fast, Keys: command.OneKey, Run: hget,
			Syntax: "key field", Summary: "Reads one field."},
		{Name: "hmget", Arity: -3, Flags: command.Fast, Keys: command.OneKey, Run: hmget,
			Syntax: "key field [field ...]", Summary: "Reads several fields."},
		{Name: "hexists", Arity: 3, Flags: command.Fast, Keys: command.OneKey, Access: command.MetadataOnly, Run: hexists,
			Syntax: "key field", Summary: "Tells whether a field is there."},
		{Name: "hstrlen", Arity: 3, Flags: command.Fast, Keys: command.OneKey, Access: command.MetadataOnly, Run: hstrlen,
			Syntax: "key field", Summary: "Measures a field's value in bytes."},
		{Name: "hlen", Arity: 2, Flags: command.Fast, Keys: command.OneKey, Access: command.MetadataOnly, Run: hlen,
			Syntax: "key", Summary: "Counts the fields."},
		{Name: "hkeys", Arity: 2, Keys: command.OneKey, Run: hkeys, Tips: command.RandomOrder,
			Syntax: "key", Summary: "Lists the fields."},
		{Name: "hvals", Arity: 2, Keys: command.OneKey, Run: hvals, Tips: command.RandomOrder,
			Syntax: "key", Summary: "Lists the values."},
		{Name: "hgetall", Arity: 2, Keys: command.OneKey, Run: hgetall, Tips: command.RandomOrder,
			Syntax: "key", Summary: "Lists the fields with their values."},
		{Name: "hrandfield", Arity: -2, Keys: command.OneKey, Run: hrandfield, Tips: command.RandomReply,
			Syntax: "key [count [WITHVALUES]]", Summary: "Draws fields at random. A negative count allows repeats."},
		{Name: "hscan", Arity: -3, Keys: command.OneKey, Run: hscan, Tips: command.RandomReply,
			Syntax: "key cursor [MATCH pattern] [COUNT count] [NOVALUES]", Summary: "Walks the fields, a page at a time."},
	}, expiryRows()...))
}

// read returns the hash at the call's key. A missing key reads as an empty hash.
func read(c *command.Call) datastructs.LiveHash {
	return c.Keys.Live(command.Read(c, keyspace.Hash, c.Args[1]))
}

// edit returns the hash at the call's key, in which only the given fields may be used.
// See keyspace.View.EditFields.
func edit(c *command.Call, event keyspace.Event, args []string, step int) *datastructs.Hash {
	hash, ok := c.Keys.EditFields(c.Args[1], event, args, step)
	if !ok {
		c.Fail(command.ErrWrongType)
	}
	return hash
}

func hset(c *command.Call) { c.Reply.Count(setFields(c)) }

func hmset(c *command.Call) {
	setFields(c)
	c.Reply.OK()
}

func setFields(c *command.Call) (added int) {
	if len(c.Args)%2 != 0 {
		c.Fail(command.WrongArity(c.Spec.Name))
	}
	hash := edit(c, "hset", c.Args[2:], 2)
	for i := 2; i < len(c.Args); i += 2 {
		if hash.Set(c.Args[i], c.Args[i+1]) {
			added++
		}
	}
	return added
}

func hsetnx(c *command.Call) {
	hash := edit(c, "hset", c.Args[2:], 2)
	c.Reply.Bool01(hash.SetIfAbsent(c.Args[2], c.Args[3]))
}

func hdel(c *command.Call) {
	hash := edit(c, "hdel", c.Args[2:], 1)
	c.Reply.Count(command.CountTrue(c.Args[2:], hash.Delete))
}

func hincrby(c *command.Call) {
	field, sum := c.Args[2], c.Integer(c.Args[3])
	hash := edit(c, "hincrby", c.Args[2:], 2)
	if old, found := hash.Get(field); found {
		sum = command.Add(c, c.IntegerOr(old, "ERR hash value is not an integer"), sum)
	}
	hash.SetKeepingDeadline(field, strconv.FormatInt(sum, 10))
	c.Reply.Int(sum)
}

func hincrbyfloat(c *command.Call) {
	field, increment, sum := c.Args[2], command.ParseLongDouble(c, c.Args[3], command.ErrNotFloat), command.NewLongDouble()
	if increment.IsInf() {
		c.Fail("ERR value is NaN or Infinity")
	}
	hash := edit(c, "hincrbyfloat", c.Args[2:], 2)
	if old, found := hash.Get(field); found {
		sum = command.ParseLongDouble(c, old, "ERR hash value is not a float")
	}
	text := command.AddLongDoubles(c, sum, increment)
	hash.SetKeepingDeadline(field, text)
	c.Reply.Bulk(text)
}

func hget(c *command.Call) {
	c.Reply.BulkOrNull(read(c).Get(c.Args[2]))
}

func hmget(c *command.Call) {
	hash, fields := read(c), c.Args[2:]
	c.Reply.Array(len(fields))
	for _, field := range fields {
		c.Reply.BulkOrNull(hash.Get(field))
	}
}

func hexists(c *command.Call) {
	_, found := read(c).Get(c.Args[2])
	c.Reply.Bool01(found)
}

func hstrlen(c *command.Call) {
	value, _ := read(c).Get(c.Args[2])
	c.Reply.Count(len(value))
}

func hlen(c *command.Call) { c.Reply.Count(read(c).Len()) }

func hkeys(c *command.Call) {
	hash := read(c)
	c.Reply.Array(hash.Len())
	c.Reply.Reserve(hash.Len(), func() int {
		fields, _ := hash.TextBytes()
		return fields
	})
	for field := range hash.All() {
		c.Reply.Bulk(field)
	}
}

func hvals(c *command.Call) {
	hash := read(c)
	c.Reply.Array(hash.Len())
	c.Reply.Reserve(hash.Len(), func() int {
		_, values := hash.TextBytes()
		return values
	})
	for _, value := range hash.All() {
		c.Reply.Bulk(value)
	}
}

func hgetall(c *command.Call) {
	hash := read(c)
	c.Reply.Map(hash.Len())
	c.Reply.Reserve(2*hash.Len(), func() int {
		fields, values := hash.TextBytes()
		return fields + values
	})
	for field, value := range hash.All() {
		c.Reply.Bulk(field)
		c.Reply.Bulk(value)
	}
}

func hrandfield(c *command.Call) {
	if len(c.Args) == 2 {
		if hash := read(c); hash.Len() > 0 {
			field, _ := hash.At(c.Random(hash.Len()))
			c.Reply.Bulk(field)
		} else {
			c.Reply.Null()
		}
		return
	}
	count, withValues := command.SampleOptions(c, "WITHVALUES")
	hash := read(c)
	n, ranks := command.Sample(c, hash.Len(), count)
	if withValues {
		c.Reply.Pairs(n)
	} else {
		c.Reply.Array(n)
	}
	for rank := range ranks {
		field, value := hash.At(rank)
		if withValues {
			c.Reply.Pair()
			c.Reply.Bulk(field)
			c.Reply.Bulk(value)
		} else {
			c.Reply.Bulk(field)
		}
	}
}

func hscan(c *command.Call) {
	command.ScanContainer(c, keyspace.Hash, func(hash *datastructs.Hash, s *command.Scan) uint64 {
		return c.Keys.Live(hash).Scan(s.Cursor, s.Count, func(field, value string) {
			if s.NoValues {
				s.Offer(field)
			} else {
				s.Offer(field, value)
			}
		})
	})
}
