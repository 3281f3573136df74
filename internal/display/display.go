// Package display shows people text that may have any bytes in it.
package display

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text quotes text that would break a line, drive a terminal, or look like other text.
func Text(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
