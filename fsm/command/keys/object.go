package keys

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// describing returns a handler that answers a missing key with a null.
func describing(describe func(*command.Call, keyspace.Value)) func(*command.Call) {
	return func(c *command.Call) {
		if value := c.Find(c.Args[2]); value.Exists() {
			describe(c, value)
		} else {
			c.Reply.Null()
		}
	}
}

func unsupported(advice string) func(*command.Call) {
	return func(c *command.Call) { c.Failf("ERR %s is not supported: %s", c.Spec.Title(), advice) }
}

func memoryUsage(c *command.Call) {
	for opts := c.Options(3); opts.More(); {
		if opts.Keyword() != "SAMPLES" || c.Integer(opts.Next()) < 0 {
			c.Fail(command.ErrSyntax)
		}
	}
	describing(func(c *command.Call, value keyspace.Value) { c.Reply.Int(value.Bytes(c.Args[2])) })(c)
}

func memoryStats(c *command.Call) {
	count, bytes := int64(c.State.Keys.Len(c.At)), c.State.Keys.Bytes()
	c.Reply.Map(3)
	c.Reply.Field("keys.count").Int(count)
	c.Reply.Field("keys.bytes-per-key").Int(bytes / max(count, 1))
	c.Reply.Field("dataset.bytes").Int(bytes)
}

// encodingName names the encoding that Redis would give to a new value with these
// contents. Redis also remembers that a value was once larger, and this does not.
func encodingName(c *command.Call, value keyspace.Value) string {
	const embeddedBytes = 44
	s := &c.State.Settings
	switch object := value.Object.(type) {
	case nil:
		if _, isInteger := resp.ParseInt(value.Text()); isInteger {
			return "int"
		} else if len(value.Text()) <= embeddedBytes {
			return "embstr"
		}
		return "raw"
	case *datastructs.Buffer:
		return "raw"
	case *datastructs.Hash:
		return hashEncoding(c.Keys.Live(object), s)
	case *datastructs.Set:
		return setEncoding(object, s)
	case *datastructs.SortedSet:
		return sortedSetEncoding(object, s)
	case *datastructs.Deque:
		return listEncoding(object, s)
	}
	return value.Kind.Name
}

func hashEncoding(hash datastructs.LiveHash, s *state.Settings) string {
	if int64(hash.Len()) > s.Number("hash-max-listpack-entries") {
		return "hashtable"
	}
	longest := s.Number("hash-max-listpack-value")
	for field, value := range hash.All() {
		if int64(max(len(field), len(value))) > longest {
			return "hashtable"
		}
	}
	if hash.TimedLen() > 0 {
		return "listpackex"
	}
	return "listpack"
}

func setEncoding(set *datastructs.Set, s *state.Settings) string {
	size, longest := int64(set.Len()), s.Number("set-max-listpack-value")
	integers, short := size <= s.Number("set-max-intset-entries"), size <= s.Number("set-max-listpack-entries")
	for member := range set.All() {
		_, isInteger := resp.ParseInt(member)
		integers, short = integers && isInteger, short && int64(len(member)) <= longest
		if !integers && !short {
			return "hashtable"
		}
	}
	if integers {
		return "intset"
	}
	return "listpack"
}

func sortedSetEncoding(set *datastructs.SortedSet, s *state.Settings) string {
	if int64(set.Len()) > s.Number("zset-max-listpack-entries") {
		return "skiplist"
	}
	longest := s.Number("zset-max-listpack-value")
	for item := range set.All() {
		if int64(len(item.Member)) > longest {
			return "skiplist"
		}
	}
	return "listpack"
}

// listEncoding reads its setting as a count, or from -1 to -5 as 4 to 64 KiB.
// Near that size it can be wrong, as it only estimates what each element takes.
func listEncoding(list *datastructs.Deque, s *state.Settings) string {
	const headerBytes, elementBytes = 7, 2
	fill, room := s.Number("list-max-listpack-size"), 8*limits.KiB
	if fill < 0 {
		room = 2 * limits.KiB << min(-fill, 5)
	} else if int64(list.Len()) > max(fill, 1) {
		return "quicklist"
	}
	for _, element := range list.Forward(0) {
		room -= len(element) + elementBytes
		if room < headerBytes {
			return "quicklist"
		}
	}
	return "listpack"
}
