package command

import (
	"strconv"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

func init() {
	register("string", []Spec{
		{Name: "get", Arity: 2, Flags: Fast, Keys: oneKey, Run: get,
			Syntax: "key", Summary: "Reads a string."},
		{Name: "set", Arity: 3, Flags: Write | Grows, Keys: oneKey, Run: set,
			Syntax: "key value", Summary: "Stores a string, whatever the key held."},
		{Name: "incr", Arity: 2, Flags: Write | Grows | Fast, Keys: oneKey, Run: incr,
			Syntax: "key", Summary: "Adds 1 to an integer, which starts at 0."},
	})
}

func get(c *Call) { c.Reply.BulkOrNull(c.text(c.Args[1])) }

func set(c *Call) {
	c.Keys.Put(c.Args[1], keyspace.Text(c.Args[2]), "set")
	c.Reply.OK()
}

func incr(c *Call) {
	sum, old := int64(1), c.lookup(c.Args[1], keyspace.String.Kind)
	if old.Exists() {
		sum = c.add(c.integer(old.Text()), sum)
	}
	value := keyspace.Text(strconv.FormatInt(sum, 10))
	value.Deadline = old.Deadline
	c.Keys.Put(c.Args[1], value, "incrby")
	c.Reply.Int(sum)
}
