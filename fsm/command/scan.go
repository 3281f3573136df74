package command

import (
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/redis/glob"
	"github.com/latchkey-kv/latchkey/resp"
)

const defaultScanCount = 10

// Scan is the request of any of the SCAN commands, and the page that it gathers.
type Scan struct {
	call    *Call
	Cursor  uint64
	Count   int
	pattern glob.Pattern
	// Kind is the TYPE option, if HasKind.
	Kind    string
	HasKind bool
	// NoValues is HSCAN's option.
	NoValues bool

	Page []string
}

// parseCursor parses the cursor of a scan, as C's strtoull does: after any space, and with a sign.
// Level 1 takes an empty one and a negative integer too, but no space.
func parseCursor(c *Call, arg string) uint64 {
	const errCursor Error = "ERR invalid cursor"
	if c.Has(level.Redis8) {
		if n, isInteger := resp.ParseInt(arg); isInteger && n < 0 {
			c.Fail(errCursor)
		}
		arg, _, _ = strings.Cut(strings.TrimLeft(arg, CSpaces), "\x00")
	} else if arg == "" {
		return 0
	}
	digits, negative := strings.CutPrefix(arg, "-")
	if !negative {
		digits = strings.TrimPrefix(arg, "+")
	}
	cursor, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		c.Fail(errCursor)
	}
	if negative {
		return -cursor
	}
	return cursor
}

// ParseScan parses the cursor at a position and the options after it.
func ParseScan(c *Call, position int, takesType bool) *Scan {
	return parseScan(c, position, takesType, false)
}

func parseScan(c *Call, position int, takesType, hasValues bool) *Scan {
	s := &Scan{call: c, Cursor: parseCursor(c, c.Args[position]), Count: defaultScanCount}
	pattern := "*"
	for opts := c.Options(position + 1); opts.More(); {
		if c.Has(level.Redis8) && opts.Take("NOVALUES") {
			if !hasValues {
				c.Fail("ERR NOVALUES option can only be used in HSCAN")
			}
			s.NoValues = true
			continue
		}
		switch option, value := opts.Keyword(), opts.Next(); {
		case option == "MATCH":
			pattern = value
		case option == "COUNT":
			if s.Count = int(c.Integer(value)); s.Count < 1 {
				c.Fail(ErrSyntax)
			}
		case option == "TYPE" && takesType:
			s.Kind, s.HasKind = value, true
		default:
			c.Fail(ErrSyntax)
		}
	}
	s.pattern = c.Pattern(pattern)
	return s
}

// NewScan returns the scan of a pattern, for a command that has no cursor.
func NewScan(c *Call, pattern string) *Scan { return &Scan{call: c, pattern: c.Pattern(pattern)} }

// Offer adds a name to the page, followed by any extra values, if the name matches the pattern.
func (s *Scan) Offer(name string, extra ...string) {
	s.call.Spend(VisitSteps + s.pattern.Steps(name))
	if s.pattern.Match(name) {
		s.Page = append(append(s.Page, name), extra...)
	}
}

// Reply answers with the next cursor and the page.
func (s *Scan) Reply(next uint64) {
	s.call.Reply.Array(2)
	s.call.Reply.Bulk(strconv.FormatUint(next, 10))
	s.call.Reply.Bulks(s.Page)
}

// ScanContainer answers "key cursor [options]" with the page that walk offers, and the cursor
// that it returns. As in Redis, the options are not checked if the key is missing.
func ScanContainer[T keyspace.Object](c *Call, kind keyspace.KindOf[T], walk func(T, *Scan) (next uint64)) {
	s, next := &Scan{call: c, Cursor: parseCursor(c, c.Args[2])}, uint64(0)
	if container := Read(c, kind, c.Args[1]); container.Len() > 0 {
		s = parseScan(c, 2, false, kind.Kind == keyspace.Hash.Kind)
		next = walk(container, s)
	}
	s.Reply(next)
}
