// Package sortedsets has the commands of sorted sets, and of the geographic indexes that are kept in them.
package sortedsets

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
)

// Rows returns the rows of the family.
func Rows() []command.Spec {
	const builds = command.Write | command.Grows | command.Builds
	const (
		inputs  = "numkeys key [key ...]"
		scoring = inputs + " [WEIGHTS weight [weight ...]] [AGGREGATE (SUM | MIN | MAX | COUNT)]"
	)
	reads, stores := command.KeySpec{CountAt: 1}, command.KeySpec{First: 1, Last: 1, Step: 1, CountAt: 2}
	union := combination{combine: (*combination).union, weighted: true}
	intersection := combination{combine: (*combination).intersection, weighted: true}
	difference := combination{combine: (*combination).difference}
	const (
		unitSyntax = "(M | KM | FT | MI)"
		radius     = " radius " + unitSyntax
		area       = " (FROMMEMBER member | FROMLONLAT longitude latitude) (BYRADIUS" + radius + " | BYBOX width height " + unitSyntax + ")"
		ordering   = " [ASC | DESC] [COUNT count [ANY]]"
		listing    = ordering + " [WITHCOORD] [WITHDIST] [WITHHASH]"
		storing    = " [STORE key | STOREDIST key]"
	)
	return slices.Concat(command.Family("sorted-set", []command.Spec{
		{Name: "zadd", Arity: -4, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Access: command.WriteOnly, Run: zadd,
			Syntax:  "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
			Summary: "Gives members their scores, and counts the new ones."},
		{Name: "zincrby", Arity: 4, Flags: command.Write | command.Grows | command.Fast, Keys: command.OneKey, Run: zincrby,
			Syntax: "key float member", Summary: "Adds to a member's score, which starts at 0."},
		{Name: "zrem", Arity: -3, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.Deletes, Run: zrem,
			Syntax: "key member [member ...]", Summary: "Removes members, and counts those that were there."},
		{Name: "zcard", Arity: 2, Flags: command.Fast, Keys: command.OneKey, Access: command.MetadataOnly, Run: zcard,
			Syntax: "key", Summary: "Counts the members."},
		{Name: "zscore", Arity: 3, Flags: command.Fast, Keys: command.OneKey, Run: zscore,
			Syntax: "key member", Summary: "Reads one member's score."},
		{Name: "zmscore", Arity: -3, Flags: command.Fast, Keys: command.OneKey, Run: zmscore,
			Syntax: "key member [member ...]", Summary: "Reads the scores of several members."},
		{Name: "zrank", Arity: -3, Flags: command.Fast, Keys: command.OneKey, Run: func(c *command.Call) { zrank(c, false) },
			Syntax: "key member [WITHSCORE]", Summary: "Counts the members that come before one."},
		{Name: "zrevrank", Arity: -3, Flags: command.Fast, Keys: command.OneKey, Run: func(c *command.Call) { zrank(c, true) },
			Syntax: "key member [WITHSCORE]", Summary: "Counts the members that come after one."},
		{Name: "zrandmember", Arity: -2, Keys: command.OneKey, Run: zrandmember, Tips: command.RandomReply,
			Syntax: "key [count [WITHSCORES]]", Summary: "Draws members at random. A negative count allows repeats."},
		{Name: "zscan", Arity: -3, Keys: command.OneKey, Run: zscan, Tips: command.RandomReply,
			Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Walks the members, a page at a time."},

		{Name: "zrange", Arity: -4, Keys: command.OneKey, Run: rangeQuery{by: byDefault}.reply,
			Syntax:  "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
			Summary: "Lists the members between two ranks, scores or strings."},
		{Name: "zrangestore", Arity: -5, Flags: builds, Keys: command.TwoKeys, Access: command.StoreInFirst, Run: zrangestore,
			Syntax:  "destination source min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]",
			Summary: "Stores the members between two ranks, scores or strings under a key."},
		{Name: "zrevrange", Arity: -4, Keys: command.OneKey, Run: rangeQuery{by: byRank, reverse: true}.reply,
			Syntax: "key start stop [WITHSCORES]", Summary: "Lists the members between two ranks, counting from the highest."},
		{Name: "zrangebyscore", Arity: -4, Keys: command.OneKey, Run: rangeQuery{by: byScore}.reply,
			Syntax: "key min max [WITHSCORES] [LIMIT offset count]", Summary: "Lists the members between two scores."},
		{Name: "zrevrangebyscore", Arity: -4, Keys: command.OneKey, Run: rangeQuery{by: byScore, reverse: true}.reply,
			Syntax: "key max min [WITHSCORES] [LIMIT offset count]", Summary: "Lists the members between two scores, highest first."},
		{Name: "zrangebylex", Arity: -4, Keys: command.OneKey, Run: rangeQuery{by: byLex}.reply,
			Syntax: "key min max [LIMIT offset count]", Summary: "Lists the members between two strings, where all scores are equal."},
		{Name: "zrevrangebylex", Arity: -4, Keys: command.OneKey, Run: rangeQuery{by: byLex, reverse: true}.reply,
			Syntax: "key max min [LIMIT offset count]", Summary: "Lists the members between two strings, last first, where all scores are equal."},
		{Name: "zcount", Arity: 4, Flags: command.Fast, Keys: command.OneKey, Run: byScore.count,
			Syntax: "key min max", Summary: "Counts the members between two scores."},
		{Name: "zlexcount", Arity: 4, Flags: command.Fast, Keys: command.OneKey, Run: byLex.count,
			Syntax: "key min max", Summary: "Counts the members between two strings, where all scores are equal."},
		{Name: "zremrangebyrank", Arity: 4, Flags: command.Write, Keys: command.OneKey, Access: command.Deletes, Run: byRank.remove,
			Syntax: "key start stop", Summary: "Removes the members between two ranks."},
		{Name: "zremrangebyscore", Arity: 4, Flags: command.Write, Keys: command.OneKey, Access: command.Deletes, Run: byScore.remove,
			Syntax: "key min max", Summary: "Removes the members between two scores."},
		{Name: "zremrangebylex", Arity: 4, Flags: command.Write, Keys: command.OneKey, Access: command.Deletes, Run: byLex.remove,
			Syntax: "key min max", Summary: "Removes the members between two strings, where all scores are equal."},

		{Name: "zpopmin", Arity: -2, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.Pops, Run: func(c *command.Call) { zpop(c, false) },
			Syntax: "key [count]", Summary: "Takes the members with the lowest scores."},
		{Name: "zpopmax", Arity: -2, Flags: command.Write | command.Fast, Keys: command.OneKey, Access: command.Pops, Run: func(c *command.Call) { zpop(c, true) },
			Syntax: "key [count]", Summary: "Takes the members with the highest scores."},
		{Name: "bzpopmin", Arity: -3, Flags: command.Write | command.Fast | command.Blocking, Keys: command.KeysBeforeTimeout, Access: command.Pops, Run: func(c *command.Call) { bzpop(c, false) },
			Syntax: "key [key ...] timeout", Summary: "Takes the lowest member of the first key that has any, or waits for one."},
		{Name: "bzpopmax", Arity: -3, Flags: command.Write | command.Fast | command.Blocking, Keys: command.KeysBeforeTimeout, Access: command.Pops, Run: func(c *command.Call) { bzpop(c, true) },
			Syntax: "key [key ...] timeout", Summary: "Takes the highest member of the first key that has any, or waits for one."},
		{Name: "zmpop", Arity: -4, Flags: command.Write, Keys: command.KeySpec{CountAt: 1}, Access: command.Pops, Run: zmpop,
			Syntax:  "numkeys key [key ...] (MIN | MAX) [COUNT count]",
			Summary: "Takes members from one end of the first key that has any."},
		{Name: "bzmpop", Arity: -5, Flags: command.Write | command.Blocking, Keys: command.KeySpec{CountAt: 2}, Access: command.Pops, Run: bzmpop,
			Syntax:  "timeout numkeys key [key ...] (MIN | MAX) [COUNT count]",
			Summary: "Takes members from one end of the first key that has any, or waits for some."},

		{Name: "zunion", Arity: -3, Keys: reads, Cost: command.UnionCost, Run: union.reply,
			Syntax: scoring + " [WITHSCORES]", Summary: "Lists the members that any of the keys has."},
		{Name: "zunionstore", Arity: -4, Flags: builds, Keys: stores, Access: command.StoreInFirst, Cost: command.UnionCost, Run: union.store,
			Syntax: "destination " + scoring, Summary: "Stores the members that any of the keys has."},
		{Name: "zinter", Arity: -3, Keys: reads, Cost: command.IntersectionCost, Run: intersection.reply,
			Syntax: scoring + " [WITHSCORES]", Summary: "Lists the members that all the keys have."},
		{Name: "zinterstore", Arity: -4, Flags: builds, Keys: stores, Access: command.StoreInFirst, Cost: command.IntersectionCost, Run: intersection.store,
			Syntax: "destination " + scoring, Summary: "Stores the members that all the keys have."},
		{Name: "zintercard", Arity: -3, Keys: reads, Cost: command.IntersectionCost, Run: zintercard,
			Syntax: inputs + " [LIMIT count]", Summary: "Counts the members that all the keys have."},
		{Name: "zdiff", Arity: -3, Keys: reads, Cost: command.DifferenceCost, Run: difference.reply,
			Syntax: inputs + " [WITHSCORES]", Summary: "Lists the members that only the first key has."},
		{Name: "zdiffstore", Arity: -4, Flags: builds, Keys: stores, Access: command.StoreInFirst, Cost: command.DifferenceCost, Run: difference.store,
			Syntax: "destination " + inputs, Summary: "Stores the members that only the first key has."},
	}), command.Family("geo", []command.Spec{
		{Name: "geoadd", Arity: -5, Flags: command.Write | command.Grows, Keys: command.OneKey, Access: command.WriteOnly, Run: geoadd,
			Syntax:  "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
			Summary: "Adds members to a sorted set, with their places as their scores."},
		{Name: "geopos", Arity: -2, Keys: command.OneKey, Run: geopos,
			Syntax: "key [member ...]", Summary: "Gives the longitude and latitude of each member."},
		{Name: "geohash", Arity: -2, Keys: command.OneKey, Run: geohash,
			Syntax: "key [member ...]", Summary: "Gives the standard geohash of each member."},
		{Name: "geodist", Arity: -4, Keys: command.OneKey, Run: geodist,
			Syntax: "key member member [M | KM | FT | MI]", Summary: "Measures the distance between two members."},

		{Name: "geosearch", Arity: -7, Keys: command.OneKey, Run: geosearch,
			Syntax: "key" + area + listing, Summary: "Lists the members within a circle or a box."},
		{Name: "geosearchstore", Arity: -8, Flags: builds, Keys: command.TwoKeys, Access: command.StoreInFirst, Run: geosearchstore,
			Syntax: "destination source" + area + ordering + " [STOREDIST]", Summary: "Stores the members within a circle or a box under a key."},
		{Name: "georadius", Arity: -6, Flags: builds, Keys: radiusKeys(6), Access: command.CopyFromFirst, Run: georadius,
			Syntax: "key longitude latitude" + radius + listing + storing, Summary: "Lists, or stores, the members near a place."},
		{Name: "georadius_ro", Arity: -6, Keys: command.OneKey, Run: georadius,
			Syntax: "key longitude latitude" + radius + listing, Summary: "Lists the members near a place."},
		{Name: "georadiusbymember", Arity: -5, Flags: builds, Keys: radiusKeys(5), Access: command.CopyFromFirst, Run: georadiusbymember,
			Syntax: "key member" + radius + listing + storing, Summary: "Lists, or stores, the members near a member."},
		{Name: "georadiusbymember_ro", Arity: -5, Keys: command.OneKey, Run: georadiusbymember,
			Syntax: "key member" + radius + listing, Summary: "Lists the members near a member."},
	}))
}
