package resp

import "strings"

// longestKeyword is more than the length of any option's name.
const longestKeyword = 32

// Keyword returns an argument in upper case, to be compared with the names of
// options. Only ASCII letters have a case, and a long argument is no keyword.
func Keyword(arg string) string {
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
