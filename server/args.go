package server

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// is reports whether an argument is a keyword, in any letter case. Equal lengths
// keep out the letters beyond ASCII that fold to ASCII ones.
func is(arg, keyword string) bool { return len(arg) == len(keyword) && strings.EqualFold(arg, keyword) }

// checkPattern refuses a pattern that would be too slow to match.
func checkPattern(pattern string) command.Error {
	if len(pattern) > limits.PatternBytes {
		return command.Errorf("ERR the pattern exceeds the limit of %d bytes", limits.PatternBytes)
	}
	return ""
}

// errorOf turns what the cluster returns into a reply.
func errorOf(err error) command.Error {
	switch {
	case err == nil:
		return ""
	case isOutage(err):
		return command.Error(err.Error())
	}
	return command.Errorf("ERR %v", err)
}

func (c *conn) textField(name, value string) {
	c.reply.Bulk(name)
	c.reply.Bulk(value)
}

func (c *conn) numberField(name string, value int64) {
	c.reply.Bulk(name)
	c.reply.Int(value)
}
