package command

import (
	"cmp"
	"iter"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

func init() {
	register("set", []Spec{
		{Name: "sunion", Arity: -2, Keys: allKeys, Run: setOperation(membersOfAny).reply,
			Syntax: "key [key ...]", Summary: "Lists what is in any of the sets."},
		{Name: "sinter", Arity: -2, Keys: allKeys, Run: setOperation(membersOfAll).reply,
			Syntax: "key [key ...]", Summary: "Lists what is in all of the sets."},
		{Name: "sdiff", Arity: -2, Keys: allKeys, Run: setOperation(membersOfFirstOnly).reply,
			Syntax: "key [key ...]", Summary: "Lists what is in the first set and no other."},
		{Name: "sunionstore", Arity: -3, Flags: Write | Grows | Builds, Keys: allKeys, Access: StoreInFirst, Run: setOperation(membersOfAny).store,
			Syntax: "destination key [key ...]", Summary: "Stores what is in any of the sets."},
		{Name: "sinterstore", Arity: -3, Flags: Write | Grows | Builds, Keys: allKeys, Access: StoreInFirst, Run: setOperation(membersOfAll).store,
			Syntax: "destination key [key ...]", Summary: "Stores what is in all of the sets."},
		{Name: "sdiffstore", Arity: -3, Flags: Write | Grows | Builds, Keys: allKeys, Access: StoreInFirst, Run: setOperation(membersOfFirstOnly).store,
			Syntax: "destination key [key ...]", Summary: "Stores what is in the first set and no other."},
		{Name: "sintercard", Arity: -3, Keys: KeySpec{CountAt: 1}, Run: sintercard,
			Syntax: "numkeys key [key ...] [LIMIT count]", Summary: "Counts what is in all of the sets, up to a limit."},
	})
}

// setOperation checks the keys, and yields the members of the result, perhaps
// more than once. Its work is linear in the total size of the distinct sets.
type setOperation func(c *Call, keys []string) iter.Seq[string]

func (op setOperation) reply(c *Call) {
	result := keyspace.Set.New(&c.Keys)
	for member := range op(c, c.Args[1:]) {
		result.Add(member)
		c.checkScratch(result.Bytes())
	}
	c.replyMembers(result)
}

func (op setOperation) store(c *Call) {
	result := keyspace.Set.New(&c.Keys)
	for member := range op(c, c.Args[2:]) {
		result.Add(member)
		c.checkStore(c.Args[1], result.Bytes())
	}
	c.Keys.Put(c.Args[1], keyspace.Set.Value(result), keyspace.Event(c.Spec.Name))
	c.Reply.Count(result.Len())
}

func sintercard(c *Call) {
	numKeys := c.atLeast(1, c.Args[1], errNumKeys)
	if numKeys > int64(len(c.Args)-2) {
		c.Fail("ERR Number of keys can't be greater than number of args")
	}
	var count, limit int64
	for opts := c.options(2 + int(numKeys)); opts.more(); {
		if !opts.take("LIMIT") {
			c.Fail(ErrSyntax)
		}
		limit = c.atLeast(0, opts.next(), "ERR LIMIT can't be negative")
	}
	for range membersOfAll(c, c.Args[2:2+numKeys]) {
		if count++; count == limit {
			break
		}
	}
	c.Reply.Int(count)
}

// distinctSets reads each key once, however often it is named.
func distinctSets(c *Call, keys []string) (sets []*datastructs.Set) {
	seen := map[string]bool{}
	for _, key := range keys {
		if !seen[key] {
			seen[key] = true
			sets = append(sets, read(c, keyspace.Set, key))
		}
	}
	return sets
}

func membersOfAny(c *Call, keys []string) iter.Seq[string] {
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
func membersOfAll(c *Call, keys []string) iter.Seq[string] {
	sets := distinctSets(c, keys)
	slices.SortStableFunc(sets, func(a, b *datastructs.Set) int { return cmp.Compare(a.Len(), b.Len()) })
	return membersWhere(sets[0], func(member string) bool {
		return !slices.ContainsFunc(sets[1:], func(other *datastructs.Set) bool { return !other.Has(member) })
	})
}

// membersOfFirstOnly walks the sets that are smaller than the first and probes
// the rest, so that none of them costs more than its own size.
func membersOfFirstOnly(c *Call, keys []string) iter.Seq[string] {
	first, excluded := read(c, keyspace.Set, keys[0]), map[string]bool{}
	var larger []*datastructs.Set
	for _, other := range distinctSets(c, keys[1:]) {
		if other.Bytes() >= first.Bytes() {
			larger = append(larger, other)
			continue
		}
		for member := range other.All() {
			excluded[member] = true
			c.checkElements(len(excluded), mappedBytes)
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
