package command

import (
	"strconv"

	"github.com/latchkey-kv/latchkey/internal/glob"
)

const defaultScanCount = 10

// scan is the request of any of the SCAN commands, and the page that it gathers.
type scan struct {
	cursor  uint64
	count   int
	pattern string
	// kind is the TYPE option, if hasKind.
	kind    string
	hasKind bool

	page []string
}

// cursor parses the cursor of a scan.
func (c *Call) cursor(arg string) uint64 {
	cursor, err := strconv.ParseUint(arg, 10, 64)
	if err != nil {
		c.Fail("ERR invalid cursor")
	}
	return cursor
}

// scan parses the cursor at a position and the options after it. TYPE is an
// option of SCAN alone.
func (c *Call) scan(position int) *scan {
	s := &scan{cursor: c.cursor(c.Args[position]), count: defaultScanCount, pattern: "*"}
	for opts := c.options(position + 1); opts.more(); {
		switch option, value := opts.keyword(), opts.next(); {
		case option == "MATCH":
			s.pattern = value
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
	return s
}

// offer adds a name to the page, with what goes with it, if it matches.
func (s *scan) offer(name string, extra ...string) {
	if glob.Match(s.pattern, name) {
		s.page = append(append(s.page, name), extra...)
	}
}

func (s *scan) reply(c *Call, next uint64) {
	c.Reply.Array(2)
	c.Reply.Bulk(strconv.FormatUint(next, 10))
	c.Reply.Bulks(s.page)
}
