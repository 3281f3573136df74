package sortedsets

import (
	"math"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/resp"
)

type scored = datastructs.Scored

// scoreRules are the options of ZADD.
type scoreRules struct {
	onlyNew, onlyExisting, onlyGreater, onlyLess bool
	countChanged, increment                      bool
}

// take takes the options that come next.
func (r *scoreRules) take(opts *command.Options) {
	for {
		switch {
		case opts.Take("NX"):
			r.onlyNew = true
		case opts.Take("XX"):
			r.onlyExisting = true
		case opts.Take("GT"):
			r.onlyGreater = true
		case opts.Take("LT"):
			r.onlyLess = true
		case opts.Take("CH"):
			r.countChanged = true
		case opts.Take("INCR"):
			r.increment = true
		default:
			return
		}
	}
}

// resolve returns the score that a member is to get, if the rules let it have one.
func (r scoreRules) resolve(c *command.Call, set *datastructs.SortedSet, item scored) (score float64, allowed bool) {
	if r == (scoreRules{countChanged: r.countChanged}) {
		return item.Score, true
	}
	old, found := set.Score(item.Member)
	score = item.Score
	if !found || r.onlyNew {
		return score, !found && !r.onlyExisting
	}
	if r.increment {
		score += old
		if math.IsNaN(score) {
			c.Fail("ERR resulting score is not a number (NaN)")
		}
	}
	return score, (!r.onlyGreater || score > old) && (!r.onlyLess || score < old)
}

func zadd(c *command.Call) { addScores(c, scoreRules{}) }

func zincrby(c *command.Call) { addScores(c, scoreRules{increment: true}) }

func addScores(c *command.Call, rules scoreRules) {
	opts := c.Options(2)
	rules.take(&opts)
	switch {
	case !opts.More() || len(opts.Rest)%2 != 0:
		c.Fail(command.ErrSyntax)
	case rules.onlyNew && rules.onlyExisting:
		c.Fail("ERR XX and NX options at the same time are not compatible")
	case rules.onlyGreater && rules.onlyLess, rules.onlyNew && (rules.onlyGreater || rules.onlyLess):
		c.Fail("ERR GT, LT, and/or NX options at the same time are not compatible")
	case rules.increment && len(opts.Rest) > 2:
		c.Fail("ERR INCR option supports a single increment-element pair")
	}
	items := make([]scored, len(opts.Rest)/2)
	for i := range items {
		items[i] = scored{Score: c.Float(opts.Next()), Member: opts.Next()}
	}
	if !rules.increment {
		c.Reply.Count(setScores(c, rules, items))
		return
	}
	set := command.Edit(c, keyspace.SortedSet, c.Args[1], "zincr")
	score, allowed := rules.resolve(c, set, items[0])
	if allowed {
		set.Set(items[0].Member, score)
	}
	replyScore(c, score, allowed)
}

func setScores(c *command.Call, rules scoreRules, items []scored) (count int) {
	set := command.Edit(c, keyspace.SortedSet, c.Args[1], "zadd")
	for _, item := range items {
		if score, allowed := rules.resolve(c, set, item); allowed {
			if added, changed := set.Set(item.Member, score); added || (changed && rules.countChanged) {
				count++
			}
		}
	}
	return count
}

func zrem(c *command.Call) {
	set := command.Edit(c, keyspace.SortedSet, c.Args[1], "zrem")
	c.Reply.Count(command.CountTrue(c.Args[2:], set.Delete))
}

func zcard(c *command.Call) { c.Reply.Count(command.Read(c, keyspace.SortedSet, c.Args[1]).Len()) }

func zscore(c *command.Call) {
	score, found := command.Read(c, keyspace.SortedSet, c.Args[1]).Score(c.Args[2])
	replyScore(c, score, found)
}

func zmscore(c *command.Call) {
	set, members := command.Read(c, keyspace.SortedSet, c.Args[1]), c.Args[2:]
	c.Reply.Array(len(members))
	for _, member := range members {
		score, found := set.Score(member)
		replyScore(c, score, found)
	}
}

func zrank(c *command.Call, reverse bool) {
	if len(c.Args) > 4 {
		c.Fail(command.WrongArity(c.Spec.Name))
	}
	member, opts := c.Args[2], c.Options(3)
	withScore := opts.Take("WITHSCORE")
	opts.End()
	set := command.Read(c, keyspace.SortedSet, c.Args[1])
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

func zrandmember(c *command.Call) {
	if len(c.Args) == 2 {
		if set := command.Read(c, keyspace.SortedSet, c.Args[1]); set.Len() > 0 {
			c.Reply.Bulk(set.At(c.Random(set.Len())).Member)
		} else {
			c.Reply.Null()
		}
		return
	}
	count, withScores := command.SampleOptions(c, "WITHSCORES")
	set := command.Read(c, keyspace.SortedSet, c.Args[1])
	n, ranks := command.Sample(c, set.Len(), count)
	beginMembers(c, n, withScores)
	for rank := range ranks {
		replyMember(c, set.At(rank), withScores)
	}
}

func zscan(c *command.Call) {
	command.ScanContainer(c, keyspace.SortedSet, func(set *datastructs.SortedSet, s *command.Scan) uint64 {
		return set.Scan(s.Cursor, s.Count, func(item scored) {
			c.Spend(command.FloatSteps)
			s.Offer(item.Member, resp.FormatDouble(item.Score))
		})
	})
}

func replyScore(c *command.Call, score float64, found bool) {
	if found {
		c.Reply.Double(score)
	} else {
		c.Reply.Null()
	}
}

// beginMembers begins a reply of n calls to replyMember.
func beginMembers(c *command.Call, n int, withScores bool) {
	if withScores {
		c.Reply.Pairs(n)
	} else {
		c.Reply.Array(n)
	}
}

// reserveMembers makes room for n calls to replyMember.
func reserveMembers(c *command.Call, n int, withScores bool, textBytes func() int) {
	if withScores {
		n *= 2
	}
	c.Reply.Reserve(n, textBytes)
}

// replyRange replies with the members that have some ranks.
func replyRange(c *command.Call, set *datastructs.SortedSet, span rankSpan, reverse, withScores bool) {
	beginMembers(c, span.len(), withScores)
	reserveMembers(c, span.len(), withScores, func() int { return set.TextBytes(span.from, span.to) })
	for item := range set.Range(span.from, span.to, reverse) {
		replyMember(c, item, withScores)
	}
}

func replyMember(c *command.Call, item scored, withScore bool) {
	if !withScore {
		c.Reply.Bulk(item.Member)
		return
	}
	c.Reply.Pair()
	c.Reply.Bulk(item.Member)
	c.Reply.Double(item.Score)
}
