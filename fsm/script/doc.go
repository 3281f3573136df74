// Package script runs Lua as Redis does, and keeps the scripts and libraries that
// are replicated state. It knows no command: a script reaches those through a Host.
//
// Every run starts afresh, with frozen globals, so its result follows from its
// source, its arguments, its budget and what the Host answers. The caches of
// compiled code and of idle sandboxes belong to the process, and save only time.
//
// The errors of this package are the texts of error replies, code and all.
package script

import "fmt"

type refusal string

func (r refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }
