package trace

import (
	"fmt"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

// quotesBytes is what an argument takes in a line, beside its text.
const quotesBytes = len(` ""`)

// formatLine returns a status reply in Redis's form, which has only printable ASCII whatever the arguments hold:
//
//	+1700000000.000123 [0 127.0.0.1:50000] "SET" "key" "two\nlines"
//
// What does not fit in limits.MonitoredBytes is counted, in the words of the slow log.
func formatLine(at time.Time, db int, sender string, args []string) []byte {
	const usualBytes = 128
	line := fmt.Appendf(make([]byte, 0, usualBytes), "+%d.%06d [%d %s]", at.Unix(), at.Nanosecond()/1000, db, sender)
	room := limits.MonitoredBytes
	for i, arg := range args {
		if room <= 0 {
			line = fmt.Appendf(line, ` "... (%d more arguments)"`, len(args)-i)
			break
		}
		line = appendEscaped(append(line, ' ', '"'), arg[:min(len(arg), room)])
		if len(arg) > room {
			line = fmt.Appendf(line, "... (%d more bytes)", len(arg)-room)
		}
		line = append(line, '"')
		room -= len(arg) + quotesBytes
	}
	return append(line, '\r', '\n')
}

func appendEscaped(line []byte, text string) []byte {
	const special, letters, digits = "\"\\\n\r\t\a\b", `"\nrtab`, "0123456789abcdef"
	for i := range len(text) {
		b := text[i]
		if ' ' <= b && b <= '~' && b != '"' && b != '\\' {
			line = append(line, b)
		} else if place := strings.IndexByte(special, b); place >= 0 {
			line = append(line, '\\', letters[place])
		} else {
			line = append(line, '\\', 'x', digits[b>>4], digits[b&0xf])
		}
	}
	return line
}
