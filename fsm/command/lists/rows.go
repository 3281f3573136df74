// Package lists has the commands of lists.
package lists

import "github.com/latchkey-kv/latchkey/fsm/command"

// Rows returns the rows of the family.
func Rows() []command.Spec {
	return command.Family("list", []command.Spec{
		{Name: "lpush", Arity: -3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.Inserts, Run: listHead.push,
			Syntax: "key element [element ...]", Summary: "Adds elements at the head, one after another."},
		{Name: "rpush", Arity: -3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.Inserts, Run: listTail.push,
			Syntax: "key element [element ...]", Summary: "Adds elements at the tail."},
		{Name: "lpushx", Arity: -3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.Inserts, Run: listHead.pushx,
			Syntax: "key element [element ...]", Summary: "Adds elements at the head of a list that exists."},
		{Name: "rpushx", Arity: -3, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.Inserts, Run: listTail.pushx,
			Syntax: "key element [element ...]", Summary: "Adds elements at the tail of a list that exists."},
		{Name: "lpop", Arity: -2, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.Pops, Run: listHead.pop,
			Syntax: "key [count]", Summary: "Takes elements from the head."},
		{Name: "rpop", Arity: -2, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.Pops, Run: listTail.pop,
			Syntax: "key [count]", Summary: "Takes elements from the tail."},
		{Name: "blpop", Arity: -3, Flags: command.Write | command.Blocking, Keys: command.KeysBeforeTimeout, Access: command.Pops, Run: listHead.bpop,
			Syntax: "key [key ...] timeout", Summary: "Takes the head of the first list that exists, or waits for one."},
		{Name: "brpop", Arity: -3, Flags: command.Write | command.Blocking, Keys: command.KeysBeforeTimeout, Access: command.Pops, Run: listTail.bpop,
			Syntax: "key [key ...] timeout", Summary: "Takes the tail of the first list that exists, or waits for one."},
		{Name: "lmpop", Arity: -4, Flags: command.Write, Keys: command.KeySpec{CountAt: 1}, Access: command.Pops, Run: lmpop,
			Syntax: "numkeys key [key ...] (LEFT | RIGHT) [COUNT count]", Summary: "Takes elements from the first list that exists."},
		{Name: "blmpop", Arity: -5, Flags: command.Write | command.Blocking, Keys: command.KeySpec{CountAt: 2}, Access: command.Pops, Run: blmpop,
			Syntax:  "timeout numkeys key [key ...] (LEFT | RIGHT) [COUNT count]",
			Summary: "Takes elements from the first list that exists, or waits for one."},
		{Name: "lmove", Arity: 5, Flags: command.Write | command.Grows, Keys: command.TwoKeys, Access: command.MoveFromFirst, Run: lmove,
			Syntax: "source destination (LEFT | RIGHT) (LEFT | RIGHT)", Summary: "Moves an element from an end of one list to an end of another."},
		{Name: "blmove", Arity: 6, Flags: command.Write | command.Grows | command.Blocking, Keys: command.TwoKeys, Access: command.MoveFromFirst, Run: blmove,
			Syntax: "source destination (LEFT | RIGHT) (LEFT | RIGHT) timeout", Summary: "Moves an element between lists, or waits for one."},
		{Name: "rpoplpush", Arity: 3, Flags: command.Write | command.Grows, Keys: command.TwoKeys, Access: command.MoveFromFirst, Run: rpoplpush,
			Syntax: "source destination", Summary: "Moves the tail of one list to the head of another."},
		{Name: "brpoplpush", Arity: 4, Flags: command.Write | command.Grows | command.Blocking, Keys: command.TwoKeys, Access: command.MoveFromFirst, Run: brpoplpush,
			Syntax: "source destination timeout", Summary: "Moves the tail of one list to the head of another, or waits for one."},

		{Name: "llen", Arity: 2, Flags: command.Fast, Keys: command.OneKey, Access: command.MetadataOnly, Run: llen,
			Syntax: "key", Summary: "Counts the elements."},
		{Name: "lindex", Arity: 3, Keys: command.OneKey, Run: lindex,
			Syntax: "key index", Summary: "Reads one element. A negative index counts from the tail."},
		{Name: "lrange", Arity: 4, Keys: command.OneKey, Run: lrange,
			Syntax: "key start stop", Summary: "Reads the elements from one index through another."},
		{Name: "lpos", Arity: -3, Keys: command.OneKey, Run: lpos,
			Syntax: "key element [RANK index] [COUNT count] [MAXLEN count]", Summary: "Finds where an element occurs."},
		{Name: "lset", Arity: 4, Flags: command.Write | command.Grows, Keys: command.OneKey, Access: command.WriteOnly, Run: lset,
			Syntax: "key index element", Summary: "Replaces the element at an index."},
		{Name: "linsert", Arity: 5, Flags: command.Write | command.Grows, Keys: command.OneKey, Access: command.Inserts, Run: linsert,
			Syntax: "key (BEFORE | AFTER) pivot element", Summary: "Adds an element next to the first occurrence of another."},
		{Name: "lrem", Arity: 4, Flags: command.Write, Keys: command.OneKey, Access: command.Deletes, Run: lrem,
			Syntax: "key count element", Summary: "Removes occurrences of an element: from the tail if count is negative, and all if it is 0."},
		{Name: "ltrim", Arity: 4, Flags: command.Write, Keys: command.OneKey, Access: command.Deletes, Run: ltrim,
			Syntax: "key start stop", Summary: "Keeps only the elements from one index through another."},
	})
}
