package resp

import (
	"strconv"
	"strings"
)

const inlineSpace = " \t\r\n\v\f"

// SplitInline splits a line into arguments as a person types them. Double quotes
// allow the escapes \n, \r, \t, \a, \b and \xHH, and single quotes allow \'. It
// reports false if a quote is not closed, or is not the end of its argument.
func SplitInline(line string) (args []string, ok bool) {
	for {
		if line = strings.TrimLeft(line, inlineSpace); line == "" {
			return args, true
		}
		end := strings.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			return append(args, line), true
		}
		arg := line[:end]
		if line = line[end:]; line[0] == '"' || line[0] == '\'' {
			var quoted string
			if quoted, line, ok = unquote(line); !ok {
				return nil, false
			}
			arg += quoted
		}
		args = append(args, arg)
	}
}

// unquote reads the quoted text that s starts with.
func unquote(s string) (text, rest string, ok bool) {
	var out []byte
	quote := s[0]
	for i := 1; i < len(s); i++ {
		b := s[i]
		switch {
		case b == quote:
			rest = s[i+1:]
			return string(out), rest, rest == "" || strings.IndexByte(inlineSpace, rest[0]) >= 0
		case b != '\\' || i+1 == len(s):
		case quote == '"':
			var size int
			b, size = unescape(s[i+1:])
			i += size
		case s[i+1] == quote:
			b = quote
			i++
		}
		out = append(out, b)
	}
	return "", "", false
}

// unescape reads what follows a backslash.
func unescape(s string) (b byte, size int) {
	if len(s) >= 3 && s[0] == 'x' {
		if code, err := strconv.ParseUint(s[1:3], 16, 8); err == nil {
			return byte(code), 3
		}
	}
	if i := strings.IndexByte("nrtab", s[0]); i >= 0 {
		return "\n\r\t\a\b"[i], 1
	}
	return s[0], 1
}
