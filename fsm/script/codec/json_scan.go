package codec

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

// token is a kind of token, or the fault that was found in place of one.
type token uint8

const (
	tokenObjectBegin token = iota + 1
	tokenObjectEnd
	tokenArrayBegin
	tokenArrayEnd
	tokenColon
	tokenComma
	tokenString
	tokenNumber
	tokenBoolean
	tokenNull
	tokenEnd
	faultToken
	faultNumber
	faultUnfinished
	faultEscape
	faultUnicode
)

// tokenNames are those of cjson's errors.
var tokenNames = [...]string{
	tokenObjectBegin: "T_OBJ_BEGIN", tokenObjectEnd: "T_OBJ_END", tokenArrayBegin: "T_ARR_BEGIN", tokenArrayEnd: "T_ARR_END",
	tokenColon: "T_COLON", tokenComma: "T_COMMA", tokenEnd: "T_END",
	tokenString: "T_STRING", tokenNumber: "T_NUMBER", tokenBoolean: "T_BOOLEAN", tokenNull: "T_NULL",
	faultToken: "invalid token", faultNumber: "invalid number", faultUnfinished: "unexpected end of string",
	faultEscape: "invalid escape code", faultUnicode: "invalid unicode escape code",
}

var punctuation = [256]token{
	'{': tokenObjectBegin, '}': tokenObjectEnd, '[': tokenArrayBegin, ']': tokenArrayEnd, ':': tokenColon, ',': tokenComma,
}

func (t token) hasValue() bool { return tokenString <= t && t <= tokenNull }

type jsonScanner struct {
	s       *lua.State
	text    string
	at      int
	lenient bool // about numbers: hexadecimal, inf, nan, a plus sign and leading zeros

	// Where the last token or fault is, and the value of the last token that has one.
	tokenAt int
	scanned lua.Value
}

// peek returns a byte of the rest, or 0 past its end. A zero byte ends the text.
func (c *jsonScanner) peek(i int) byte {
	if c.at+i >= len(c.text) {
		return 0
	}
	return c.text[c.at+i]
}

func (c *jsonScanner) take(t token, size int, value lua.Value) token {
	c.at, c.scanned = c.at+size, value
	return t
}

func (c *jsonScanner) fault(t token) token {
	c.tokenAt = c.at
	return t
}

func (c *jsonScanner) next() token {
	c.s.Step(valueSteps)
	first := c.peek(0)
	for ; first == ' ' || first == '\t' || first == '\n' || first == '\r'; first = c.peek(0) {
		c.at++
	}
	c.tokenAt = c.at
	if t := punctuation[first]; t != 0 {
		c.at++
		return t
	}
	switch rest := c.text[c.at:]; {
	case first == 0:
		return tokenEnd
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
	return faultToken
}

func isDigit(b byte) bool    { return '0' <= b && b <= '9' }
func isHexDigit(b byte) bool { return isDigit(b) || ('a' <= b|0x20 && b|0x20 <= 'f') }

func (c *jsonScanner) hasWord(i int, word string) bool {
	start := min(c.at+i, len(c.text))
	return strings.EqualFold(c.text[start:min(start+len(word), len(c.text))], word)
}

// number takes as much as C's strtod would.
func (c *jsonScanner) number() token {
	start := c.skipSign(0)
	end, isJSON := 0, false
	switch first := c.peek(start); {
	case '1' <= first && first <= '9':
		end, isJSON = c.skipNumeral(start, isDigit, 'e'), true
	case c.hasWord(start, "infinity"):
		end = start + len("infinity")
	case c.hasWord(start, "inf"), c.hasWord(start, "nan"):
		end = start + len("inf")
	case c.hasWord(start, "0x") && isHexDigit(c.peek(start+2)):
		end = c.skipNumeral(start+2, isHexDigit, 'p')
	default:
		end, isJSON = c.skipNumeral(start, isDigit, 'e'), first != '0' || !isDigit(c.peek(start+1))
	}
	f, ok := c.s.ToNumber(lua.String(c.text[c.at : c.at+end]))
	if !ok || (!isJSON && !c.lenient) {
		return faultNumber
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

func (c *jsonScanner) quoted() token {
	start, unescaped := c.at, c.s.Buffer()
	for c.at++; ; {
		plain := c.at
		c.at += c.skip(0, func(b byte) bool { return b != '"' && b != '\\' && b != 0 })
		if c.peek(0) == '"' && plain == start+1 {
			return c.take(tokenString, 1, lua.String(c.text[plain:c.at]))
		}
		c.s.Step(valueSteps)
		unescaped.Add(c.text[plain:c.at])
		switch letter := strings.IndexByte(escapeLetters, c.peek(1)); {
		case c.peek(0) == 0:
			return c.fault(faultUnfinished)
		case c.peek(0) == '"':
			return c.take(tokenString, 1, unescaped.Value())
		case letter >= 0:
			unescaped.AddBytes(escapedBytes[letter])
			c.at += 2
		case c.peek(1) != 'u':
			return c.fault(faultEscape)
		case !c.unicode(&unescaped):
			return c.fault(faultUnicode)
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
