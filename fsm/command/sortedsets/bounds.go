package sortedsets

import (
	"errors"
	"math"
	"sort"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
)

// rankSpan is the ranks that are at least from and less than to.
type rankSpan struct{ from, to int }

func (s rankSpan) len() int { return s.to - s.from }

// page returns count ranks, or all if that is negative, after skipping offset.
func (s rankSpan) page(offset, count int64, reverse bool) rankSpan {
	if offset < 0 || offset >= int64(s.len()) {
		return rankSpan{}
	}
	skipped, n := int(offset), s.len()-int(offset)
	if count >= 0 {
		n = int(min(count, int64(n)))
	}
	if reverse {
		return rankSpan{s.to - skipped - n, s.to - skipped}
	}
	return rankSpan{s.from + skipped, s.from + skipped + n}
}

// memberRange finds a range in a sorted set that is to be read in a direction.
type memberRange func(set *datastructs.SortedSet, reverse bool) rankSpan

// rangeBy is what the two ends of a range are.
type rangeBy uint8

const (
	byDefault rangeBy = iota // ranks, unless an option says otherwise
	byRank
	byScore
	byLex
)

func parseMemberRange(c *command.Call, by rangeBy, low, high string) memberRange {
	switch by {
	case byScore:
		return scoreRange(c, low, high)
	case byLex:
		return lexRange(c, low, high)
	default:
		return rankRange(c, low, high)
	}
}

// rankRange parses two ranks, which count from the far end if they are negative.
func rankRange(c *command.Call, low, high string) memberRange {
	start, stop := c.Integer(low), c.Integer(high)
	return func(set *datastructs.SortedSet, reverse bool) rankSpan {
		size, first, last := int64(set.Len()), start, stop
		if first < 0 {
			first = max(first+size, 0)
		}
		if last < 0 {
			last += size
		}
		if first > last {
			return rankSpan{}
		}
		return rankSpan{0, set.Len()}.page(first, min(last, size)-min(first, size)+1, reverse)
	}
}

func scoreRange(c *command.Call, low, high string) memberRange {
	least, leastIsOut := scoreBound(c, low)
	most, mostIsOut := scoreBound(c, high)
	return func(set *datastructs.SortedSet, _ bool) rankSpan {
		from := set.Search(func(item scored) bool { return item.Score > least || (item.Score == least && !leastIsOut) })
		to := set.Search(func(item scored) bool { return item.Score > most || (item.Score == most && mostIsOut) })
		return rankSpan{from, max(from, to)}
	}
}

// scoreBound is laxer than a score: it may be empty, follow spaces, or be too
// large or too small for a float64.
func scoreBound(c *command.Call, arg string) (score float64, excluded bool) {
	if arg, excluded = strings.CutPrefix(arg, "("); arg == "" {
		return 0, excluded
	}
	arg = strings.TrimLeft(arg, command.CSpaces)
	score, ok := command.ParseFloat(arg)
	if ok {
		return score, excluded
	}
	score, err := strconv.ParseFloat(arg, 64)
	if errors.Is(err, strconv.ErrSyntax) || math.IsNaN(score) || strings.Contains(arg, "_") {
		c.Fail("ERR min or max is not a float")
	}
	return score, excluded
}

// lexBound parses one end of a range of members. It returns a test for whether
// an item lies after the place where that end cuts the order.
func lexBound(c *command.Call, arg string, isHigh bool) (after func(scored) bool) {
	if arg == "-" || arg == "+" {
		return func(scored) bool { return arg == "-" }
	}
	if arg == "" || (arg[0] != '(' && arg[0] != '[') {
		c.Fail("ERR min or max not valid string range item")
	}
	if included := arg[0] == '['; included == isHigh {
		return func(item scored) bool { return item.Member > arg[1:] }
	}
	return func(item scored) bool { return item.Member >= arg[1:] }
}

// lexRange is meant for a set whose scores are all equal. In any other, a search
// would depend on the shape of the index, which differs among replicas, so the
// ends are found by bisecting ranks, or in a packed set by a walk, as in Redis.
func lexRange(c *command.Call, low, high string) memberRange {
	afterLow, afterHigh := lexBound(c, low, false), lexBound(c, high, true)
	return func(set *datastructs.SortedSet, reverse bool) rankSpan {
		size := set.Len()
		if size == 0 || !afterLow(set.At(size-1)) || afterHigh(set.At(0)) {
			return rankSpan{}
		}
		if set.IsPacked() {
			return walkLexRange(set, reverse, afterLow, afterHigh)
		}
		from := sort.Search(size, func(rank int) bool { return afterLow(set.At(rank)) })
		to := sort.Search(size, func(rank int) bool { return afterHigh(set.At(rank)) })
		return rankSpan{from, max(from, to)}
	}
}

func walkLexRange(set *datastructs.SortedSet, reverse bool, afterLow, afterHigh func(scored) bool) rankSpan {
	var skipped, taken int64
	for item := range set.Range(0, set.Len(), reverse) {
		early, late := !afterLow(item), afterHigh(item)
		if reverse {
			early, late = late, early
		}
		switch {
		case early && taken == 0:
			skipped++
		case late:
			return rankSpan{0, set.Len()}.page(skipped, taken, reverse)
		default:
			taken++
		}
	}
	return rankSpan{0, set.Len()}.page(skipped, taken, reverse)
}
