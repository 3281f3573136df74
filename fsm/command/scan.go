package command

import (
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/glob"
)

const defaultScanCount = 10

// scan is the request of any of the SCAN commands, and the page that it gathers.
type scan struct {
	call    *Call
	cursor  uint64
	count   int
	pattern glob.Pattern
	// kind is the TYPE option, if hasKind.
	kind    string
	hasKind bool

	page []string
}

// cursor parses the cursor of a scan. As in Redis it may be empty or have a sign,
// which clients that keep it in a signed integer send.
func (c *Call) cursor(arg string) uint64 {
	digits, negative := strings.CutPrefix(arg, "-")
	if !negative {
		digits = strings.TrimPrefix(arg, "+")
	}
	cursor, err := strconv.ParseUint(digits, 10, 64)
	if err != nil && arg != "" {
		c.Fail("ERR invalid cursor")
	}
	if negative {
		return -cursor
	}
	return cursor
}

// ErrPatternTooLong answers a glob pattern that is past its limit.
var ErrPatternTooLong = Errorf("ERR the pattern exceeds the limit of %d bytes", limits.PatternBytes)

// pattern parses a glob pattern.
func (c *Call) pattern(arg string) glob.Pattern {
	if len(arg) > limits.PatternBytes {
		c.exceed(ErrPatternTooLong)
	}
	c.spend(patternSteps * (1 + len(arg)))
	return glob.Compile(arg)
}

// scan parses the cursor at a position and the options after it. TYPE is an
// option of SCAN alone.
func (c *Call) scan(position int) *scan {
	s := &scan{call: c, cursor: c.cursor(c.Args[position]), count: defaultScanCount}
	pattern := "*"
	for opts := c.options(position + 1); opts.more(); {
		switch option, value := opts.keyword(), opts.next(); {
		case option == "MATCH":
			pattern = value
		case option == "COUNT":
			if s.count = int(c.integer(value)); s.count < 1 {
				c.Fail(ErrSyntax)
			}
		case option == "TYPE" && c.Spec.Name == "scan":
			s.kind, s.hasKind = value, true
		default:
			c.Fail(ErrSyntax)
		}
	}
	s.pattern = c.pattern(pattern)
	return s
}

// offer adds a name to the page, with what goes with it, if it matches.
func (s *scan) offer(name string, extra ...string) {
	s.call.spend(visitSteps + s.pattern.Steps(name))
	if s.pattern.Match(name) {
		s.page = append(append(s.page, name), extra...)
	}
}

func (s *scan) reply(c *Call, next uint64) {
	c.Reply.Array(2)
	c.Reply.Bulk(strconv.FormatUint(next, 10))
	c.Reply.Bulks(s.page)
}
