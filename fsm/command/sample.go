package command

import (
	"iter"
	"math"
)

// SampleCount parses the count of HRANDFIELD, SRANDMEMBER or ZRANDMEMBER.
func SampleCount(c *Call, arg string) int64 {
	count := c.Integer(arg)
	if count == math.MinInt64 {
		c.Failf("ERR value is out of range, value must between %d and %d", -math.MaxInt64, math.MaxInt64)
	}
	return count
}

// SampleOptions parses "count [option]" after a key, where the option asks for pairs.
func SampleOptions(c *Call, option string) (count int64, inPairs bool) {
	count, opts := SampleCount(c, c.Args[2]), c.Options(3)
	inPairs = opts.Take(option)
	opts.End()
	if inPairs && max(count, -count) > math.MaxInt64/2 {
		c.Fail("ERR value is out of range")
	}
	return count, inPairs
}

// Sample draws ranks from 0 to size-1: as many as count, or all, distinct ones
// if count is positive, and -count independent ones if it is negative. Independent draws stop early
// once the reply is full, which differs among replicas, so only a read may ask for them.
func Sample(c *Call, size int, count int64) (n int, ranks iter.Seq[int]) {
	if count < 0 && size > 0 {
		return int(-count), func(yield func(int) bool) {
			for i := int64(0); i < -count && c.Reply.Fits(1) && yield(c.Random(size)); i++ {
			}
		}
	}
	n = int(min(max(count, 0), int64(size)))
	c.CheckElements(n, MappedBytes)
	return n, func(yield func(int) bool) {
		// This is a Fisher-Yates shuffle that stores only the places that it has swapped.
		moved := map[int]int{}
		at := func(i int) int {
			if rank, ok := moved[i]; ok {
				return rank
			}
			return i
		}
		for i := range n {
			j := i + c.Random(size-i)
			rank := at(j)
			moved[j] = at(i)
			if !yield(rank) {
				return
			}
		}
	}
}
