package command

import (
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/glob"
	"github.com/latchkey-kv/latchkey/resp"
)

// Integer parses an argument that must be an integer.
func (c *Call) Integer(arg string) int64 { return c.IntegerOr(arg, ErrNotInteger) }

// IntegerOr is Integer with an error of the command's own.
func (c *Call) IntegerOr(arg string, err Error) int64 {
	n, ok := resp.ParseInt(arg)
	if !ok {
		c.Fail(err)
	}
	return n
}

// AtLeast parses an integer, and gives err unless it is one, of at least low.
func (c *Call) AtLeast(low int64, arg string, err Error) int64 {
	n := c.IntegerOr(arg, err)
	if n < low {
		c.Fail(err)
	}
	return n
}

// Float parses an argument that must be a number. It may be infinite.
func (c *Call) Float(arg string) float64 { return c.FloatOr(arg, ErrNotFloat) }

// FloatOr is Float with an error of the command's own.
func (c *Call) FloatOr(arg string, err Error) float64 {
	f, ok := ParseFloat(arg)
	if !ok {
		c.Fail(err)
	}
	return f
}

// ParseFloat reads a number as C's strtod does, but refuses NaN, surrounding
// space, and what is too large or too small for a float64.
func ParseFloat(s string) (float64, bool) {
	s, digits, _ := splitFloat(s)
	f, err := strconv.ParseFloat(s, 64)
	if err != nil || math.IsNaN(f) || strings.Contains(s, "_") {
		return 0, false
	}
	return f, f != 0 || isAllZeros(digits)
}

// splitFloat returns a number as Go spells it, and its parts around the exponent's mark.
func splitFloat(s string) (spelled, digits, exponent string) {
	exponentMarks := "eE"
	if strings.ContainsAny(s, "xX") {
		exponentMarks = "pP"
		if !strings.ContainsAny(s, exponentMarks) {
			s += "p0" // Go wants an exponent on a hexadecimal number, and C does not
		}
	}
	if mark := strings.IndexAny(s, exponentMarks); mark >= 0 {
		return s, s[:mark], s[mark+1:]
	}
	return s, s, ""
}

func isAllZeros(digits string) bool { return strings.Trim(digits, "+-0.xX") == "" }

// Echo returns an argument for an error in which Redis repeats all of it. Level 1 clips it.
func (c *Call) Echo(arg string) string {
	if c.Has(level.Redis8) {
		return c.Table.UpToNUL(arg)
	}
	return Clip(arg)
}

// Options steps through the optional arguments of a command.
type Options struct {
	c *Call
	// Rest is the arguments that have not been taken.
	Rest []string
}

// Options returns the arguments from a position on.
func (c *Call) Options(from int) Options { return Options{c, c.Args[from:]} }

// More reports whether any argument is left.
func (o *Options) More() bool { return len(o.Rest) > 0 }

// Next takes an argument. It is a syntax error if there is none.
func (o *Options) Next() string {
	if !o.More() {
		o.c.Fail(ErrSyntax)
	}
	arg := o.Rest[0]
	o.Rest = o.Rest[1:]
	return arg
}

// Keyword takes an argument as the name of an option.
func (o *Options) Keyword() string { return resp.Keyword(o.Next()) }

// Take takes the next argument if it is one of these keywords.
func (o *Options) Take(names ...string) bool {
	if !o.More() || !slices.Contains(names, resp.Keyword(o.Rest[0])) {
		return false
	}
	o.Next()
	return true
}

// End makes it a syntax error if arguments are left.
func (o *Options) End() {
	if o.More() {
		o.c.Fail(ErrSyntax)
	}
}

// NamedOptions yields the options from a position on, with their values. Each must be one of the
// known ones, and may come once. All but the one that is named bare take a value. Its errors say what is
// expected, so it is for the commands that Redis does not have.
func (c *Call) NamedOptions(from int, bare string, known ...string) iter.Seq2[string, string] {
	return func(yield func(option, value string) bool) {
		var seen []string
		for opts := c.Options(from); opts.More(); {
			arg, value := opts.Next(), ""
			option := resp.Keyword(arg)
			switch {
			case !slices.Contains(known, option):
				c.Failf("ERR syntax error at '%s': expected one of %s", Clip(arg), strings.Join(known, ", "))
			case slices.Contains(seen, option):
				c.Failf("ERR syntax error: %s may be given only once", option)
			case option == bare:
			case !opts.More():
				c.Failf("ERR syntax error: %s needs a value", option)
			default:
				value = opts.Next()
			}
			seen = append(seen, option)
			if !yield(option, value) {
				return
			}
		}
	}
}

// Database parses the number of a database.
func (c *Call) Database(arg string) int {
	db := c.Integer(arg)
	if db != int64(int32(db)) {
		c.Failf("ERR value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32)
	}
	if db < 0 || db >= limits.Databases {
		c.Fail(ErrDBRange)
	}
	if !c.State.Shards.HasDatabase(int(db)) {
		c.Fail(errOtherDatabase)
	}
	return int(db)
}

// Either parses an argument that must be one of two keywords, and reports
// whether it is the second.
func (c *Call) Either(arg, first, second string) bool {
	word := resp.Keyword(arg)
	if word != first && word != second {
		c.Fail(ErrSyntax)
	}
	return word == second
}

// ErrPatternTooLong answers a glob pattern that is past its limit.
var ErrPatternTooLong = Errorf("ERR the pattern exceeds the limit of %d bytes", limits.PatternBytes)

// Pattern parses a glob pattern.
func (c *Call) Pattern(arg string) glob.Pattern {
	if len(arg) > limits.PatternBytes {
		c.Exceed(ErrPatternTooLong)
	}
	c.Spend(patternSteps * (1 + len(arg)))
	return glob.Compile(arg)
}

// AllUnlessPositive reads a count of 0 or less as no limit.
func AllUnlessPositive(count int64) int64 {
	if count <= 0 {
		return math.MaxInt64
	}
	return count
}

// CSpaces are the bytes that C skips before a number.
const CSpaces = " \t\n\v\f\r"

// CountTrue calls f with each argument in turn, and counts the calls that return true.
func CountTrue[T any](args []T, f func(T) bool) (count int) {
	for _, arg := range args {
		if f(arg) {
			count++
		}
	}
	return count
}
