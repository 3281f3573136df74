package codec

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

// The kinds of token, as cjson's errors name them. A faulty token's kind is its fault.
const (
	tokenObjectBegin = "T_OBJ_BEGIN"
	tokenObjectEnd   = "T_OBJ_END"
	tokenArrayBegin  = "T_ARR_BEGIN"
	tokenArrayEnd    = "T_ARR_END"
	tokenColon       = "T_COLON"
	tokenComma       = "T_COMMA"
	tokenString      = "T_STRING"
	tokenNumber      = "T_NUMBER"
	tokenBoolean     = "T_BOOLEAN"
	tokenNull        = "T_NULL"
	tokenEnd         = "T_END"
)

type jsonToken struct {
	kind  string
	at    int
	value lua.Value
}

type jsonScanner struct {
	s       *lua.State
	text    string
	at      int
	lenient bool // about numbers: hexadecimal, inf, nan, a plus sign and leading zeros
}

// peek returns a byte of the rest, or 0 past its end. A zero byte ends the text.
func (c *jsonScanner) peek(i int) byte {
	if c.at+i >= len(c.text) {
		return 0
	}
	return c.text[c.at+i]
}

func (c *jsonScanner) take(kind string, size int, value lua.Value) jsonToken {
	c.at += size
	return jsonToken{kind, c.at - size, value}
}

func (c *jsonScanner) fault(what string) jsonToken { return jsonToken{kind: what, at: c.at} }

func (c *jsonScanner) next() jsonToken {
	c.s.Step(valueSteps)
	for b := c.peek(0); b == ' ' || b == '\t' || b == '\n' || b == '\r'; b = c.peek(0) {
		c.at++
	}
	first, rest := c.peek(0), c.text[c.at:]
	if i := strings.IndexByte("{}[]:,", first); i >= 0 {
		return c.take([...]string{tokenObjectBegin, tokenObjectEnd, tokenArrayBegin, tokenArrayEnd, tokenColon, tokenComma}[i], 1, lua.Nil)
	}
	switch {
	case first == 0:
		return c.take(tokenEnd, 0, lua.Nil)
	case first == '"':
		return c.quoted()
	case strings.HasPrefix(rest, "true"):
		return c.take(tokenBoolean, len("true"), lua.True)
	case strings.HasPrefix(rest, "false"):
		return c.take(tokenBoolean, len("false"), lua.False)
	case strings.HasPrefix(rest, "null"):
		return c.take(tokenNull, len("null"), lua.Null)
	case first == '-' || isDigit(first), c.lenient && (first == '+' || c.hasWord(0, "inf") || c.hasWord(0, "nan")):
		return c.number()
	}
	return c.fault("invalid token")
}

func isDigit(b byte) bool    { return '0' <= b && b <= '9' }
func isHexDigit(b byte) bool { return isDigit(b) || ('a' <= b|0x20 && b|0x20 <= 'f') }

func (c *jsonScanner) hasWord(i int, word string) bool {
	start := min(c.at+i, len(c.text))
	return strings.EqualFold(c.text[start:min(start+len(word), len(c.text))], word)
}

// number takes as much as C's strtod would.
func (c *jsonScanner) number() jsonToken {
	start := c.skipSign(0)
	end, isJSON := 0, false
	switch {
	case c.hasWord(start, "infinity"):
		end = start + len("infinity")
	case c.hasWord(start, "inf"), c.hasWord(start, "nan"):
		end = start + len("inf")
	case c.hasWord(start, "0x") && isHexDigit(c.peek(start+2)):
		end = c.skipNumeral(start+2, isHexDigit, 'p')
	default:
		end, isJSON = c.skipNumeral(start, isDigit, 'e'), c.peek(start) != '0' || !isDigit(c.peek(start+1))
	}
	f, ok := c.s.ToNumber(lua.String(c.text[c.at : c.at+end]))
	if !ok || (!isJSON && !c.lenient) {
		return c.fault("invalid number")
	}
	return c.take(tokenNumber, end, lua.Number(f))
}

func (c *jsonScanner) skipSign(i int) int {
	if c.peek(i) == '-' || c.peek(i) == '+' {
		i++
	}
	return i
}

func (c *jsonScanner) skip(i int, is func(byte) bool) int {
	for is(c.peek(i)) {
		i++
	}
	return i
}

func (c *jsonScanner) skipNumeral(i int, is func(byte) bool, exponentMark byte) int {
	if i = c.skip(i, is); c.peek(i) == '.' {
		i = c.skip(i+1, is)
	}
	if digits := c.skipSign(i + 1); c.peek(i)|0x20 == exponentMark && isDigit(c.peek(digits)) {
		return c.skip(digits, isDigit)
	}
	return i
}

func (c *jsonScanner) quoted() jsonToken {
	start, unescaped := c.at, c.s.Buffer()
	for c.at++; ; {
		plain := c.at
		c.at += c.skip(0, func(b byte) bool { return b != '"' && b != '\\' && b != 0 })
		if c.peek(0) == '"' && plain == start+1 {
			c.at++
			return jsonToken{tokenString, start, lua.String(c.text[plain : c.at-1])}
		}
		c.s.Step(valueSteps)
		unescaped.Add(c.text[plain:c.at])
		switch letter := strings.IndexByte(escapeLetters, c.peek(1)); {
		case c.peek(0) == 0:
			return c.fault("unexpected end of string")
		case c.peek(0) == '"':
			c.at++
			return jsonToken{tokenString, start, unescaped.Value()}
		case letter >= 0:
			unescaped.AddBytes(escapedBytes[letter])
			c.at += 2
		case c.peek(1) != 'u':
			return c.fault("invalid escape code")
		case !c.unicode(&unescaped):
			return c.fault("invalid unicode escape code")
		}
	}
}

// unicode takes \uXXXX, or a surrogate pair of them.
func (c *jsonScanner) unicode(out *lua.Buffer) bool {
	const size = len(`\uXXXX`)
	unit := func(i int) rune {
		if c.peek(i) != '\\' || c.peek(i+1) != 'u' || c.at+i+size > len(c.text) {
			return -1
		}
		n, err := strconv.ParseUint(c.text[c.at+i+2:c.at+i+size], 16, 16)
		if err != nil {
			return -1
		}
		return rune(n)
	}
	r, taken := unit(0), size
	if utf16.IsSurrogate(r) {
		r, taken = utf16.DecodeRune(r, unit(size)), 2*size
		if r == utf8.RuneError {
			return false
		}
	}
	if r < 0 {
		return false
	}
	out.Add(string(r))
	c.at += taken
	return true
}
