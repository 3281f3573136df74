package strings

import (
	"math"
	"strconv"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

func get(c *command.Call) {
	c.CountAsGet() // other commands call this
	c.Reply.BulkOrNull(c.Text(c.Args[1]))
}

func mget(c *command.Call) {
	c.Reply.Array(len(c.Args) - 1)
	for _, key := range c.Args[1:] {
		value := c.Find(key)
		c.Reply.BulkOrNull(value.Text(), value.Kind == keyspace.String.Kind)
	}
}

func getdel(c *command.Call) {
	get(c)
	c.Keys.Delete(c.Args[1])
}

func incr(c *command.Call) { addToString(c, 1) }

func decr(c *command.Call) { addToString(c, -1) }

func incrby(c *command.Call) { addToString(c, c.Integer(c.Args[2])) }

func decrby(c *command.Call) {
	decrement := c.Integer(c.Args[2])
	if decrement == math.MinInt64 {
		c.Fail("ERR decrement would overflow")
	}
	addToString(c, -decrement)
}

func addToString(c *command.Call, sum int64) {
	old := c.Lookup(c.Args[1], keyspace.String.Kind)
	if old.Exists() {
		sum = command.Add(c, c.Integer(old.Text()), sum)
	}
	c.Keys.Put(c.Args[1], textUntil(strconv.FormatInt(sum, 10), old.Deadline), "incrby")
	c.Reply.Int(sum)
}

func incrbyfloat(c *command.Call) {
	old, sum := c.Lookup(c.Args[1], keyspace.String.Kind), command.NewLongDouble()
	if old.Exists() {
		sum = command.ParseLongDouble(c, old.Text(), command.ErrNotFloat)
	}
	text := command.AddLongDoubles(c, sum, command.ParseLongDouble(c, c.Args[2], command.ErrNotFloat))
	c.Keys.Put(c.Args[1], textUntil(text, old.Deadline), "incrbyfloat")
	c.Reply.Bulk(text)
}

func appendText(c *command.Call) {
	key, suffix := c.Args[1], c.Args[2]
	if old, found := c.Text(key); found {
		c.Reply.Count(overwrite(c, key, int64(len(old)), suffix, "append"))
		return
	}
	c.Keys.Put(key, keyspace.Text(suffix), "append")
	c.Reply.Count(len(suffix))
}

func setrange(c *command.Call) {
	key, offset, part := c.Args[1], c.Integer(c.Args[2]), c.Args[3]
	if offset < 0 {
		c.Fail("ERR offset is out of range")
	}
	if part == "" {
		strlen(c)
		return
	}
	c.Text(key) // a wrong type is reported before a wrong size
	c.Reply.Count(overwrite(c, key, offset, part, "setrange"))
}

// overwrite writes into a string in place, and returns its new length.
func overwrite(c *command.Call, key string, offset int64, part string, event keyspace.Event) int {
	if offset > c.State.Settings.MaxStringBytes-int64(len(part)) {
		failTooLong(c, "ERR string exceeds maximum allowed size (proto-max-bulk-len)", offset)
	}
	buffer := command.Edit(c, keyspace.String, key, event)
	c.CheckGrowth(offset + int64(len(part)-buffer.Len()))
	copy(buffer.Writable(int(offset), int(offset)+len(part)), part)
	return buffer.Len()
}

func getrange(c *command.Call) {
	start, stop := c.Integer(c.Args[2]), c.Integer(c.Args[3])
	text, _ := c.Text(c.Args[1])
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

func strlen(c *command.Call) {
	text, _ := c.Text(c.Args[1])
	c.Reply.Count(len(text))
}

// failTooLong refuses a string that would go on past an offset.
func failTooLong(c *command.Call, err command.Error, offset int64) {
	const redisStringBytes = 512 * limits.MiB
	if offset < redisStringBytes {
		c.Exceed(err)
	}
	c.Fail(err)
}
