package strings

import (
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
	dropsA := lcsChoices(a, b)
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; {
		switch cell := i*len(b) + j; {
		case a[i] == b[j]:
			length := 0
			for ; i >= 0 && j >= 0 && a[i] == b[j]; i, j = i-1, j-1 {
				length++
			}
			runs = append(runs, commonRun{i + 1, j + 1, length})
		case dropsA[cell/8]>>(cell%8)&1 != 0:
			i--
		default:
			j--
		}
	}
	return runs
}

// lcsChoices has a bit for each pair of prefixes, set if dropping the last byte
// of a's leaves more in common than dropping that of b's. Only one row of the
// lengths themselves is kept, and limits.LCSCells holds them far below 2^16.
func lcsChoices(a, b string) []byte {
	dropsA, row := make([]byte, len(a)*len(b)/8+1), make([]uint16, len(b))
	for i := range len(a) {
		var left, diagonal uint16
		for j, above := range row {
			if a[i] == b[j] {
				left = diagonal + 1
			} else if cell := i*len(b) + j; above > left {
				left = above
				dropsA[cell/8] |= 1 << (cell % 8)
			}
			row[j], diagonal = left, above
		}
	}
	return dropsA
}
