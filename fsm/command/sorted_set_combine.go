package command

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

func init() {
	const (
		inputs  = "numkeys key [key ...]"
		scoring = inputs + " [WEIGHTS weight [weight ...]] [AGGREGATE (SUM | MIN | MAX)]"
	)
	reads, stores := KeySpec{CountAt: 1}, KeySpec{First: 1, Last: 1, Step: 1, CountAt: 2}
	union := combination{combine: (*combination).union, weighted: true}
	intersection := combination{combine: (*combination).intersection, weighted: true}
	difference := combination{combine: (*combination).difference}
	register(sortedSetGroup, []Spec{
		{Name: "zunion", Arity: -3, Keys: reads, Run: union.reply,
			Syntax: scoring + " [WITHSCORES]", Summary: "Lists the members that any of the keys has."},
		{Name: "zunionstore", Arity: -4, Flags: Write | Grows | Builds, Keys: stores, Access: StoreInFirst, Run: union.store,
			Syntax: "destination " + scoring, Summary: "Stores the members that any of the keys has."},
		{Name: "zinter", Arity: -3, Keys: reads, Run: intersection.reply,
			Syntax: scoring + " [WITHSCORES]", Summary: "Lists the members that all the keys have."},
		{Name: "zinterstore", Arity: -4, Flags: Write | Grows | Builds, Keys: stores, Access: StoreInFirst, Run: intersection.store,
			Syntax: "destination " + scoring, Summary: "Stores the members that all the keys have."},
		{Name: "zintercard", Arity: -3, Keys: reads, Run: zintercard,
			Syntax: inputs + " [LIMIT count]", Summary: "Counts the members that all the keys have."},
		{Name: "zdiff", Arity: -3, Keys: reads, Run: difference.reply,
			Syntax: inputs + " [WITHSCORES]", Summary: "Lists the members that only the first key has."},
		{Name: "zdiffstore", Arity: -4, Flags: Write | Grows | Builds, Keys: stores, Access: StoreInFirst, Run: difference.store,
			Syntax: "destination " + inputs, Summary: "Stores the members that only the first key has."},
	})
}

var errRepeatedMembers = Errorf(
	"ERR keys that are named more than twice would add over %d members to the work: name each once, with a weight",
	limits.RepeatedMembers)

// scoredSet is an input of a combination.
type scoredSet interface {
	Len() int
	Score(member string) (float64, bool)
	All() iter.Seq[scored]
}

// unitScores is a plain set as a sorted set whose scores are all 1.
type unitScores struct{ *datastructs.Set }

func (s unitScores) Score(member string) (float64, bool) { return 1, s.Has(member) }

func (s unitScores) All() iter.Seq[scored] {
	return func(yield func(scored) bool) {
		s.Set.All()(func(member string) bool { return yield(scored{Member: member, Score: 1}) })
	}
}

type weightedSet struct {
	scoredSet
	weight float64
	// earlier counts the times that the request has named this key before.
	earlier int
}

func (s weightedSet) weigh(score float64) float64 { return float64(score * s.weight) }

// combination is the request of ZUNION, ZINTER, ZDIFF or one of their forms.
type combination struct {
	combine  func(*combination, *Call) iter.Seq[scored]
	weighted bool

	inputs    []weightedSet
	aggregate string
}

// parse reads the request from numkeys on. other takes an option that only one
// form of the command has, if that comes next.
func (q *combination) parse(c *Call, position int, other func(*options) bool) {
	numKeys, opts := c.integer(c.Args[position]), c.options(position+1)
	if numKeys < 1 {
		c.Failf("ERR at least 1 input key is needed for '%s' command", c.Spec.Name)
	}
	if numKeys > int64(len(opts.rest)) {
		c.Fail(ErrSyntax)
	}
	named := map[string]int{}
	for range numKeys {
		key := opts.next()
		q.inputs = append(q.inputs, weightedSet{c.scoredSet(key), 1, named[key]})
		named[key]++
	}
	for opts.more() {
		switch {
		case q.weighted && len(opts.rest) > len(q.inputs) && opts.take("WEIGHTS"):
			for i := range q.inputs {
				q.inputs[i].weight = c.floatOr(opts.next(), "ERR weight value is not a float")
			}
		case q.weighted && opts.take("AGGREGATE"):
			if q.aggregate = opts.keyword(); q.aggregate != "SUM" && q.aggregate != "MIN" && q.aggregate != "MAX" {
				c.Fail(ErrSyntax)
			}
		case !other(&opts):
			c.Fail(ErrSyntax)
		}
	}
}

func (c *Call) scoredSet(key string) scoredSet {
	if set, isPlain := c.find(key).Object.(*datastructs.Set); isPlain {
		return unitScores{set}
	}
	return read(c, keyspace.SortedSet, key)
}

func (q combination) reply(c *Call) {
	withScores := false
	q.parse(c, 1, func(opts *options) bool {
		withScores = opts.take("WITHSCORES")
		return withScores
	})
	var items []scored
	for item := range q.combine(&q, c) {
		items = append(items, item)
		c.checkElements(len(items), listedBytes)
	}
	slices.SortFunc(items, scored.Compare)
	c.beginMembers(len(items), withScores)
	for _, item := range items {
		c.replyMember(item, withScores)
	}
}

func (q combination) store(c *Call) {
	q.parse(c, 2, func(*options) bool { return false })
	c.storeMembers(c.Args[1], q.combine(&q, c), keyspace.Event(c.Spec.Name))
}

func zintercard(c *Call) {
	var q combination
	var count, limit int64
	q.parse(c, 1, func(opts *options) bool {
		isLimit := opts.take("LIMIT")
		if isLimit {
			limit = c.atLeast(0, opts.next(), "ERR LIMIT can't be negative")
		}
		return isLimit
	})
	q.inputs = slices.DeleteFunc(q.inputs, func(s weightedSet) bool { return s.earlier > 0 })
	for range q.intersection(c) {
		if count++; count == limit {
			break
		}
	}
	c.Reply.Int(count)
}

// smallestFirst sets the order in which scores are added, and so their rounding.
func (q *combination) smallestFirst() {
	slices.SortStableFunc(q.inputs, func(a, b weightedSet) int { return cmp.Compare(a.Len(), b.Len()) })
}

// boundRepeats refuses a request whose work is out of proportion to its data,
// given that at most visits members of each input are visited. Repeats cannot be
// folded into one weight: that would round differently.
func (q *combination) boundRepeats(c *Call, visits int) {
	repeated := 0
	for _, input := range q.inputs {
		if input.earlier >= 2 {
			repeated += min(input.Len(), visits)
		}
	}
	if repeated > limits.RepeatedMembers {
		c.exceed(errRepeatedMembers)
	}
}

func (q *combination) merge(total, score float64) float64 {
	switch {
	case q.aggregate != "MIN" && q.aggregate != "MAX":
		return zeroIfNaN(total + score)
	case q.aggregate == "MIN" && score < total, q.aggregate == "MAX" && score > total:
		return score
	}
	return total
}

func zeroIfNaN(f float64) float64 {
	if math.IsNaN(f) {
		return 0
	}
	return f
}

func (q *combination) union(c *Call) iter.Seq[scored] {
	q.smallestFirst()
	q.boundRepeats(c, math.MaxInt)
	largest := q.inputs[len(q.inputs)-1].Len()
	c.checkElements(largest, listedBytes+mappedBytes)
	items, places := make([]scored, 0, largest), make(map[string]int, largest)
	for _, input := range q.inputs {
		for item := range input.All() {
			item.Score = zeroIfNaN(input.weigh(item.Score))
			if i, seen := places[item.Member]; seen {
				items[i].Score = q.merge(items[i].Score, item.Score)
			} else {
				places[item.Member] = len(items)
				items = append(items, item)
				c.checkElements(len(items), listedBytes+mappedBytes)
			}
		}
	}
	return slices.Values(items)
}

func (q *combination) intersection(c *Call) iter.Seq[scored] {
	q.smallestFirst()
	smallest := q.inputs[0]
	q.boundRepeats(c, smallest.Len())
	return func(yield func(scored) bool) {
	members:
		for item := range smallest.All() {
			item.Score = zeroIfNaN(smallest.weigh(item.Score))
			for _, input := range q.inputs[1:] {
				score, found := input.Score(item.Member)
				if !found {
					continue members
				}
				item.Score = q.merge(item.Score, input.weigh(score))
			}
			if !yield(item) {
				return
			}
		}
	}
}

// difference walks the smaller side of each pair of the first input and another,
// so neither many small inputs nor one huge one costs more than it must.
func (q *combination) difference(c *Call) iter.Seq[scored] {
	first, removed := q.inputs[0], map[string]bool{}
	named := map[scoredSet]bool{}
	for _, other := range q.inputs[1:] {
		if named[other.scoredSet] {
			continue
		}
		named[other.scoredSet] = true
		walked, probed := other, first
		if first.Len() < other.Len() {
			walked, probed = first, other
		}
		for item := range walked.All() {
			if _, found := probed.Score(item.Member); found {
				removed[item.Member] = true
				c.checkElements(len(removed), mappedBytes)
			}
		}
	}
	return func(yield func(scored) bool) {
		first.All()(func(item scored) bool { return removed[item.Member] || yield(item) })
	}
}
