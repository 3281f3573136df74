package command

import (
	"math"
	"strconv"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

func init() {
	register("hash", []Spec{
		{Name: "hset", Arity: -4, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: hset,
			Syntax: "key field value [field value ...]", Summary: "Gives fields their values, and counts the new ones."},
		{Name: "hmset", Arity: -4, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: hmset,
			Syntax: "key field value [field value ...]", Summary: "Gives fields their values."},
		{Name: "hsetnx", Arity: 4, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: hsetnx,
			Syntax: "key field value", Summary: "Adds a field unless it is there already."},
		{Name: "hdel", Arity: -3, Flags: Write | Fast, Keys: oneKey, Access: WriteOnly, Run: hdel,
			Syntax: "key field [field ...]", Summary: "Removes fields, and counts those that were there."},
		{Name: "hincrby", Arity: 4, Flags: Write | Grows | Fast, Keys: oneKey, Run: hincrby,
			Syntax: "key field increment", Summary: "Adds an integer to a field, which starts at 0."},
		{Name: "hincrbyfloat", Arity: 4, Flags: Write | Grows | Fast, Keys: oneKey, Run: hincrbyfloat,
			Syntax: "key field float", Summary: "Adds a number to a field, which starts at 0."},
		{Name: "hget", Arity: 3, Flags: Fast, Keys: oneKey, Run: hget,
			Syntax: "key field", Summary: "Reads one field."},
		{Name: "hmget", Arity: -3, Flags: Fast, Keys: oneKey, Run: hmget,
			Syntax: "key field [field ...]", Summary: "Reads several fields."},
		{Name: "hexists", Arity: 3, Flags: Fast, Keys: oneKey, Access: MetadataOnly, Run: hexists,
			Syntax: "key field", Summary: "Tells whether a field is there."},
		{Name: "hstrlen", Arity: 3, Flags: Fast, Keys: oneKey, Access: MetadataOnly, Run: hstrlen,
			Syntax: "key field", Summary: "Measures a field's value in bytes."},
		{Name: "hlen", Arity: 2, Flags: Fast, Keys: oneKey, Access: MetadataOnly, Run: hlen,
			Syntax: "key", Summary: "Counts the fields."},
		{Name: "hkeys", Arity: 2, Keys: oneKey, Run: hkeys,
			Syntax: "key", Summary: "Lists the fields."},
		{Name: "hvals", Arity: 2, Keys: oneKey, Run: hvals,
			Syntax: "key", Summary: "Lists the values."},
		{Name: "hgetall", Arity: 2, Keys: oneKey, Run: hgetall,
			Syntax: "key", Summary: "Lists the fields with their values."},
		{Name: "hrandfield", Arity: -2, Keys: oneKey, Run: hrandfield,
			Syntax: "key [count [WITHVALUES]]", Summary: "Draws fields at random. A negative count allows repeats."},
		{Name: "hscan", Arity: -3, Keys: oneKey, Run: hscan,
			Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Walks the fields, a page at a time."},
	})
}

func hset(c *Call) { c.Reply.Count(setFields(c)) }

func hmset(c *Call) {
	setFields(c)
	c.Reply.OK()
}

func setFields(c *Call) (added int) {
	if len(c.Args)%2 != 0 {
		c.Fail(WrongArity(c.Spec.Name))
	}
	hash := edit(c, keyspace.Hash, c.Args[1], "hset")
	for i := 2; i < len(c.Args); i += 2 {
		if hash.Set(c.Args[i], c.Args[i+1]) {
			added++
		}
	}
	return added
}

func hsetnx(c *Call) {
	hash := edit(c, keyspace.Hash, c.Args[1], "hset")
	c.Reply.Bool01(hash.SetIfAbsent(c.Args[2], c.Args[3]))
}

func hdel(c *Call) {
	hash := edit(c, keyspace.Hash, c.Args[1], "hdel")
	before := hash.Len()
	for _, field := range c.Args[2:] {
		hash.Delete(field)
	}
	c.Reply.Count(before - hash.Len())
}

func hincrby(c *Call) {
	field, sum := c.Args[2], c.integer(c.Args[3])
	hash := edit(c, keyspace.Hash, c.Args[1], "hincrby")
	if old, found := hash.Get(field); found {
		sum = c.add(c.integerOr(old, "ERR hash value is not an integer"), sum)
	}
	hash.Set(field, strconv.FormatInt(sum, 10))
	c.Reply.Int(sum)
}

func hincrbyfloat(c *Call) {
	field, increment, sum := c.Args[2], c.longDouble(c.Args[3], ErrNotFloat), newLongDouble()
	if increment.IsInf() {
		c.Fail("ERR value is NaN or Infinity")
	}
	hash := edit(c, keyspace.Hash, c.Args[1], "hincrbyfloat")
	if old, found := hash.Get(field); found {
		sum = c.longDouble(old, "ERR hash value is not a float")
	}
	text := c.addLongDoubles(sum, increment)
	hash.Set(field, text)
	c.Reply.Bulk(text)
}

// add returns a+b, unless that overflows.
func (c *Call) add(a, b int64) int64 {
	if (b > 0 && a > math.MaxInt64-b) || (b < 0 && a < math.MinInt64-b) {
		c.Fail(ErrOverflow)
	}
	return a + b
}

func hget(c *Call) { c.Reply.BulkOrNull(read(c, keyspace.Hash, c.Args[1]).Get(c.Args[2])) }

func hmget(c *Call) {
	hash, fields := read(c, keyspace.Hash, c.Args[1]), c.Args[2:]
	c.Reply.Array(len(fields))
	for _, field := range fields {
		c.Reply.BulkOrNull(hash.Get(field))
	}
}

func hexists(c *Call) {
	_, found := read(c, keyspace.Hash, c.Args[1]).Get(c.Args[2])
	c.Reply.Bool01(found)
}

func hstrlen(c *Call) {
	value, _ := read(c, keyspace.Hash, c.Args[1]).Get(c.Args[2])
	c.Reply.Count(len(value))
}

func hlen(c *Call) { c.Reply.Count(read(c, keyspace.Hash, c.Args[1]).Len()) }

func hkeys(c *Call) {
	hash := read(c, keyspace.Hash, c.Args[1])
	c.Reply.Array(hash.Len())
	for field := range hash.All() {
		c.Reply.Bulk(field)
	}
}

func hvals(c *Call) {
	hash := read(c, keyspace.Hash, c.Args[1])
	c.Reply.Array(hash.Len())
	for _, value := range hash.All() {
		c.Reply.Bulk(value)
	}
}

func hgetall(c *Call) {
	hash := read(c, keyspace.Hash, c.Args[1])
	c.Reply.Map(hash.Len())
	for field, value := range hash.All() {
		c.Reply.Bulk(field)
		c.Reply.Bulk(value)
	}
}

func hrandfield(c *Call) {
	if len(c.Args) == 2 {
		if hash := read(c, keyspace.Hash, c.Args[1]); hash.Len() > 0 {
			field, _ := hash.At(c.Random(hash.Len()))
			c.Reply.Bulk(field)
		} else {
			c.Reply.Null()
		}
		return
	}
	count, opts := c.sampleCount(c.Args[2]), c.options(3)
	withValues := opts.take("WITHVALUES")
	opts.end()
	if withValues && max(count, -count) > math.MaxInt64/2 {
		c.Fail("ERR value is out of range")
	}
	hash := read(c, keyspace.Hash, c.Args[1])
	n, ranks := c.sample(hash.Len(), count)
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

func hscan(c *Call) {
	c.cursor(c.Args[2])
	hash := read(c, keyspace.Hash, c.Args[1])
	if hash.Len() == 0 { // the options of a scan of nothing go unchecked
		new(scan).reply(c, 0)
		return
	}
	s := c.scan(2)
	s.reply(c, hash.Scan(s.cursor, s.count, func(field, value string) { s.offer(field, value) }))
}
