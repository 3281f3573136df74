// Package strings has the commands of strings, and of the bitmaps and HyperLogLogs that are kept in strings.
package strings

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
)

// Rows returns the rows of the family.
func Rows() []command.Spec {
	const builds = command.Write | command.Grows | command.Builds
	const deadlines = "EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds"
	const comparison = "IFEQ comparand | IFNE comparand | IFDEQ digest | IFDNE digest"
	everyOtherKey := command.KeySpec{First: 1, Last: -1, Step: 2}
	return slices.Concat(command.Family("string", []command.Spec{
		{Name: "get", Arity: 2, Flags: command.Fast, Keys: command.OneKey, Run: get,
			Syntax: "key", Summary: "Reads a string."},
		{Name: "mget", Arity: -2, Flags: command.Fast, Keys: command.AllKeys, Run: mget, Tips: command.ToEachSlot,
			Syntax: "key [key ...]", Summary: "Reads several strings. Keys of other types read as missing."},
		{Name: "getdel", Arity: 2, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.Pops, Run: getdel,
			Syntax: "key", Summary: "Reads a string and removes it."},
		{Name: "getex", Arity: -2, Flags: command.Write | command.Fast, Keys: command.OneKey, Run: getex,
			Syntax: "key [" + deadlines + " | PERSIST]", Summary: "Reads a string and changes its deadline."},
		{Name: "set", Arity: -3, Flags: command.Write | command.Grows, Keys: command.OneKey, Access: setAccess, Run: set,
			Syntax:  "key value [NX | XX | " + comparison + "] [GET] [" + deadlines + " | KEEPTTL]",
			Summary: "Stores a string, whatever the key held, or only on a condition."},
		{Name: "delex", Since: 2, Arity: -2, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: delexAccess, Run: delex,
			Syntax: "key [" + comparison + "]", Summary: "Removes a key, if its string or the digest of that compares as is asked."},
		{Name: "delifeq", Since: 2, Arity: 3, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.Removes, Run: delifeq,
			Syntax: "key comparand", Summary: "Removes a key if it holds a given string, as in Valkey."},
		{Name: "digest", Since: 2, Arity: 2, Flags: command.Fast, Keys: command.OneKey, Run: digest,
			Syntax: "key", Summary: "Gives the XXH3 hash of a string, for IFDEQ and IFDNE."},
		{Name: "setnx", Arity: 3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.Creates, Run: msetnx,
			Syntax: "key value", Summary: "Stores a string unless the key is there already."},
		{Name: "setex", Arity: 4, Flags: command.Write | command.Grows, Keys: command.OneKey, Access: command.Overwrites, Run: setex(command.InSeconds),
			Syntax: "key seconds value", Summary: "Stores a string for some seconds."},
		{Name: "psetex", Arity: 4, Flags: command.Write | command.Grows, Keys: command.OneKey, Access: command.Overwrites, Run: setex(command.InMillis),
			Syntax: "key milliseconds value", Summary: "Stores a string for some milliseconds."},
		{Name: "getset", Arity: 3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Run: getset,
			Syntax: "key value", Summary: "Stores a string, and answers with the one before."},
		{Name: "mset", Arity: -3, Flags: command.Write | command.Grows, Keys: everyOtherKey, Access: command.Overwrites, Run: mset,
			Tips:   command.ToEachSlot | command.AllSucceed,
			Syntax: "key value [key value ...]", Summary: "Stores several strings at once."},
		{Name: "msetnx", Arity: -3, Flags: command.Write | command.Grows, Keys: everyOtherKey, Access: command.Creates, Run: msetnx,
			Syntax: "key value [key value ...]", Summary: "Stores several strings, or none if any of the keys is there already."},
		{Name: "msetex", Since: 2, Arity: -4, Flags: command.Write | command.Grows, Keys: command.KeySpec{CountAt: 1, ValuesEach: 1}, Access: command.Overwrites, Run: msetex,
			Tips:    command.ToEachSlot | command.AllSucceed,
			Syntax:  "numkeys key value [key value ...] [NX | XX] [" + deadlines + " | KEEPTTL]",
			Summary: "Stores several strings with one deadline, or none if the condition fails for any."},
		{Name: "incr", Arity: 2, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Run: incr,
			Syntax: "key", Summary: "Adds 1 to an integer, which starts at 0."},
		{Name: "decr", Arity: 2, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Run: decr,
			Syntax: "key", Summary: "Takes 1 from an integer, which starts at 0."},
		{Name: "incrby", Arity: 3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Run: incrby,
			Syntax: "key increment", Summary: "Adds to an integer, which starts at 0."},
		{Name: "decrby", Arity: 3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Run: decrby,
			Syntax: "key decrement", Summary: "Takes from an integer, which starts at 0."},
		{Name: "incrbyfloat", Arity: 3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Run: incrbyfloat,
			Syntax: "key float", Summary: "Adds to a number, which starts at 0."},
		{Name: "increx", Since: 2, Arity: -2, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Run: increx,
			Syntax:  "key [BYINT increment | BYFLOAT float] [LBOUND lower] [UBOUND upper] [SATURATE] [(" + deadlines + ") [ENX] | PERSIST]",
			Summary: "Adds to a number within bounds, and changes its deadline. Gives the sum, and how much was added."},
		{Name: "append", Arity: 3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.Inserts, Run: appendText,
			Syntax: "key value", Summary: "Adds to the end of a string, and gives its new length."},
		{Name: "setrange", Arity: 4, Flags: builds, Keys: command.OneKey, Access: command.WriteOnly, Run: setrange,
			Syntax: "key offset value", Summary: "Overwrites part of a string, padding it with zero bytes if it is too short."},
		{Name: "getrange", Arity: 4, Keys: command.OneKey, Run: getrange,
			Syntax: "key start stop", Summary: "Reads part of a string. Negative offsets count from the end."},
		{Name: "substr", Arity: 4, Keys: command.OneKey, Run: getrange,
			Syntax: "key start stop", Summary: "Does what GETRANGE does."},
		{Name: "strlen", Arity: 2, Flags: command.Fast, Keys: command.OneKey, Access: command.MetadataOnly, Run: strlen,
			Syntax: "key", Summary: "Measures a string in bytes."},

		{Name: "lcs", Arity: -3, Keys: command.TwoKeys, Run: lcs,
			Syntax:  "key key [LEN] [IDX] [MINMATCHLEN count] [WITHMATCHLEN]",
			Summary: "Finds the longest subsequence that two strings have in common."},
	}), command.Family("bitmap", []command.Spec{
		{Name: "setbit", Arity: 4, Flags: builds, Keys: command.OneKey, Run: setbit,
			Syntax: "key offset (0 | 1)", Summary: "Sets or clears one bit of a string, and answers with what it was."},
		{Name: "getbit", Arity: 3, Flags: command.Fast, Keys: command.OneKey, Run: getbit,
			Syntax: "key offset", Summary: "Reads one bit of a string. Past its end, all are 0."},
		{Name: "bitcount", Arity: -2, Keys: command.OneKey, Run: bitcount,
			Syntax: "key [start stop [BYTE | BIT]]", Summary: "Counts the bits that are set."},
		{Name: "bitpos", Arity: -3, Keys: command.OneKey, Run: bitpos,
			Syntax: "key (0 | 1) [start [stop [BYTE | BIT]]]", Summary: "Finds the first bit that is clear, or set."},
		{Name: "bitop", Arity: -4, Flags: builds, Keys: command.KeySpec{First: 2, Last: -1, Step: 1}, Access: command.StoreInFirst, Cost: bitopCost, Run: bitop,
			Syntax: "(AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE) destination key [key ...]", Summary: "Combines strings bit by bit, and stores the result."},
		{Name: "bitfield", Arity: -2, Flags: builds, Keys: command.OneKey, Access: bitfieldAccess, Run: bitfield,
			Syntax:  "key [(GET encoding offset | SET encoding offset increment | INCRBY encoding offset increment | OVERFLOW (WRAP | SAT | FAIL)) ...]",
			Summary: "Reads and changes integers of any width, such as u4 or i16, inside a string."},
		{Name: "bitfield_ro", Arity: -2, Flags: command.Fast, Keys: command.OneKey, Run: bitfield,
			Syntax: "key [GET encoding offset ...]", Summary: "Is BITFIELD as a read, with GET alone."},
	}), command.Family("hyperloglog", []command.Spec{
		{Name: "pfadd", Arity: -2, Flags: builds | command.Fast, Keys: command.OneKey, Access: command.Inserts, Cost: pfaddCost, Run: pfadd,
			Syntax: "key [element ...]", Summary: "Shows elements to a HyperLogLog, and tells whether that changed it."},
		{Name: "pfcount", Arity: -2, Keys: command.AllKeys, Cost: sketchesCost, Run: pfcount,
			Syntax: "key [key ...]", Summary: "Estimates how many distinct elements some HyperLogLogs have seen between them."},
		{Name: "pfmerge", Arity: -2, Flags: builds, Keys: command.AllKeys, Access: command.MergeIntoFirst, Cost: sketchesCost, Run: pfmerge,
			Syntax: "destination [source ...]", Summary: "Adds to a HyperLogLog all that others have seen."},
	}))
}
