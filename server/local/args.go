package local

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// Is reports whether an argument is a keyword, in any letter case. Equal lengths
// keep out the letters beyond ASCII that fold to ASCII ones.
func Is(arg, keyword string) bool { return len(arg) == len(keyword) && strings.EqualFold(arg, keyword) }

// WrongSubcommandArity is the error for a subcommand with too many arguments.
func WrongSubcommandArity(args []string) command.Error {
	return command.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", args[1], strings.ToUpper(args[0]))
}

// CheckLabel refuses a text that cannot stand as a field of CLIENT LIST. what names it in the error.
func CheckLabel(text, what string) command.Error {
	switch {
	case len(text) > limits.ClientLabelBytes:
		return command.Errorf("ERR the name exceeds the limit of %d bytes", limits.ClientLabelBytes)
	case strings.ContainsFunc(text, func(r rune) bool { return r < '!' || r > '~' }):
		return command.Errorf("ERR %s cannot contain spaces, newlines or special characters.", what)
	}
	return ""
}
