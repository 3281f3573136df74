package command

import (
	"math"
	"strconv"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

func init() {
	const deadlines = "EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds"
	everyOtherKey := KeySpec{First: 1, Last: -1, Step: 2}
	register("string", []Spec{
		{Name: "get", Arity: 2, Flags: Fast, Keys: oneKey, Run: get,
			Syntax: "key", Summary: "Reads a string."},
		{Name: "mget", Arity: -2, Flags: Fast, Keys: allKeys, Run: mget,
			Syntax: "key [key ...]", Summary: "Reads several strings. Keys of other types read as missing."},
		{Name: "getdel", Arity: 2, Flags: Write | Fast, Keys: oneKey, Run: getdel,
			Syntax: "key", Summary: "Reads a string and removes it."},
		{Name: "getex", Arity: -2, Flags: Write | Fast, Keys: oneKey, Run: getex,
			Syntax: "key [" + deadlines + " | PERSIST]", Summary: "Reads a string and changes its deadline."},
		{Name: "set", Arity: -3, Flags: Write | Grows, Keys: oneKey, Access: setAccess, Run: set,
			Syntax: "key value [NX | XX] [GET] [" + deadlines + " | KEEPTTL]", Summary: "Stores a string, whatever the key held."},
		{Name: "setnx", Arity: 3, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: msetnx,
			Syntax: "key value", Summary: "Stores a string unless the key is there already."},
		{Name: "setex", Arity: 4, Flags: Write | Grows, Keys: oneKey, Access: WriteOnly, Run: inSeconds.setex,
			Syntax: "key seconds value", Summary: "Stores a string for some seconds."},
		{Name: "psetex", Arity: 4, Flags: Write | Grows, Keys: oneKey, Access: WriteOnly, Run: inMillis.setex,
			Syntax: "key milliseconds value", Summary: "Stores a string for some milliseconds."},
		{Name: "getset", Arity: 3, Flags: Write | Grows | Fast, Keys: oneKey, Run: getset,
			Syntax: "key value", Summary: "Stores a string, and answers with the one before."},
		{Name: "mset", Arity: -3, Flags: Write | Grows, Keys: everyOtherKey, Access: WriteOnly, Run: mset,
			Syntax: "key value [key value ...]", Summary: "Stores several strings at once."},
		{Name: "msetnx", Arity: -3, Flags: Write | Grows, Keys: everyOtherKey, Access: WriteOnly, Run: msetnx,
			Syntax: "key value [key value ...]", Summary: "Stores several strings, or none if any of the keys is there already."},
		{Name: "incr", Arity: 2, Flags: Write | Grows | Fast, Keys: oneKey, Run: incr,
			Syntax: "key", Summary: "Adds 1 to an integer, which starts at 0."},
		{Name: "decr", Arity: 2, Flags: Write | Grows | Fast, Keys: oneKey, Run: decr,
			Syntax: "key", Summary: "Takes 1 from an integer, which starts at 0."},
		{Name: "incrby", Arity: 3, Flags: Write | Grows | Fast, Keys: oneKey, Run: incrby,
			Syntax: "key increment", Summary: "Adds to an integer, which starts at 0."},
		{Name: "decrby", Arity: 3, Flags: Write | Grows | Fast, Keys: oneKey, Run: decrby,
			Syntax: "key decrement", Summary: "Takes from an integer, which starts at 0."},
		{Name: "incrbyfloat", Arity: 3, Flags: Write | Grows | Fast, Keys: oneKey, Run: incrbyfloat,
			Syntax: "key float", Summary: "Adds to a number, which starts at 0."},
		{Name: "append", Arity: 3, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: appendText,
			Syntax: "key value", Summary: "Adds to the end of a string, and gives its new length."},
		{Name: "setrange", Arity: 4, Flags: Write | Grows | Builds, Keys: oneKey, Access: WriteOnly, Run: setrange,
			Syntax: "key offset value", Summary: "Overwrites part of a string, padding it with zero bytes if it is too short."},
		{Name: "getrange", Arity: 4, Keys: oneKey, Run: getrange,
			Syntax: "key start stop", Summary: "Reads part of a string. Negative offsets count from the end."},
		{Name: "substr", Arity: 4, Keys: oneKey, Run: getrange,
			Syntax: "key start stop", Summary: "Does what GETRANGE does."},
		{Name: "strlen", Arity: 2, Flags: Fast, Keys: oneKey, Access: MetadataOnly, Run: strlen,
			Syntax: "key", Summary: "Measures a string in bytes."},
	})
}

func get(c *Call) { c.Reply.BulkOrNull(c.text(c.Args[1])) }

func mget(c *Call) {
	c.Reply.Array(len(c.Args) - 1)
	for _, key := range c.Args[1:] {
		value := c.find(key)
		c.Reply.BulkOrNull(value.Text(), value.Kind == keyspace.String.Kind)
	}
}

func getdel(c *Call) {
	get(c)
	c.Keys.Delete(c.Args[1])
}

func incr(c *Call) { addToString(c, 1) }

func decr(c *Call) { addToString(c, -1) }

func incrby(c *Call) { addToString(c, c.integer(c.Args[2])) }

func decrby(c *Call) {
	decrement := c.integer(c.Args[2])
	if decrement == math.MinInt64 {
		c.Fail("ERR decrement would overflow")
	}
	addToString(c, -decrement)
}

func addToString(c *Call, sum int64) {
	old := c.lookup(c.Args[1], keyspace.String.Kind)
	if old.Exists() {
		sum = c.add(c.integer(old.Text()), sum)
	}
	c.Keys.Put(c.Args[1], textUntil(strconv.FormatInt(sum, 10), old.Deadline), "incrby")
	c.Reply.Int(sum)
}

func incrbyfloat(c *Call) {
	old, sum := c.lookup(c.Args[1], keyspace.String.Kind), newLongDouble()
	if old.Exists() {
		sum = c.longDouble(old.Text(), ErrNotFloat)
	}
	text := c.addLongDoubles(sum, c.longDouble(c.Args[2], ErrNotFloat))
	c.Keys.Put(c.Args[1], textUntil(text, old.Deadline), "incrbyfloat")
	c.Reply.Bulk(text)
}

func appendText(c *Call) {
	key, suffix := c.Args[1], c.Args[2]
	if old, found := c.text(key); found {
		c.Reply.Count(c.overwrite(key, int64(len(old)), suffix, "append"))
		return
	}
	c.Keys.Put(key, keyspace.Text(suffix), "append")
	c.Reply.Count(len(suffix))
}

func setrange(c *Call) {
	key, offset, part := c.Args[1], c.integer(c.Args[2]), c.Args[3]
	if offset < 0 {
		c.Fail("ERR offset is out of range")
	}
	if part == "" {
		strlen(c)
		return
	}
	c.text(key) // a wrong type is reported before a wrong size
	c.Reply.Count(c.overwrite(key, offset, part, "setrange"))
}

// overwrite writes into a string in place, and returns its new length.
func (c *Call) overwrite(key string, offset int64, part string, event keyspace.Event) int {
	if offset > c.State.Settings.MaxStringBytes-int64(len(part)) {
		c.failTooLong("ERR string exceeds maximum allowed size (proto-max-bulk-len)", offset)
	}
	buffer := edit(c, keyspace.String, key, event)
	c.checkGrowth(offset + int64(len(part)-buffer.Len()))
	copy(buffer.Writable(int(offset), int(offset)+len(part)), part)
	return buffer.Len()
}

func getrange(c *Call) {
	start, stop := c.integer(c.Args[2]), c.integer(c.Args[3])
	text, _ := c.text(c.Args[1])
	if stop < start && start < 0 {
		text = ""
	}
	from, to := textRange(start, stop, int64(len(text)))
	c.Reply.Bulk(text[from:to])
}

// textRange turns inclusive offsets, of which negative ones count from the end,
// into the bounds of a slice. Unlike in a list, a stop before the beginning
// means the first position.
func textRange(start, stop, length int64) (from, to int64) {
	if start < 0 {
		start = max(start+length, 0)
	}
	if stop < 0 {
		stop = max(stop+length, 0)
	}
	to = min(stop, length-1) + 1
	return min(start, to), to
}

func strlen(c *Call) {
	text, _ := c.text(c.Args[1])
	c.Reply.Count(len(text))
}
