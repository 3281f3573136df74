package command

import (
	"fmt"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

// Error is the text of an error reply, starting with its code. Clients match on these texts, so an
// error that Redis also has is worded exactly as there.
type Error string

// Errorf formats an Error. Like Redis, it drops the line ends that it would end in.
func Errorf(format string, args ...any) Error {
	return Error(strings.TrimRight(fmt.Sprintf(format, args...), "\r\n"))
}

// The errors that many commands give.
const (
	ErrSyntax        Error = "ERR syntax error"
	ErrWrongType     Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrNotInteger    Error = "ERR value is not an integer or out of range"
	ErrNotFloat      Error = "ERR value is not a valid float"
	ErrNoSuchKey     Error = "ERR no such key"
	ErrOverflow      Error = "ERR increment or decrement would overflow"
	ErrDBRange       Error = "ERR DB index is out of range"
	ErrBadData       Error = "ERR Bad data format"
	ErrNumKeys       Error = "ERR numkeys should be greater than 0"
	ErrNegativeCount Error = "ERR value is out of range, must be positive"
	ErrOOM           Error = "OOM command not allowed when used memory > 'maxmemory'."

	errInternal Error = "ERR internal error: the command may have been applied in part"
)

// ReplyTooLarge answers a command whose reply would pass a limit.
func ReplyTooLarge(limit int64) Error {
	return Errorf("ERR the reply would exceed the limit of %d MiB: ask for less at a time", limit/limits.MiB)
}

// WrongArity is the error for a request with too few or too many arguments.
func WrongArity(name string) Error {
	return Errorf("ERR wrong number of arguments for '%s' command", name)
}
