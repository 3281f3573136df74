// Package streams has the commands of streams and of their consumer groups.
package streams

import "github.com/latchkey-kv/latchkey/fsm/command"

// Rows returns the rows of the family.
func Rows() []command.Spec {
	const trimming = "(MAXLEN [= | ~] count | MINID [= | ~] id) [LIMIT count]"
	const references, ids = "[KEEPREF | DELREF | ACKED]", "IDS numids id [id ...]"
	const fastWrite = command.Write | command.Fast
	keysFrom := func(first int) command.KeySpec {
		return command.KeySpec{Find: streamReadKeys, Options: []command.KeyOption{{Keyword: "STREAMS", From: first, TakesHalf: true}}}
	}
	return command.Family("stream", []command.Spec{
		{Name: "xadd", Arity: -5, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.WriteOnly, Run: xadd,
			Tips: command.RandomReply,
			Syntax: "key [NOMKSTREAM] " + references + " [IDMP producer message | IDMPAUTO producer] [" + trimming + "] " +
				"(* | id) field value [field value ...]",
			Summary: "Appends an entry, unless IDMP shows it to be a repeat, and can trim the oldest ones."},
		{Name: "xtrim", Arity: -4, Flags: command.Write, Keys: command.OneKey, Access: command.Deletes, Run: xtrim, Tips: command.RandomReply,
			Syntax: "key " + trimming + " " + references, Summary: "Removes the oldest entries. With ~ it removes only whole blocks."},
		{Name: "xdel", Arity: -3, Flags: fastWrite, Keys: command.OneKey, Access: command.Deletes, Run: xdel,
			Syntax: "key id [id ...]", Summary: "Removes entries, and counts those that were there."},
		{Name: "xdelex", Since: 2, Arity: -5, Flags: fastWrite, Keys: command.OneKey, Access: command.Deletes, Run: xdelex,
			Syntax: "key " + references + " " + ids, Summary: "Removes entries: with DELREF from all groups too, and with ACKED only those that all are done with."},
		{Name: "xcfgset", Since: 2, Arity: -2, Flags: fastWrite, Keys: command.OneKey, Access: command.WriteOnly, Run: xcfgset,
			Syntax:  "key [IDMP-DURATION seconds] [IDMP-MAXSIZE count]",
			Summary: "Sets for how long, and how many of each producer's, a stream remembers the messages of XADD IDMP."},
		{Name: "xidmprecord", Since: 2, Arity: 5, Flags: fastWrite | command.Grows, Keys: command.OneKey, Access: command.WriteOnly, Run: xidmprecord,
			Syntax: "key producer message id", Summary: "Records that an entry is a producer's message, as XADD IDMP would have."},
		{Name: "xsetid", Arity: -3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.WriteOnly, Run: xsetid,
			Syntax: "key id [ENTRIESADDED count] [MAXDELETEDID id]", Summary: "Sets what a stream remembers of its past entries."},
		{Name: "xlen", Arity: 2, Flags: command.Fast, Keys: command.OneKey, Access: command.MetadataOnly, Run: xlen,
			Syntax: "key", Summary: "Counts the entries."},
		{Name: "xrange", Arity: -4, Keys: command.OneKey, Run: xrange,
			Syntax: "key (- | id) (+ | id) [COUNT count]", Summary: "Lists the entries between two IDs."},
		{Name: "xrevrange", Arity: -4, Keys: command.OneKey, Run: xrevrange,
			Syntax: "key (+ | id) (- | id) [COUNT count]", Summary: "Lists the entries between two IDs, newest first."},

		{Name: "xread", Arity: -4, Flags: command.Blocking, Keys: keysFrom(1), Run: xread,
			Syntax:  "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
			Summary: "Lists the entries of streams that come after an ID in each, or waits for some."},
		{Name: "xreadgroup", Arity: -7, Flags: command.Write | command.Builds | command.Blocking, Keys: keysFrom(4), Access: command.ReadOnly, Run: xreadgroup,
			Syntax:  "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM milliseconds] [NOACK] STREAMS key [key ...] id [id ...]",
			Summary: "Delivers a group's next entries to a consumer, or waits for some, or repeats its pending ones. CLAIM takes idle ones first."},

		{Name: "xgroup", Arity: -2, Summary: "Manages the consumer groups of streams."},
		{Name: "xgroup|create", Arity: -5, Flags: command.Write | command.Grows, Keys: command.SubcommandKey, Access: command.Inserts, Run: xgroupCreate,
			Syntax: "key group (id | $) [MKSTREAM] [ENTRIESREAD count]", Summary: "Adds a group that reads on from an ID."},
		{Name: "xgroup|setid", Arity: -5, Flags: command.Write, Keys: command.SubcommandKey, Access: command.WriteOnly, Run: xgroupSetID,
			Syntax: "key group (id | $) [ENTRIESREAD count]", Summary: "Makes a group read on from another ID."},
		{Name: "xgroup|destroy", Arity: 4, Flags: command.Write, Keys: command.SubcommandKey, Access: command.Deletes, Run: xgroupDestroy,
			Syntax: "key group", Summary: "Removes a group with its consumers and pending entries."},
		{Name: "xgroup|createconsumer", Arity: 5, Flags: command.Write | command.Grows, Keys: command.SubcommandKey, Access: command.Inserts, Run: xgroupCreateConsumer,
			Syntax: "key group consumer", Summary: "Adds a consumer to a group."},
		{Name: "xgroup|delconsumer", Arity: 5, Flags: command.Write, Keys: command.SubcommandKey, Access: command.Deletes, Run: xgroupDelConsumer,
			Syntax: "key group consumer", Summary: "Removes a consumer, and counts the pending entries that go with it."},
		command.HelpRow("xgroup"),

		{Name: "xack", Arity: -4, Flags: fastWrite, Keys: command.OneKey, Access: command.WriteOnly, Run: xack,
			Syntax: "key group id [id ...]", Summary: "Acknowledges entries, and counts those that were pending."},
		{Name: "xackdel", Since: 2, Arity: -6, Flags: fastWrite, Keys: command.OneKey, Access: command.Always(command.UseUpdate | command.UseDelete), Run: xackdel,
			Syntax: "key group " + references + " " + ids, Summary: "Acknowledges entries, and removes them as XDELEX does."},
		{Name: "xnack", Since: 2, Arity: -7, Flags: fastWrite, Keys: command.OneKey, Access: command.WriteOnly, Run: xnack,
			Syntax:  "key group (SILENT | FAIL | FATAL) " + ids + " [RETRYCOUNT count] [FORCE]",
			Summary: "Takes pending entries from their consumers, so that any may claim them at once."},
		{Name: "xpending", Arity: -3, Keys: command.OneKey, Run: xpending, Tips: command.RandomReply,
			Syntax:  "key group [[IDLE milliseconds] (- | id) (+ | id) count [consumer]]",
			Summary: "Sums up, or lists, the entries that a group has not acknowledged."},

		{Name: "xclaim", Arity: -6, Flags: fastWrite, Keys: command.OneKey, Access: command.WriteOnly, Run: xclaim, Tips: command.RandomReply,
			Syntax: "key group consumer milliseconds id [id ...] [IDLE milliseconds] [TIME unix-milliseconds] " +
				"[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
			Summary: "Hands pending entries that have been idle for long enough to a consumer."},
		{Name: "xautoclaim", Arity: -6, Flags: fastWrite, Keys: command.OneKey, Access: command.Deletes, Run: xautoclaim, Tips: command.RandomReply,
			Syntax:  "key group consumer milliseconds id [COUNT count] [JUSTID]",
			Summary: "Walks the pending entries from an ID, and hands the idle ones to a consumer."},

		{Name: "xinfo", Arity: -2, Summary: "Describes streams, groups and consumers."},
		{Name: "xinfo|stream", Arity: -3, Keys: command.SubcommandKey, Run: xinfoStream,
			Syntax: "key [FULL [COUNT count]]", Summary: "Describes a stream, and with FULL its entries and groups."},
		{Name: "xinfo|groups", Arity: 3, Keys: command.SubcommandKey, Run: xinfoGroups,
			Syntax: "key", Summary: "Describes each group of a stream."},
		{Name: "xinfo|consumers", Arity: 4, Keys: command.SubcommandKey, Run: xinfoConsumers, Tips: command.RandomReply,
			Syntax: "key group", Summary: "Describes each consumer of a group."},
		command.HelpRow("xinfo"),
	})
}
