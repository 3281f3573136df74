package replication

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/latchkey-kv/latchkey/resp"
)

var errWholeScripts = errors.New("it sends whole scripts in place of their effects, which might differ here: " +
	"run DEBUG LUA-ALWAYS-REPLICATE-COMMANDS 1 on it, or take lua-replicate-commands no out of its configuration")

// Rewrite returns the arguments that have the command's effect when a client sends them, or none
// if it needs no replay. The source ran the command at least age ago.
func (c Command) Rewrite(age time.Duration) ([]string, error) {
	args := c.Args
	switch name := resp.Keyword(args[0]); {
	case name == "EVAL" || name == "EVALSHA":
		return nil, errWholeScripts
	case name == "SCRIPT": // Redis 6's cache, which clients fill again
		return nil, nil
	case len(args) < 3:
	case name == "PEXPIREAT": // its condition held there
		return args[:3], nil
	case name == "XADD" || name == "XTRIM":
		return rewriteStreamOptions(args), nil

	// Only Redis 6 sends a TTL and not a deadline.
	case name == "EXPIRE" || name == "PEXPIRE":
		return []string{"PEXPIRE", args[1], millisLeft(args[2], name == "EXPIRE", age)}, nil
	case (name == "SETEX" || name == "PSETEX") && len(args) == 4:
		return []string{"PSETEX", args[1], millisLeft(args[2], name == "SETEX", age), args[3]}, nil
	case name == "SET":
		return rewriteSet(args, age), nil
	case name == "RESTORE" && len(args) >= 4 && args[2] != "0" && !slices.ContainsFunc(args[4:], isAny("ABSTTL")):
		return slices.Concat(args[:2], []string{millisLeft(args[2], false, age)}, args[3:]), nil
	}
	return args, nil
}

func rewriteSet(args []string, age time.Duration) []string {
	for i := 3; i+1 < len(args); i++ {
		switch option := resp.Keyword(args[i]); option {
		case "EX", "PX":
			return []string{"PSETEX", args[1], millisLeft(args[i+1], option == "EX", age), args[2]}
		case "IFEQ", "IFNE", "IFDEQ", "IFDNE": // what follows is a value, which may spell an option
			i++
		}
	}
	return args
}

// rewriteStreamOptions is for the options of XADD and XTRIM that only a replica takes as they come.
// A source sends a trim with ~ as the exact trim that it came to, but leaves in its LIMIT. It sends
// IDMP with the ID that the entry got, or with * if the message was a repeat and added nothing.
func rewriteStreamOptions(args []string) []string {
	for i := 2; i+1 < len(args); i++ {
		switch resp.Keyword(args[i]) {
		case "LIMIT":
			args = slices.Concat(args[:i], args[i+2:])
			i--
		case "MAXLEN", "MINID":
			if i++; args[i] == "=" || args[i] == "~" {
				i++
			}
		case "IDMP":
			i++
			fallthrough
		case "IDMPAUTO":
			i = min(i+2, len(args))
			args = slices.Concat(args[:i], []string{"FORCE"}, args[i:])
		case "NOMKSTREAM", "KEEPREF", "DELREF", "ACKED":
		case "*":
			return nil
		default: // the entry's ID
			return args
		}
	}
	return args
}

// millisLeft is never less than 1, since the source deletes the key when its time comes.
func millisLeft(ttl string, inSeconds bool, age time.Duration) string {
	n, isNumber := resp.ParseInt(ttl)
	if !isNumber || n <= 0 {
		return ttl
	}
	if inSeconds {
		n = min(n, math.MaxInt64/1000) * 1000
	}
	return strconv.FormatInt(max(n-age.Milliseconds(), 1), 10)
}

func isAny(keywords ...string) func(arg string) bool {
	return func(arg string) bool { return slices.Contains(keywords, resp.Keyword(arg)) }
}

// IsGlobal reports whether the command does the same in whatever database it is sent.
func (c Command) IsGlobal() bool {
	return isAny("FLUSHALL", "FUNCTION", "PUBLISH", "SPUBLISH", "SCRIPT")(c.Args[0])
}

// Databases returns those that a command which is not global reads or writes.
func (c Command) Databases() []int {
	number := func(i int) int {
		db, _ := strconv.Atoi(c.Args[i]) // the source has taken it
		return db
	}
	switch name := resp.Keyword(c.Args[0]); {
	case name == "SWAPDB" && len(c.Args) == 3:
		return []int{number(1), number(2)}
	case name == "MOVE" && len(c.Args) >= 3:
		return []int{c.DB, number(2)}
	case name == "COPY":
		for i := len(c.Args) - 2; i >= 3; i-- {
			if isAny("DB")(c.Args[i]) {
				return []int{c.DB, number(i + 1)}
			}
		}
	}
	return []int{c.DB}
}
