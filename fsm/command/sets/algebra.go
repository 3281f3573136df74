package sets

import (
	"cmp"
	"iter"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// setOperation checks the keys, and yields the members of the result, perhaps
// more than once. Its work is linear in the total size of the distinct sets.
type setOperation func(c *command.Call, keys []string) iter.Seq[string]

func (op setOperation) reply(c *command.Call) {
	result := keyspace.Set.New(&c.Keys).Builder()
	for member := range op(c, c.Args[1:]) {
		result.Add(member)
		c.CheckScratch(result.Bytes())
	}
	replyMembers(c, result.Finish())
}

func (op setOperation) store(c *command.Call) {
	builder := keyspace.Set.New(&c.Keys).Builder()
	for member := range op(c, c.Args[2:]) {
		builder.Add(member)
		c.CheckStore(c.Args[1], builder.Bytes())
	}
	result := builder.Finish()
	c.Keys.Put(c.Args[1], keyspace.Set.Value(result), keyspace.Event(c.Spec.Name))
	c.Reply.Count(result.Len())
}

func sintercard(c *command.Call) {
	numKeys := c.AtLeast(1, c.Args[1], command.ErrNumKeys)
	if numKeys > int64(len(c.Args)-2) {
		c.Fail("ERR Number of keys can't be greater than number of args")
	}
	var count, limit int64
	for opts := c.Options(2 + int(numKeys)); opts.More(); {
		if !opts.Take("LIMIT") {
			c.Fail(command.ErrSyntax)
		}
		limit = c.AtLeast(0, opts.Next(), "ERR LIMIT can't be negative")
	}
	for range membersOfAll(c, c.Args[2:2+numKeys]) {
		count++
		if count == limit {
			break
		}
	}
	c.Reply.Int(count)
}

// distinctSets reads each key once, however often it is named.
func distinctSets(c *command.Call, keys []string) (sets []*datastructs.Set) {
	seen := map[string]bool{}
	for _, key := range keys {
		if !seen[key] {
			seen[key] = true
			sets = append(sets, command.Read(c, keyspace.Set, key))
		}
	}
	return sets
}

func membersOfAny(c *command.Call, keys []string) iter.Seq[string] {
	sets := distinctSets(c, keys)
	return func(yield func(string) bool) {
		for _, set := range sets {
			for member := range set.All() {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// membersOfAll yields each member once.
func membersOfAll(c *command.Call, keys []string) iter.Seq[string] {
	sets := distinctSets(c, keys)
	slices.SortStableFunc(sets, func(a, b *datastructs.Set) int { return cmp.Compare(a.Len(), b.Len()) })
	return membersWhere(sets[0], func(member string) bool {
		return !slices.ContainsFunc(sets[1:], func(other *datastructs.Set) bool { return !other.Has(member) })
	})
}

// membersOfFirstOnly walks the sets that are smaller than the first and probes
// the rest, so that none of them costs more than its own size.
func membersOfFirstOnly(c *command.Call, keys []string) iter.Seq[string] {
	first, excluded := command.Read(c, keyspace.Set, keys[0]), map[string]bool{}
	var larger []*datastructs.Set
	for _, other := range distinctSets(c, keys[1:]) {
		if other.Bytes() >= first.Bytes() {
			larger = append(larger, other)
			continue
		}
		for member := range other.All() {
			excluded[member] = true
			c.CheckElements(len(excluded), command.MappedBytes)
		}
	}
	return membersWhere(first, func(member string) bool {
		return !excluded[member] && !slices.ContainsFunc(larger, func(other *datastructs.Set) bool { return other.Has(member) })
	})
}

func membersWhere(set *datastructs.Set, keep func(member string) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for member := range set.All() {
			if keep(member) && !yield(member) {
				return
			}
		}
	}
}
