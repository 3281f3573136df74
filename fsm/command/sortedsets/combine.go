package sortedsets

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/radix"
)

var errRepeatedMembers = command.Errorf(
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
	// ignoresScores takes each score for 1.
	ignoresScores bool
	// earlier counts the times that the request has named this key before.
	earlier int
}

func (s weightedSet) weigh(score float64) float64 {
	if s.ignoresScores {
		return s.weight
	}
	return float64(score * s.weight)
}

// combination is the request of ZUNION, ZINTER, ZDIFF or one of their forms.
type combination struct {
	combine  func(*combination, *command.Call) iter.Seq[scored]
	weighted bool

	inputs    []weightedSet
	aggregate string
}

// parse reads the request from numkeys on. other takes an option that only one
// form of the command has, if that comes next.
func (q *combination) parse(c *command.Call, position int, other func(*command.Options) bool) {
	numKeys, opts := c.Integer(c.Args[position]), c.Options(position+1)
	if numKeys < 1 {
		c.Failf("ERR at least 1 input key is needed for '%s' command", c.Spec.Name)
	}
	if numKeys > int64(len(opts.Rest)) {
		c.Fail(command.ErrSyntax)
	}
	named := map[string]int{}
	for range numKeys {
		key := opts.Next()
		q.inputs = append(q.inputs, weightedSet{scoredSet: readScoredSet(c, key), weight: 1, earlier: named[key]})
		named[key]++
	}
	for opts.More() {
		switch {
		case q.weighted && len(opts.Rest) > len(q.inputs) && opts.Take("WEIGHTS"):
			for i := range q.inputs {
				q.inputs[i].weight = c.FloatOr(opts.Next(), "ERR weight value is not a float")
			}
		case q.weighted && opts.Take("AGGREGATE"):
			q.aggregate = opts.Keyword()
			if q.aggregate != "SUM" && q.aggregate != "MIN" && q.aggregate != "MAX" && (q.aggregate != "COUNT" || !c.Has(level.Redis8)) {
				c.Fail(command.ErrSyntax)
			}
		case !other(&opts):
			c.Fail(command.ErrSyntax)
		}
	}
	for i := range q.inputs {
		q.inputs[i].ignoresScores = q.aggregate == "COUNT"
	}
}

func readScoredSet(c *command.Call, key string) scoredSet {
	if set, isPlain := c.Find(key).Object.(*datastructs.Set); isPlain {
		return unitScores{set}
	}
	return command.Read(c, keyspace.SortedSet, key)
}

func (q combination) reply(c *command.Call) {
	withScores := false
	q.parse(c, 1, func(opts *command.Options) bool {
		withScores = opts.Take("WITHSCORES")
		return withScores
	})
	var items []scored
	textBytes := 0
	for item := range q.combine(&q, c) {
		items = appendDoubling(items, item)
		textBytes += len(item.Member)
		c.CheckElements(len(items), command.ListedBytes)
	}
	order := radix.Order{
		Number: func(i int) uint64 { return radix.Float(items[i].Score) },
		Text:   func(i int) string { return items[i].Member },
	}
	beginMembers(c, len(items), withScores)
	reserveMembers(c, len(items), withScores, func() int { return textBytes })
	for _, item := range radix.Pick(items, order.Sort(len(items))) {
		replyMember(c, item, withScores)
	}
}

func (q combination) store(c *command.Call) {
	q.parse(c, 2, func(*command.Options) bool { return false })
	storeMembers(c, c.Args[1], q.combine(&q, c), keyspace.Event(c.Spec.Name))
}

func zintercard(c *command.Call) {
	var q combination
	var count, limit int64
	q.parse(c, 1, func(opts *command.Options) bool {
		isLimit := opts.Take("LIMIT")
		if isLimit {
			limit = c.AtLeast(0, opts.Next(), "ERR LIMIT can't be negative")
		}
		return isLimit
	})
	q.inputs = slices.DeleteFunc(q.inputs, func(s weightedSet) bool { return s.earlier > 0 })
	for range q.intersection(c) {
		count++
		if count == limit {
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
func (q *combination) boundRepeats(c *command.Call, visits int) {
	repeated := 0
	for _, input := range q.inputs {
		if input.earlier >= 2 {
			repeated += min(input.Len(), visits)
		}
	}
	if repeated > limits.RepeatedMembers {
		c.Exceed(errRepeatedMembers)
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

// appendDoubling is append, which grows a large slice by only a quarter, and so allocates five times its size.
func appendDoubling[T any](items []T, item T) []T {
	if len(items) == cap(items) {
		items = append(make([]T, 0, max(2*len(items), 4)), items...)
	}
	return append(items, item)
}

func zeroIfNaN(f float64) float64 {
	if math.IsNaN(f) {
		return 0
	}
	return f
}

func (q *combination) union(c *command.Call) iter.Seq[scored] {
	q.smallestFirst()
	q.boundRepeats(c, math.MaxInt)
	largest := q.inputs[len(q.inputs)-1].Len()
	c.CheckElements(largest, command.ListedBytes+command.MappedBytes)
	if len(q.inputs) == 1 {
		return q.intersection(c) // which is the same, and needs no map
	}
	items, places := make([]scored, 0, largest), make(map[string]int, largest)
	for _, input := range q.inputs {
		for item := range input.All() {
			item.Score = zeroIfNaN(input.weigh(item.Score))
			if i, seen := places[item.Member]; seen {
				items[i].Score = q.merge(items[i].Score, item.Score)
			} else {
				places[item.Member] = len(items)
				items = appendDoubling(items, item)
				c.CheckElements(len(items), command.ListedBytes+command.MappedBytes)
			}
		}
	}
	return slices.Values(items)
}

func (q *combination) intersection(c *command.Call) iter.Seq[scored] {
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

// difference looks for the first input's members in each other input, or the other way round
// if that input is far smaller. So neither many small inputs nor one huge one costs more than it must.
func (q *combination) difference(c *command.Call) iter.Seq[scored] {
	const farSmaller = 4
	first, inSmall := q.inputs[0], map[string]bool{}
	var large []scoredSet
	named := map[scoredSet]bool{}
	for _, other := range q.inputs[1:] {
		if named[other.scoredSet] {
			continue
		}
		named[other.scoredSet] = true
		if other.Len() > first.Len()/farSmaller {
			large = append(large, other)
			continue
		}
		for item := range other.All() {
			if _, found := first.Score(item.Member); found {
				inSmall[item.Member] = true
				c.CheckElements(len(inSmall), command.MappedBytes)
			}
		}
	}
	isRemoved, removed := make([]bool, 0, first.Len()), 0
	for item := range first.All() {
		found := inSmall[item.Member] || isInAny(large, item.Member)
		isRemoved = append(isRemoved, found)
		if found {
			removed++
		}
	}
	c.CheckElements(removed, command.MappedBytes)
	return func(yield func(scored) bool) {
		rank := 0
		for item := range first.All() {
			if !isRemoved[rank] && !yield(item) {
				return
			}
			rank++
		}
	}
}

func isInAny(sets []scoredSet, member string) bool {
	return slices.ContainsFunc(sets, func(set scoredSet) bool {
		_, found := set.Score(member)
		return found
	})
}
