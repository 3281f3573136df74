package command

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/resp"
)

// longestKeyword is more than the length of any option's name.
const longestKeyword = 32

// integer parses an argument that must be an integer.
func (c *Call) integer(arg string) int64 { return c.integerOr(arg, ErrNotInteger) }

// integerOr is integer with an error of the command's own.
func (c *Call) integerOr(arg string, err Error) int64 {
	n, ok := resp.ParseInt(arg)
	if !ok {
		c.Fail(err)
	}
	return n
}

// atLeast parses an integer, and gives err unless it is one, of at least low.
func (c *Call) atLeast(low int64, arg string, err Error) int64 {
	n := c.integerOr(arg, err)
	if n < low {
		c.Fail(err)
	}
	return n
}

// float parses an argument that must be a number. It may be infinite.
func (c *Call) float(arg string) float64 { return c.floatOr(arg, ErrNotFloat) }

// floatOr is float with an error of the command's own.
func (c *Call) floatOr(arg string, err Error) float64 {
	f, ok := parseFloat(arg)
	if !ok {
		c.Fail(err)
	}
	return f
}

// parseFloat reads a number as C's strtod does, but refuses NaN, surrounding
// space, and what is too large or too small for a float64.
func parseFloat(s string) (float64, bool) {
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
		if exponentMarks = "pP"; !strings.ContainsAny(s, exponentMarks) {
			s += "p0" // Go wants an exponent on a hexadecimal number, and C does not
		}
	}
	if mark := strings.IndexAny(s, exponentMarks); mark >= 0 {
		return s, s[:mark], s[mark+1:]
	}
	return s, s, ""
}

func isAllZeros(digits string) bool { return strings.Trim(digits, "+-0.xX") == "" }

// keyword returns an argument in upper case, to be compared with the names of
// options. Only ASCII letters have a case, and a long argument is no keyword.
func keyword(arg string) string {
	if len(arg) > longestKeyword {
		return ""
	}
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' {
			return r - ('a' - 'A')
		}
		return r
	}, arg)
}

// hasKeyword reports whether any of the arguments is the keyword.
func hasKeyword(args []string, word string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return keyword(arg) == word })
}

// options steps through the optional arguments of a command.
type options struct {
	c    *Call
	rest []string
}

// options returns the arguments from a position on.
func (c *Call) options(from int) options { return options{c, c.Args[from:]} }

func (o *options) more() bool { return len(o.rest) > 0 }

// next takes an argument. It is a syntax error if there is none.
func (o *options) next() string {
	if !o.more() {
		o.c.Fail(ErrSyntax)
	}
	arg := o.rest[0]
	o.rest = o.rest[1:]
	return arg
}

// keyword takes an argument as the name of an option.
func (o *options) keyword() string { return keyword(o.next()) }

// take takes the next argument if it is this keyword.
func (o *options) take(name string) bool {
	if !o.more() || keyword(o.rest[0]) != name {
		return false
	}
	o.next()
	return true
}

// end makes it a syntax error if arguments are left.
func (o *options) end() {
	if o.more() {
		o.c.Fail(ErrSyntax)
	}
}
