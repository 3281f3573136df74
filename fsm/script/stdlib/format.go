package stdlib

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

const (
	formatSteps = 60
	// wholeStringBytes is the length from which Lua's %s copies a string, zeros and all.
	wholeStringBytes = 100
)

// directive is one conversion of C's printf.
type directive struct {
	flags     string
	width     int
	precision int // -1 if there is none
	verb      byte
}

func format(s *lua.State) {
	result, arg := s.Buffer(), 1
	for template := s.TextArg(1); ; {
		plain, rest, found := strings.Cut(template, "%")
		result.Add(plain)
		if !found {
			break
		}
		s.Step(formatSteps)
		if template, found = strings.CutPrefix(rest, "%"); found {
			result.Add("%")
			continue
		}
		arg++
		s.CheckArg(arg <= len(s.Args()), arg, "no value")
		var d directive
		if d, template = cutDirective(s, rest); d.verb == 'q' {
			addQuoted(s, &result, s.TextArg(arg))
		} else {
			result.Add(d.format(s, arg))
		}
	}
	s.Push(result.Value())
}

func cutDirective(s *lua.State, text string) (d directive, rest string) {
	rest = strings.TrimLeft(text, "-+ #0")
	d.flags = text[:len(text)-len(rest)]
	if len(d.flags) > len("-+ #0") {
		s.Step(len(d.flags))
		s.Errorf("invalid format (repeated flags)")
	}
	number := func() (n int) {
		for digits := 0; rest != "" && isDigit(rest[0]); digits++ {
			if digits == 2 {
				s.Errorf("invalid format (width or precision too long)")
			}
			n, rest = 10*n+int(rest[0]-'0'), rest[1:]
		}
		return n
	}
	d.width, d.precision = number(), -1
	if strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		d.precision = number()
	}
	if rest != "" {
		d.verb, rest = rest[0], rest[1:]
	}
	return d, rest
}

func (d directive) has(flag string) bool { return d.flags != "" && strings.Contains(d.flags, flag) }

func (d directive) format(s *lua.State, arg int) string {
	switch d.verb {
	case 'c':
		return lua.CString(d.pad("", string([]byte{byte(s.IntArg(arg))}), false))
	case 'd', 'i', 'o', 'u', 'x', 'X':
		return d.integer(s.NumberArg(arg))
	case 'e', 'E', 'f', 'g', 'G':
		f := s.NumberArg(arg)
		// Past 18 digits or so, strconv works on the whole decimal expansion.
		if _, power := math.Frexp(f); d.verb == 'f' || d.precision > 15 {
			s.Step(formatSteps + max(power, -power)*(1+max(power, -power)/100) + 2*d.precision)
		}
		return d.float(f)
	case 's':
		text := s.TextArg(arg)
		if d.precision >= 0 {
			text = text[:min(len(text), d.precision)]
		} else if len(text) >= wholeStringBytes {
			return text
		}
		return d.pad("", lua.CString(text), false)
	}
	s.Errorf("invalid option '%%%s' to 'format'", lua.CString(string([]byte{d.verb})))
	return ""
}

// pad brings a prefix and a body to the width, with zeros between them if that
// is allowed and asked for.
func (d directive) pad(prefix, body string, mayZero bool) string {
	switch gap := max(d.width-len(prefix)-len(body), 0); {
	case gap == 0:
		return prefix + body
	case d.has("-"):
		return prefix + body + strings.Repeat(" ", gap)
	case d.has("0") && mayZero:
		return prefix + strings.Repeat("0", gap) + body
	default:
		return strings.Repeat(" ", gap) + prefix + body
	}
}

func (d directive) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case d.has("+"):
		return "+"
	case d.has(" "):
		return " "
	}
	return ""
}

func (d directive) integer(f float64) string {
	n, prefix, base := lua.ToUint64(f), "", 10
	switch d.verb {
	case 'd', 'i':
		signed := lua.ToInt64(f)
		n, prefix = uint64(max(signed, -signed)), d.sign(signed < 0)
	case 'o':
		base = 8
	case 'x', 'X':
		base = 16
		if d.has("#") && n != 0 {
			prefix = "0x"
		}
	}
	digits := strconv.FormatUint(n, base)
	if n == 0 && d.precision == 0 {
		digits = ""
	}
	digits = strings.Repeat("0", max(d.precision-len(digits), 0)) + digits
	if d.verb == 'o' && d.has("#") && !strings.HasPrefix(digits, "0") {
		digits = "0" + digits
	}
	return d.inCase(d.pad(prefix, digits, d.precision < 0))
}

func (d directive) float(f float64) string {
	sign := d.sign(math.IsNaN(f) || math.Signbit(f))
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return d.inCase(d.pad(sign, strings.TrimPrefix(lua.FormatNumber(f), "-"), false))
	}
	if d.precision < 0 {
		d.precision = 6
	} else if d.verb == 'g' || d.verb == 'G' {
		d.precision = max(d.precision, 1)
	}
	if d.has("#") {
		return d.pad(sign, fmt.Sprintf("%#.*"+string(d.verb), d.precision, math.Abs(f)), true)
	}
	return d.pad(sign, strconv.FormatFloat(math.Abs(f), d.verb, d.precision, 64), true)
}

func (d directive) inCase(text string) string {
	if isUpper(d.verb) {
		return strings.ToUpper(text)
	}
	return text
}

// addQuoted adds a string as Lua source.
func addQuoted(s *lua.State, result *lua.Buffer, text string) {
	s.Step(2 * len(text))
	result.Add(`"`)
	for i := range len(text) {
		switch b := text[i]; b {
		case '"', '\\', '\n':
			result.AddBytes('\\', b)
		case '\r':
			result.Add(`\r`)
		case 0:
			result.Add(`\000`)
		default:
			result.AddBytes(b)
		}
	}
	result.Add(`"`)
}
