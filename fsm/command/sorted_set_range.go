package command

import (
	"iter"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

func init() {
	register(sortedSetGroup, []Spec{
		{Name: "zrange", Arity: -4, Keys: oneKey, Run: rangeQuery{by: byDefault}.reply,
			Syntax:  "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
			Summary: "Lists the members between two ranks, scores or strings."},
		{Name: "zrangestore", Arity: -5, Flags: Write | Grows | Builds, Keys: KeySpec{First: 1, Last: 2, Step: 1}, Access: StoreInFirst, Run: zrangestore,
			Syntax:  "destination source min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]",
			Summary: "Stores the members between two ranks, scores or strings under a key."},
		{Name: "zrevrange", Arity: -4, Keys: oneKey, Run: rangeQuery{by: byRank, reverse: true}.reply,
			Syntax: "key start stop [WITHSCORES]", Summary: "Lists the members between two ranks, counting from the highest."},
		{Name: "zrangebyscore", Arity: -4, Keys: oneKey, Run: rangeQuery{by: byScore}.reply,
			Syntax: "key min max [WITHSCORES] [LIMIT offset count]", Summary: "Lists the members between two scores."},
		{Name: "zrevrangebyscore", Arity: -4, Keys: oneKey, Run: rangeQuery{by: byScore, reverse: true}.reply,
			Syntax: "key max min [WITHSCORES] [LIMIT offset count]", Summary: "Lists the members between two scores, highest first."},
		{Name: "zrangebylex", Arity: -4, Keys: oneKey, Run: rangeQuery{by: byLex}.reply,
			Syntax: "key min max [LIMIT offset count]", Summary: "Lists the members between two strings, where all scores are equal."},
		{Name: "zrevrangebylex", Arity: -4, Keys: oneKey, Run: rangeQuery{by: byLex, reverse: true}.reply,
			Syntax: "key max min [LIMIT offset count]", Summary: "Lists the members between two strings, last first, where all scores are equal."},
		{Name: "zcount", Arity: 4, Flags: Fast, Keys: oneKey, Run: byScore.count,
			Syntax: "key min max", Summary: "Counts the members between two scores."},
		{Name: "zlexcount", Arity: 4, Flags: Fast, Keys: oneKey, Run: byLex.count,
			Syntax: "key min max", Summary: "Counts the members between two strings, where all scores are equal."},
		{Name: "zremrangebyrank", Arity: 4, Flags: Write, Keys: oneKey, Access: WriteOnly, Run: byRank.remove,
			Syntax: "key start stop", Summary: "Removes the members between two ranks."},
		{Name: "zremrangebyscore", Arity: 4, Flags: Write, Keys: oneKey, Access: WriteOnly, Run: byScore.remove,
			Syntax: "key min max", Summary: "Removes the members between two scores."},
		{Name: "zremrangebylex", Arity: 4, Flags: Write, Keys: oneKey, Access: WriteOnly, Run: byLex.remove,
			Syntax: "key min max", Summary: "Removes the members between two strings, where all scores are equal."},
	})
}

// rangeQuery is the request of ZRANGE, or of one of its older forms, whose names
// settle by and reverse.
type rangeQuery struct {
	by                         rangeBy
	reverse, withScores, store bool
	offset, count              int64
}

// find parses the request from its key on, and returns the ranks that it names.
func (q *rangeQuery) find(c *Call, position int) (*datastructs.SortedSet, rankSpan) {
	q.parseOptions(c, c.options(position+3))
	isRanks := q.by == byDefault || q.by == byRank
	switch {
	case isRanks && q.count != -1:
		c.Fail("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.by == byLex && q.withScores:
		c.Fail("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	}
	low, high := c.Args[position+1], c.Args[position+2]
	if isRanks {
		q.offset = 0
	} else if q.reverse {
		low, high = high, low
	}
	within := c.memberRange(q.by, low, high)
	set := read(c, keyspace.SortedSet, c.Args[position])
	return set, within(set, q.reverse).page(q.offset, q.count, q.reverse)
}

func (q *rangeQuery) parseOptions(c *Call, opts options) {
	isGeneral := q.by == byDefault
	for q.count = -1; opts.more(); {
		switch option := opts.keyword(); {
		case option == "WITHSCORES" && !q.store:
			q.withScores = true
		case option == "LIMIT" && len(opts.rest) >= 2:
			q.offset, q.count = c.integer(opts.next()), c.integer(opts.next())
		case option == "REV" && isGeneral && !q.reverse:
			q.reverse = true
		case option == "BYSCORE" && q.by == byDefault:
			q.by = byScore
		case option == "BYLEX" && q.by == byDefault:
			q.by = byLex
		default:
			c.Fail(ErrSyntax)
		}
	}
}

func (q rangeQuery) reply(c *Call) {
	set, span := q.find(c, 1)
	c.beginMembers(span.len(), q.withScores)
	for item := range set.Range(span.from, span.to, q.reverse) {
		c.replyMember(item, q.withScores)
	}
}

func zrangestore(c *Call) {
	q := rangeQuery{store: true}
	set, span := q.find(c, 2)
	c.storeMembers(c.Args[1], set.Range(span.from, span.to, false), "zrangestore")
}

// storeMembers makes a key a new sorted set, and replies with its size.
func (c *Call) storeMembers(key string, items iter.Seq[scored], event keyspace.Event) {
	set, filler := keyspace.SortedSet.New(&c.Keys), scoreFiller{}
	for item := range items {
		c.spend(insertSteps + len(item.Member)/bytesAStep)
		filler.add(set, item)
		c.checkStore(key, set.Bytes())
	}
	c.Keys.Put(key, keyspace.SortedSet.Value(set), event)
	c.Reply.Count(set.Len())
}

func (by rangeBy) count(c *Call) {
	within := c.memberRange(by, c.Args[2], c.Args[3])
	c.Reply.Count(within(read(c, keyspace.SortedSet, c.Args[1]), false).len())
}

func (by rangeBy) remove(c *Call) {
	within := c.memberRange(by, c.Args[2], c.Args[3])
	set := edit(c, keyspace.SortedSet, c.Args[1], keyspace.Event(c.Spec.Name))
	span := within(set, false)
	set.DeleteRanks(span.from, span.to)
	c.Reply.Count(span.len())
}
