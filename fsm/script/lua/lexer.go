package lua

import (
	"fmt"
	"strings"
)

// The kinds of token that are not spelled out. Any other kind is the token's text.
const (
	tokenName   = "<name>"
	tokenNumber = "<number>"
	tokenString = "<string>"
	tokenEOF    = "<eof>"
)

type token struct {
	kind  string
	text  string // as an error quotes it
	value Value  // of a number or a string
}

// syntaxError travels as a panic, from where it is found to Compile.
type syntaxError string

func (e syntaxError) Error() string { return string(e) }

type lexer struct {
	label string
	rest  string
	line  int
	steps int // what the numbers cost to read
}

func (l *lexer) fail(problem, near string) {
	if near != "" {
		problem += " near '" + CString(near) + "'"
	}
	panic(syntaxError(fmt.Sprintf("%s:%d: %s", l.label, l.line, problem)))
}

func isDigit(b byte) bool   { return '0' <= b && b <= '9' }
func isLetter(b byte) bool  { return 'a' <= b|0x20 && b|0x20 <= 'z' || b == '_' }
func isNewline(b byte) bool { return b == '\n' || b == '\r' }

// peek returns a byte of the rest, or 0 past its end.
func (l *lexer) peek(i int) byte {
	if i >= len(l.rest) {
		return 0
	}
	return l.rest[i]
}

func (l *lexer) take(n int) (text string) {
	text, l.rest = l.rest[:n], l.rest[n:]
	return text
}

// wordEnd returns where the letters and digits from a position on end.
func (l *lexer) wordEnd(i int) int {
	for isLetter(l.peek(i)) || isDigit(l.peek(i)) {
		i++
	}
	return i
}

// takeNewline takes CR, LF or one of each.
func (l *lexer) takeNewline() {
	if first := l.take(1)[0]; isNewline(l.peek(0)) && l.peek(0) != first {
		l.take(1)
	}
	l.line++
}

func (l *lexer) next() token {
	l.skipSpace()
	switch b := l.peek(0); {
	case l.rest == "":
		return token{kind: tokenEOF, text: tokenEOF}
	case isLetter(b):
		return word(l.take(l.wordEnd(0)))
	case isDigit(b) || (b == '.' && isDigit(l.peek(1))):
		return l.number()
	case b == '"' || b == '\'':
		return l.quotedString()
	case b == '[' && (l.peek(1) == '[' || l.peek(1) == '='):
		level, ok := l.bracket('[')
		if !ok {
			l.fail("invalid long string delimiter", l.rest[:level+1])
		}
		open, text := l.rest[:level+2], l.longText(level, "string")
		return token{kind: tokenString, text: open + text + strings.ReplaceAll(open, "[", "]"), value: Key(text)}
	case b == 0: // which Lua's errors do not name
		return token{kind: l.take(1)}
	case b < ' ' || b == 0x7f:
		return token{kind: l.take(1), text: fmt.Sprintf("char(%d)", b)}
	}
	text := l.take(l.symbolLength())
	return token{kind: text, text: text}
}

func (l *lexer) symbolLength() int {
	switch first, second := l.peek(0), l.peek(1); {
	case strings.HasPrefix(l.rest, "..."):
		return 3
	case first == '.' && second == '.', second == '=' && strings.IndexByte("=~<>", first) >= 0:
		return 2
	}
	return 1
}

func word(text string) token {
	switch text {
	case "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "if", "in",
		"local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while":
		return token{kind: text, text: text}
	}
	return token{kind: tokenName, text: text}
}

func (l *lexer) skipSpace() {
	for {
		switch b := l.peek(0); {
		case isNewline(b):
			l.takeNewline()
		case strings.IndexByte(Spaces, b) >= 0:
			l.take(1)
		case b == '-' && l.peek(1) == '-':
			l.take(2)
			if level, ok := l.bracket('['); ok {
				l.longText(level, "comment")
			} else if end := strings.IndexAny(l.rest, "\r\n"); end >= 0 {
				l.take(end)
			} else {
				l.rest = ""
			}
		default:
			return
		}
	}
}

// bracket reports whether the rest starts with a long bracket, such as [==[, and
// how many equals signs it has.
func (l *lexer) bracket(b byte) (level int, ok bool) {
	if l.peek(0) != b {
		return 0, false
	}
	for l.peek(level+1) == '=' {
		level++
	}
	return level, l.peek(level+1) == b
}

// longText takes a string or a comment with its long brackets.
func (l *lexer) longText(level int, what string) string {
	l.take(level + 2)
	if isNewline(l.peek(0)) {
		l.takeNewline()
	}
	var text strings.Builder
	for {
		switch closing, ok := l.bracket(']'); {
		case ok && closing == level:
			l.take(level + 2)
			return text.String()
		case l.rest == "":
			l.fail("unfinished long "+what, tokenEOF)
		case isNewline(l.peek(0)):
			l.takeNewline()
			text.WriteByte('\n')
		default:
			text.WriteString(l.take(1))
		}
	}
}

func (l *lexer) number() token {
	end := 0
	for isDigit(l.peek(end)) || l.peek(end) == '.' {
		end++
	}
	if l.peek(end)|0x20 == 'e' && (l.peek(end+1) == '+' || l.peek(end+1) == '-') {
		end += 2
	}
	text := l.take(l.wordEnd(end))
	f, steps, ok := parseNumber(text)
	l.steps += steps
	if !ok {
		l.fail("malformed number", text)
	} else if l.steps > maxNumberSteps {
		l.fail("chunk has too many long numbers", "")
	}
	return token{kind: tokenNumber, text: text, value: Number(f)}
}

func (l *lexer) quotedString() token {
	quote := l.take(1)[0]
	text := []byte{quote}
	for {
		switch b := l.peek(0); {
		case l.rest == "":
			l.fail("unfinished string", tokenEOF)
		case isNewline(b):
			l.fail("unfinished string", string(text))
		case b == '\\':
			l.take(1)
			text = l.escape(text)
		default:
			text = append(text, l.take(1)...)
			if b == quote {
				quoted := string(text)
				return token{kind: tokenString, text: quoted, value: Key(quoted[1 : len(quoted)-1])}
			}
		}
	}
}

// escape appends the byte that the text after a backslash stands for.
func (l *lexer) escape(text []byte) []byte {
	switch b := l.peek(0); {
	case l.rest == "":
		return text
	case isNewline(b):
		l.takeNewline()
		return append(text, '\n')
	case isDigit(b):
		code := 0
		for digits := 0; digits < 3 && isDigit(l.peek(0)); digits++ {
			code = 10*code + int(l.take(1)[0]-'0')
		}
		if code > 0xff {
			l.fail("escape sequence too large", string(text))
		}
		return append(text, byte(code))
	}
	b := l.take(1)[0]
	if i := strings.IndexByte("abfnrtv", b); i >= 0 {
		b = "\a\b\f\n\r\t\v"[i]
	}
	return append(text, b)
}
