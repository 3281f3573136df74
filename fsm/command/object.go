package command

import (
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

func init() {
	subcommandKey := KeySpec{First: 2, Last: 2, Step: 1}
	register("generic", []Spec{
		{Name: "object", Arity: -2, Summary: "Describes how a value is kept."},
		{Name: "object|encoding", Arity: 3, Keys: subcommandKey, Access: MetadataOnly,
			Run:    describing(func(c *Call, value keyspace.Value) { c.Reply.Bulk(encodingName(value, &c.State.Settings)) }),
			Syntax: "key", Summary: "Names the encoding that Redis would choose for a value with these contents."},
		{Name: "object|refcount", Arity: 3, Keys: subcommandKey, Access: MetadataOnly,
			Run:    describing(func(c *Call, _ keyspace.Value) { c.Reply.Int(1) }),
			Syntax: "key", Summary: "Counts the keys that a change to a value would show in, which is always 1."},
		{Name: "object|idletime", Arity: 3, Keys: subcommandKey, Access: MetadataOnly,
			Run:    describing(func(c *Call, _ keyspace.Value) { c.Fail(errNoIdleTime) }),
			Syntax: "key", Summary: "Is refused: a read changes nothing, so no time of last use is kept."},
		{Name: "object|freq", Arity: 3, Keys: subcommandKey, Access: MetadataOnly,
			Run:    describing(func(c *Call, _ keyspace.Value) { c.Fail(errNoFrequency) }),
			Syntax: "key", Summary: "Is refused, as in a Redis that evicts nothing."},
		HelpRow("object"),
	})
	register("server", []Spec{
		{Name: "memory", Arity: -2, Summary: "Reports on the memory that keys take."},
		{Name: "memory|usage", Arity: -3, Keys: subcommandKey, Access: MetadataOnly, Run: memoryUsage,
			Syntax: "key [SAMPLES count]", Summary: "Estimates the bytes that a key takes, as maxmemory counts them. It needs no samples."},
		{Name: "memory|stats", Arity: 2, Run: memoryStats,
			Summary: "Counts the keys of all databases, and the bytes that they take."},
		{Name: "memory|doctor", Arity: 2, Flags: Stateless, Run: unsupported("use INFO memory"),
			Summary: "Is refused: INFO memory has a node's figures."},
		{Name: "memory|malloc-stats", Arity: 2, Flags: Stateless, Run: unsupported("use INFO memory"),
			Summary: "Is refused: INFO memory has a node's figures."},
		{Name: "memory|purge", Arity: 2, Flags: Stateless, Run: unsupported("each node gives freed memory back by itself"),
			Summary: "Is refused: each node gives freed memory back by itself."},
		HelpRow("memory"),
	})
}

const (
	errNoIdleTime  Error = "ERR OBJECT IDLETIME is not supported: a read changes nothing, so no time of last use is kept"
	errNoFrequency Error = "ERR An LFU maxmemory policy is not selected, access frequency not tracked. " +
		"Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."
)

// describing returns a handler that answers a missing key with a null.
func describing(describe func(*Call, keyspace.Value)) func(*Call) {
	return func(c *Call) {
		if value := c.find(c.Args[2]); value.Exists() {
			describe(c, value)
		} else {
			c.Reply.Null()
		}
	}
}

func unsupported(advice string) func(*Call) {
	return func(c *Call) { c.Failf("ERR %s is not supported: %s", c.Spec.Title(), advice) }
}

func memoryUsage(c *Call) {
	for opts := c.options(3); opts.more(); {
		if opts.keyword() != "SAMPLES" || c.integer(opts.next()) < 0 {
			c.Fail(ErrSyntax)
		}
	}
	describing(func(c *Call, value keyspace.Value) { c.Reply.Int(value.Bytes(c.Args[2])) })(c)
}

func memoryStats(c *Call) {
	var count int64
	for db := range limits.Databases {
		view := c.State.Keys.View(db, c.At)
		keys, _ := view.Len()
		count += int64(keys)
	}
	bytes := c.State.Keys.Bytes()
	c.Reply.Map(3)
	c.Reply.Bulk("keys.count")
	c.Reply.Int(count)
	c.Reply.Bulk("keys.bytes-per-key")
	c.Reply.Int(bytes / max(count, 1))
	c.Reply.Bulk("dataset.bytes")
	c.Reply.Int(bytes)
}
