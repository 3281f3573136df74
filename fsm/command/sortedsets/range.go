package sortedsets

import (
	"iter"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// rangeQuery is the request of ZRANGE, or of one of its older forms, whose names
// settle by and reverse.
type rangeQuery struct {
	by                         rangeBy
	reverse, withScores, store bool
	offset, count              int64
}

// find parses the request from its key on, and returns the ranks that it names.
func (q *rangeQuery) find(c *command.Call, position int) (*datastructs.SortedSet, rankSpan) {
	q.parseOptions(c, c.Options(position+3))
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
	within := parseMemberRange(c, q.by, low, high)
	set := command.Read(c, keyspace.SortedSet, c.Args[position])
	return set, within(set, q.reverse).page(q.offset, q.count, q.reverse)
}

func (q *rangeQuery) parseOptions(c *command.Call, opts command.Options) {
	isGeneral := q.by == byDefault
	for q.count = -1; opts.More(); {
		switch option := opts.Keyword(); {
		case option == "WITHSCORES" && !q.store:
			q.withScores = true
		case option == "LIMIT" && len(opts.Rest) >= 2:
			q.offset, q.count = c.Integer(opts.Next()), c.Integer(opts.Next())
		case option == "REV" && isGeneral && !q.reverse:
			q.reverse = true
		case option == "BYSCORE" && q.by == byDefault:
			q.by = byScore
		case option == "BYLEX" && q.by == byDefault:
			q.by = byLex
		default:
			c.Fail(command.ErrSyntax)
		}
	}
}

func (q rangeQuery) reply(c *command.Call) {
	set, span := q.find(c, 1)
	replyRange(c, set, span, q.reverse, q.withScores)
}

func zrangestore(c *command.Call) {
	q := rangeQuery{store: true}
	set, span := q.find(c, 2)
	storeMembers(c, c.Args[1], set.Range(span.from, span.to, false), "zrangestore")
}

// storeMembers makes a key a new sorted set, and replies with its size.
func storeMembers(c *command.Call, key string, items iter.Seq[scored], event keyspace.Event) {
	builder := keyspace.SortedSet.New(&c.Keys).Builder()
	for item := range items {
		c.Spend(command.InsertSteps + len(item.Member)/command.BytesAStep)
		builder.Add(item)
		c.CheckStore(key, builder.Bytes())
	}
	set := builder.Finish()
	c.Keys.Put(key, keyspace.SortedSet.Value(set), event)
	c.Reply.Count(set.Len())
}

func (by rangeBy) count(c *command.Call) {
	within := parseMemberRange(c, by, c.Args[2], c.Args[3])
	c.Reply.Count(within(command.Read(c, keyspace.SortedSet, c.Args[1]), false).len())
}

func (by rangeBy) remove(c *command.Call) {
	within := parseMemberRange(c, by, c.Args[2], c.Args[3])
	set := command.Edit(c, keyspace.SortedSet, c.Args[1], keyspace.Event(c.Spec.Name))
	span := within(set, false)
	set.DeleteRanks(span.from, span.to)
	c.Reply.Count(span.len())
}
