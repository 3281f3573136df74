package strings

import (
	"math"
	"math/bits"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

type lcsOptions struct {
	lengthOnly, indexes, withLengths bool
	minLength                        int64
}

// commonRun is a stretch of bytes that lies at aStart in one string and at bStart in the other.
type commonRun struct{ aStart, bStart, length int }

func lcs(c *command.Call) {
	var texts [2]string
	for i := range texts {
		value := c.Find(c.Args[1+i])
		if value.Exists() && value.Kind != keyspace.String.Kind {
			c.Fail("ERR The specified keys must contain string values")
		}
		texts[i] = value.Text()
	}
	a, b, o := texts[0], texts[1], parseLCSOptions(c)
	if len(a)*len(b) > limits.LCSCells {
		c.Exceed(command.Errorf("ERR the product of the two lengths exceeds the limit of %d for LCS", limits.LCSCells))
	}
	c.Spend((len(a) + 1) * (len(b) + 1))
	runs := commonRuns(a, b)
	var common []byte
	for _, run := range slices.Backward(runs) {
		common = append(common, a[run.aStart:][:run.length]...)
	}
	switch {
	case o.indexes:
		c.Reply.Map(2)
		c.Reply.Bulk("matches")
		o.writeRuns(c.Reply, runs)
		c.Reply.Field("len").Count(len(common))
	case o.lengthOnly:
		c.Reply.Count(len(common))
	default:
		c.Reply.Bulk(string(common))
	}
}

func parseLCSOptions(c *command.Call) (o lcsOptions) {
	for opts := c.Options(3); opts.More(); {
		switch opts.Keyword() {
		case "LEN":
			o.lengthOnly = true
		case "IDX":
			o.indexes = true
		case "WITHMATCHLEN":
			o.withLengths = true
		case "MINMATCHLEN":
			o.minLength = c.Integer(opts.Next())
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	if o.lengthOnly && o.indexes {
		c.Fail("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o
}

func (o lcsOptions) writeRuns(reply *resp.Writer, runs []commonRun) {
	runs = slices.DeleteFunc(runs, func(run commonRun) bool { return int64(run.length) < o.minLength })
	reply.Array(len(runs))
	for _, run := range runs {
		if o.withLengths {
			reply.Array(3)
		} else {
			reply.Array(2)
		}
		for _, start := range [...]int{run.aStart, run.bStart} {
			reply.Array(2)
			reply.Count(start)
			reply.Count(start + run.length - 1)
		}
		if o.withLengths {
			reply.Count(run.length)
		}
	}
}

// commonRuns returns a longest common subsequence, from its last run to its first.
func commonRuns(a, b string) (runs []commonRun) {
	if a == "" || b == "" {
		return nil
	}
	choices := newLCSChoices(a, b)
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		switch {
		case a[i] == b[j]:
			length := 0
			for ; i >= 0 && j >= 0 && a[i] == b[j]; i, j = i-1, j-1 {
				length++
			}
			runs = append(runs, commonRun{i + 1, j + 1, length})
		case choices.dropsA(i, j):
			i--
		default:
			j--
		}
	}
	return runs
}

// lcsChoices has a bit for each pair of prefixes, set if the last byte of b's adds to what they
// have in common. The bits are kept in strips of up to 64 bytes of b, each with a row for every byte of a.
type lcsChoices struct {
	aLength, bLength int
	words            []uint64
}

const stripWidth = 64

// newLCSChoices works out a whole row of a strip by one addition, which is the bit-vector algorithm for LCS.
func newLCSChoices(a, b string) lcsChoices {
	c := lcsChoices{len(a), len(b), make([]uint64, len(a)*len(b)/64+2)}
	carries := make([]uint8, len(a)) // from each row of a strip into that of the next
	for start := 0; start < len(b); start += stripWidth {
		strip := b[start:min(start+stripWidth, len(b))]
		var places [256]uint64
		for j := range len(strip) {
			places[strip[j]] |= 1 << j
		}
		cell, addsNothing := uint(start*len(a)), uint64(math.MaxUint64)
		for i, carry := range carries {
			matches := places[a[i]]
			sum, carried := bits.Add64(addsNothing, addsNothing&matches, uint64(carry))
			addsNothing, carries[i] = sum|addsNothing&^matches, uint8(carried)
			c.words[cell/64] |= ^addsNothing << (cell % 64)
			c.words[cell/64+1] = ^addsNothing >> 1 >> (63 - cell%64)
			cell += uint(len(strip))
		}
	}
	return c
}

// dropsA reports whether dropping a[i] leaves more in common than dropping b[j], if those two differ.
func (c lcsChoices) dropsA(i, j int) bool {
	start := j - j%stripWidth
	cell := start*c.aLength + i*min(stripWidth, c.bLength-start) + j%stripWidth
	return c.words[cell/64]>>(cell%64)&1 != 0
}
