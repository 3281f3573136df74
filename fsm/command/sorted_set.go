package command

import (
	"math"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/resp"
)

const sortedSetGroup = "sorted-set"

type scored = datastructs.Scored

func init() {
	register(sortedSetGroup, []Spec{
		{Name: "zadd", Arity: -4, Flags: Write | Grows | Fast, Keys: oneKey, Access: WriteOnly, Run: zadd,
			Syntax:  "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
			Summary: "Gives members their scores, and counts the new ones."},
		{Name: "zincrby", Arity: 4, Flags: Write | Grows | Fast, Keys: oneKey, Run: zincrby,
			Syntax: "key float member", Summary: "Adds to a member's score, which starts at 0."},
		{Name: "zrem", Arity: -3, Flags: Write | Fast, Keys: oneKey, Access: WriteOnly, Run: zrem,
			Syntax: "key member [member ...]", Summary: "Removes members, and counts those that were there."},
		{Name: "zcard", Arity: 2, Flags: Fast, Keys: oneKey, Access: MetadataOnly, Run: zcard,
			Syntax: "key", Summary: "Counts the members."},
		{Name: "zscore", Arity: 3, Flags: Fast, Keys: oneKey, Run: zscore,
			Syntax: "key member", Summary: "Reads one member's score."},
		{Name: "zmscore", Arity: -3, Flags: Fast, Keys: oneKey, Run: zmscore,
			Syntax: "key member [member ...]", Summary: "Reads the scores of several members."},
		{Name: "zrank", Arity: -3, Flags: Fast, Keys: oneKey, Run: func(c *Call) { zrank(c, false) },
			Syntax: "key member [WITHSCORE]", Summary: "Counts the members that come before one."},
		{Name: "zrevrank", Arity: -3, Flags: Fast, Keys: oneKey, Run: func(c *Call) { zrank(c, true) },
			Syntax: "key member [WITHSCORE]", Summary: "Counts the members that come after one."},
		{Name: "zrandmember", Arity: -2, Keys: oneKey, Run: zrandmember,
			Syntax: "key [count [WITHSCORES]]", Summary: "Draws members at random. A negative count allows repeats."},
		{Name: "zscan", Arity: -3, Keys: oneKey, Run: zscan,
			Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Walks the members, a page at a time."},
	})
}

// scoreRules are the options of ZADD.
type scoreRules struct {
	onlyNew, onlyExisting, onlyGreater, onlyLess bool
	countChanged, increment                      bool
}

// take takes the options that come next.
func (r *scoreRules) take(opts *options) {
	for {
		switch {
		case opts.take("NX"):
			r.onlyNew = true
		case opts.take("XX"):
			r.onlyExisting = true
		case opts.take("GT"):
			r.onlyGreater = true
		case opts.take("LT"):
			r.onlyLess = true
		case opts.take("CH"):
			r.countChanged = true
		case opts.take("INCR"):
			r.increment = true
		default:
			return
		}
	}
}

// resolve returns the score that a member is to get, if the rules let it have one.
func (r scoreRules) resolve(c *Call, set *datastructs.SortedSet, item scored) (score float64, allowed bool) {
	if r == (scoreRules{countChanged: r.countChanged}) {
		return item.Score, true
	}
	old, found := set.Score(item.Member)
	if score = item.Score; !found || r.onlyNew {
		return score, !found && !r.onlyExisting
	}
	if r.increment {
		if score += old; math.IsNaN(score) {
			c.Fail("ERR resulting score is not a number (NaN)")
		}
	}
	return score, (!r.onlyGreater || score > old) && (!r.onlyLess || score < old)
}

func zadd(c *Call) { addScores(c, scoreRules{}) }

func zincrby(c *Call) { addScores(c, scoreRules{increment: true}) }

func addScores(c *Call, rules scoreRules) {
	opts := c.options(2)
	rules.take(&opts)
	switch {
	case !opts.more() || len(opts.rest)%2 != 0:
		c.Fail(ErrSyntax)
	case rules.onlyNew && rules.onlyExisting:
		c.Fail("ERR XX and NX options at the same time are not compatible")
	case rules.onlyGreater && rules.onlyLess, rules.onlyNew && (rules.onlyGreater || rules.onlyLess):
		c.Fail("ERR GT, LT, and/or NX options at the same time are not compatible")
	case rules.increment && len(opts.rest) > 2:
		c.Fail("ERR INCR option supports a single increment-element pair")
	}
	items := make([]scored, len(opts.rest)/2)
	for i := range items {
		items[i] = scored{Score: c.float(opts.next()), Member: opts.next()}
	}
	if !rules.increment {
		c.Reply.Count(setScores(c, rules, items))
		return
	}
	set := edit(c, keyspace.SortedSet, c.Args[1], "zincr")
	score, allowed := rules.resolve(c, set, items[0])
	if allowed {
		set.Set(items[0].Member, score)
	}
	c.replyScore(score, allowed)
}

func setScores(c *Call, rules scoreRules, items []scored) (count int) {
	set := edit(c, keyspace.SortedSet, c.Args[1], "zadd")
	for _, item := range items {
		if score, allowed := rules.resolve(c, set, item); allowed {
			if added, changed := set.Set(item.Member, score); added || (changed && rules.countChanged) {
				count++
			}
		}
	}
	return count
}

func zrem(c *Call) {
	set := edit(c, keyspace.SortedSet, c.Args[1], "zrem")
	before := set.Len()
	for _, member := range c.Args[2:] {
		set.Delete(member)
	}
	c.Reply.Count(before - set.Len())
}

func zcard(c *Call) { c.Reply.Count(read(c, keyspace.SortedSet, c.Args[1]).Len()) }

func zscore(c *Call) { c.replyScore(read(c, keyspace.SortedSet, c.Args[1]).Score(c.Args[2])) }

func zmscore(c *Call) {
	set, members := read(c, keyspace.SortedSet, c.Args[1]), c.Args[2:]
	c.Reply.Array(len(members))
	for _, member := range members {
		c.replyScore(set.Score(member))
	}
}

func zrank(c *Call, reverse bool) {
	if len(c.Args) > 4 {
		c.Fail(WrongArity(c.Spec.Name))
	}
	member, opts := c.Args[2], c.options(3)
	withScore := opts.take("WITHSCORE")
	opts.end()
	set := read(c, keyspace.SortedSet, c.Args[1])
	score, found := set.Score(member)
	rank := set.Rank(scored{Member: member, Score: score})
	if reverse {
		rank = set.Len() - 1 - rank
	}
	switch {
	case found && withScore:
		c.Reply.Array(2)
		c.Reply.Count(rank)
		c.Reply.Double(score)
	case found:
		c.Reply.Count(rank)
	case withScore:
		c.Reply.NullArray()
	default:
		c.Reply.Null()
	}
}

func zrandmember(c *Call) {
	if len(c.Args) == 2 {
		if set := read(c, keyspace.SortedSet, c.Args[1]); set.Len() > 0 {
			c.Reply.Bulk(set.At(c.Random(set.Len())).Member)
		} else {
			c.Reply.Null()
		}
		return
	}
	count, opts := c.sampleCount(c.Args[2]), c.options(3)
	withScores := opts.take("WITHSCORES")
	opts.end()
	if withScores && max(count, -count) > math.MaxInt64/2 {
		c.Fail("ERR value is out of range")
	}
	set := read(c, keyspace.SortedSet, c.Args[1])
	n, ranks := c.sample(set.Len(), count)
	c.beginMembers(n, withScores)
	for rank := range ranks {
		c.replyMember(set.At(rank), withScores)
	}
}

func zscan(c *Call) {
	c.cursor(c.Args[2])
	set, s, next := read(c, keyspace.SortedSet, c.Args[1]), &scan{}, uint64(0)
	if set.Len() > 0 { // the options of a scan of nothing go unchecked
		s = c.scan(2)
		next = set.Scan(s.cursor, s.count, func(item scored) {
			c.spend(floatSteps)
			s.offer(item.Member, resp.FormatDouble(item.Score))
		})
	}
	s.reply(c, next)
}

func (c *Call) replyScore(score float64, found bool) {
	if found {
		c.Reply.Double(score)
	} else {
		c.Reply.Null()
	}
}

// beginMembers begins a reply of n calls to replyMember.
func (c *Call) beginMembers(n int, withScores bool) {
	if withScores {
		c.Reply.Pairs(n)
	} else {
		c.Reply.Array(n)
	}
}

func (c *Call) replyMember(item scored, withScore bool) {
	if !withScore {
		c.Reply.Bulk(item.Member)
		return
	}
	c.Reply.Pair()
	c.Reply.Bulk(item.Member)
	c.Reply.Double(item.Score)
}
