package command

import (
	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// encodingName names the encoding that Redis would give to a new value with these
// contents. Redis also remembers that a value was once larger, and this does not.
func encodingName(value keyspace.Value, s *Settings) string {
	const embeddedBytes = 44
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
		return hashEncoding(object, s)
	case *datastructs.Set:
		return setEncoding(object, s)
	case *datastructs.SortedSet:
		return sortedSetEncoding(object, s)
	case *datastructs.Deque:
		return listEncoding(object, s)
	}
	return value.Kind.Name
}

func hashEncoding(hash *datastructs.Hash, s *Settings) string {
	if int64(hash.Len()) > s.number("hash-max-listpack-entries") {
		return "hashtable"
	}
	longest := s.number("hash-max-listpack-value")
	for field, value := range hash.All() {
		if int64(max(len(field), len(value))) > longest {
			return "hashtable"
		}
	}
	return "listpack"
}

func setEncoding(set *datastructs.Set, s *Settings) string {
	size, longest := int64(set.Len()), s.number("set-max-listpack-value")
	integers, short := size <= s.number("set-max-intset-entries"), size <= s.number("set-max-listpack-entries")
	for member := range set.All() {
		_, isInteger := resp.ParseInt(member)
		if integers, short = integers && isInteger, short && int64(len(member)) <= longest; !integers && !short {
			return "hashtable"
		}
	}
	if integers {
		return "intset"
	}
	return "listpack"
}

func sortedSetEncoding(set *datastructs.SortedSet, s *Settings) string {
	if int64(set.Len()) > s.number("zset-max-listpack-entries") {
		return "skiplist"
	}
	longest := s.number("zset-max-listpack-value")
	for item := range set.All() {
		if int64(len(item.Member)) > longest {
			return "skiplist"
		}
	}
	return "listpack"
}

// listEncoding reads its setting as a count, or from -1 to -5 as 4 to 64 KiB.
// Near that size it can be wrong, as it only estimates what each element takes.
func listEncoding(list *datastructs.Deque, s *Settings) string {
	const headerBytes, elementBytes = 7, 2
	fill, room := s.number("list-max-listpack-size"), 8*limits.KiB
	if fill < 0 {
		room = 2 * limits.KiB << min(-fill, 5)
	} else if int64(list.Len()) > max(fill, 1) {
		return "quicklist"
	}
	for _, element := range list.Forward(0) {
		if room -= len(element) + elementBytes; room < headerBytes {
			return "quicklist"
		}
	}
	return "listpack"
}
