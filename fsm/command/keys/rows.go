// Package keys has the commands that take keys of any type, or whole databases.
package keys

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// Rows returns the rows of the family.
func Rows() []command.Spec {
	const builds = command.Write | command.Grows | command.Builds
	const conditions = " [NX | XX | GT | LT]"
	const sortable = command.CategorySet | command.CategorySortedSet | command.CategoryList
	const syntax = "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC | DESC] [ALPHA]"
	return slices.Concat(command.Family("generic", []command.Spec{
		{Name: "del", Arity: -2, Flags: command.Write, Keys: command.AllKeys, Access: command.Removes, Run: del, Tips: command.ToEachSlot | command.SumOfReplies,
			Syntax: "key [key ...]", Summary: "Removes keys, and counts those that were there. Large values are freed in the background."},
		{Name: "unlink", Arity: -2, Flags: command.Write | command.Fast, Keys: command.AllKeys, Access: command.Removes, Run: del,
			Tips:   command.ToEachSlot | command.SumOfReplies,
			Syntax: "key [key ...]", Summary: "Does what DEL does."},
		{Name: "exists", Arity: -2, Flags: command.Fast | command.NoTouch, Keys: command.AllKeys, Access: command.MetadataOnly, Run: exists,
			Tips:   command.ToEachSlot | command.SumOfReplies,
			Syntax: "key [key ...]", Summary: "Counts the keys that are there."},
		{Name: "touch", Arity: -2, Flags: command.Fast, Keys: command.AllKeys, Access: command.MetadataOnly, Run: exists,
			Tips:   command.ToEachSlot | command.SumOfReplies,
			Syntax: "key [key ...]", Summary: "Does what EXISTS does: no time of last use is kept."},
		{Name: "type", Arity: 2, Flags: command.Fast | command.NoTouch, Keys: command.OneKey, Access: command.MetadataOnly, Run: typeOfKey,
			Syntax: "key", Summary: "Names the type of a key's value."},
		{Name: "keys", Arity: 2, Flags: command.AllSlots | command.Dangerous, Run: matchingKeys, Tips: command.RandomOrder | command.ToAllShards,
			Syntax: "pattern", Summary: "Lists all the keys that match a pattern."},
		{Name: "scan", Arity: -2, Flags: command.AllSlots, Run: scanKeys, Tips: command.RandomReply | command.ToSpecial | command.SpecialReplies,
			Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Summary: "Walks the keys, a page at a time."},
		{Name: "randomkey", Arity: 1, Flags: command.AllSlots, Run: randomkey, Tips: command.RandomReply | command.ToAllShards | command.SpecialReplies,
			Summary: "Draws a key at random."},
		{Name: "rename", Arity: 3, Flags: command.Write, Keys: command.TwoKeys, Access: command.FirstAndOthers(command.UseTake, command.UseOverwrite), Run: rename,
			Syntax: "key newkey", Summary: "Gives a key another name, whatever that name held."},
		{Name: "renamenx", Arity: 3, Flags: command.Write | command.Fast, Keys: command.TwoKeys, Access: command.FirstAndOthers(command.UseTake, command.UseCreate), Run: renamenx,
			Syntax: "key newkey", Summary: "Gives a key another name, if that is free."},
		{Name: "copy", Arity: -3, Flags: builds, Keys: command.TwoKeys, Access: command.CopyFromFirst, Cost: copyCost, Run: copyKey,
			Syntax: "source destination [DB db] [REPLACE]", Summary: "Copies a value, with its deadline, to another key."},
		{Name: "move", Arity: 3, Flags: command.NotOnShard | command.Write | command.Fast, Keys: command.OneKey, Run: moveKey,
			Syntax: "key db", Summary: "Moves a key to another database, if its name is free there."},

		{Name: "expire", Arity: -3, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.WriteOnly, Run: expire(command.InSeconds),
			Syntax: "key seconds" + conditions, Summary: "Gives a key some seconds to live."},
		{Name: "pexpire", Arity: -3, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.WriteOnly, Run: expire(command.InMillis),
			Syntax: "key milliseconds" + conditions, Summary: "Gives a key some milliseconds to live."},
		{Name: "expireat", Arity: -3, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.WriteOnly, Run: expire(command.AtSeconds),
			Syntax: "key unix-seconds" + conditions, Summary: "Makes a key expire at a Unix time in seconds."},
		{Name: "pexpireat", Arity: -3, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.WriteOnly, Run: expire(command.AtMillis),
			Syntax: "key unix-milliseconds" + conditions, Summary: "Makes a key expire at a Unix time in milliseconds."},
		{Name: "persist", Arity: 2, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.WriteOnly, Run: persist,
			Syntax: "key", Summary: "Takes a key's deadline away."},
		{Name: "ttl", Arity: 2, Flags: command.Fast | command.NoTouch, Keys: command.OneKey, Run: report(command.InSeconds), Tips: command.RandomReply,
			Syntax: "key", Summary: "Tells how many seconds a key has left."},
		{Name: "pttl", Arity: 2, Flags: command.Fast | command.NoTouch, Keys: command.OneKey, Run: report(command.InMillis), Tips: command.RandomReply,
			Syntax: "key", Summary: "Tells how many milliseconds a key has left."},
		{Name: "expiretime", Arity: 2, Flags: command.Fast | command.NoTouch, Keys: command.OneKey, Run: report(command.AtSeconds),
			Syntax: "key", Summary: "Tells when a key expires, as a Unix time in seconds."},
		{Name: "pexpiretime", Arity: 2, Flags: command.Fast | command.NoTouch, Keys: command.OneKey, Run: report(command.AtMillis),
			Syntax: "key", Summary: "Tells when a key expires, as a Unix time in milliseconds."},

		{Name: "sort", Arity: -2, Flags: builds | command.Dangerous, Category: sortable, Access: command.CopyFromFirst, Cost: command.UnionCost, Prefixes: sortPrefixes, Run: sortElements,
			Keys:   command.KeySpec{First: 1, Last: 1, Step: 1, Find: findSortDestination},
			Syntax: syntax + " [STORE destination]", Summary: "Sorts the elements of a list, set or sorted set, by themselves or by other keys."},
		{Name: "sort_ro", Arity: -2, Flags: command.Dangerous, Keys: command.OneKey, Category: sortable, Cost: command.UnionCost, Prefixes: sortPrefixes, Run: sortElements,
			Syntax: syntax, Summary: "Is SORT as a read, without STORE."},

		{Name: "object", Arity: -2, Summary: "Describes how a value is kept."},
		{Name: "object|encoding", Arity: 3, Flags: command.NoTouch, Keys: command.SubcommandKey, Access: command.MetadataOnly, Tips: command.RandomReply,
			Run:    describing(func(c *command.Call, value keyspace.Value) { c.Reply.Bulk(encodingName(c, value)) }),
			Syntax: "key", Summary: "Names the encoding that Redis would choose for a value with these contents."},
		{Name: "object|refcount", Arity: 3, Flags: command.NoTouch, Keys: command.SubcommandKey, Access: command.MetadataOnly, Tips: command.RandomReply,
			Run:    describing(func(c *command.Call, _ keyspace.Value) { c.Reply.Int(1) }),
			Syntax: "key", Summary: "Counts the keys that a change to a value would show in, which is always 1."},
		{Name: "object|idletime", Arity: 3, Flags: command.NoTouch, Keys: command.SubcommandKey, Access: command.MetadataOnly, Tips: command.RandomReply,
			Run:    describing(idleTime),
			Syntax: "key", Summary: "Gives the seconds since a key was last read or written, on any node."},
		{Name: "object|freq", Arity: 3, Flags: command.NoTouch, Keys: command.SubcommandKey, Access: command.MetadataOnly, Tips: command.RandomReply,
			Run:    describing(frequency),
			Syntax: "key", Summary: "Tells how often a key is used, from 0 to 255, under an LFU policy."},
		command.HelpRow("object"),
	}), command.Family("server", []command.Spec{
		{Name: "dbsize", Arity: 1, Flags: command.AllSlots | command.Fast, Category: command.CategoryKeyspace, Run: dbsize,
			Tips:    command.ToAllShards | command.SumOfReplies,
			Summary: "Counts the keys in the database."},
		{Name: "flushdb", Arity: -1, Flags: command.AllSlots | command.Write | command.Dangerous, Category: command.CategoryKeyspace, Run: flushdb,
			Tips:   command.ToAllShards | command.AllSucceed,
			Syntax: "[ASYNC | SYNC]", Summary: "Empties the database. Its memory is freed in the background, with either option."},
		{Name: "flushall", Arity: -1, Flags: command.AllSlots | command.Write | command.Dangerous, Category: command.CategoryKeyspace, Run: flushall,
			Tips:   command.ToAllShards | command.AllSucceed,
			Syntax: "[ASYNC | SYNC]", Summary: "Empties every database. Their memory is freed in the background, with either option."},
		{Name: "swapdb", Arity: 3, Flags: command.NotOnShard | command.Write | command.Fast | command.Dangerous, Category: command.CategoryKeyspace, Run: swapdb,
			Syntax: "db db", Summary: "Exchanges the contents of two databases."},

		{Name: "memory", Arity: -2, Summary: "Reports on the memory that keys take."},
		{Name: "memory|usage", Arity: -3, Flags: command.NoTouch, Keys: command.SubcommandKey, Access: command.MetadataOnly, Run: memoryUsage,
			Syntax: "key [SAMPLES count]", Summary: "Estimates the bytes that a key takes, as maxmemory counts them. It needs no samples."},
		{Name: "memory|stats", Arity: 2, Run: memoryStats, Tips: command.RandomReply | command.ToAllShards | command.SpecialReplies,
			Summary: "Counts the keys of all databases, and the bytes that they take."},
		{Name: "memory|doctor", Arity: 2, Flags: command.Stateless, Run: unsupported("use INFO memory"),
			Tips:    command.RandomReply | command.ToAllShards | command.SpecialReplies,
			Summary: "Is refused: INFO memory has a node's figures."},
		{Name: "memory|malloc-stats", Arity: 2, Flags: command.Stateless, Run: unsupported("use INFO memory"),
			Tips:    command.RandomReply | command.ToAllShards | command.SpecialReplies,
			Summary: "Is refused: INFO memory has a node's figures."},
		{Name: "memory|purge", Arity: 2, Flags: command.Stateless, Run: unsupported("each node gives freed memory back by itself"),
			Tips:    command.ToAllShards | command.AllSucceed,
			Summary: "Is refused: each node gives freed memory back by itself."},
		command.HelpRow("memory"),
	}))
}
