package locks

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// parseRequest parses LOCK.ACQUIRE or LOCK.ACQUIREALL.
func parseRequest(c *command.Call) lock.Request {
	from, count := 1, 1
	if c.Spec.Keys.LockCountAt > 0 {
		from, count = 2, lockCount(c)
	}
	end := from + count
	r := lock.Request{
		Names:     slices.Compact(slices.Sorted(slices.Values(c.Args[from:end]))),
		Owner:     lockOwner(c, c.Args[end]),
		TTLMillis: lockMillis(c, "ttl", 1, c.Args[end+1]),
		Caller:    c.Ticket,
	}
	for _, name := range r.Names {
		lockText(c, "name", name)
	}
	for option, value := range c.NamedOptions(end+2, "SHARED", "WAIT", "SHARED", "LIMIT", "HOLD", "NOTE") {
		switch {
		case option == "WAIT":
			r.WaitMillis = lockMillis(c, "WAIT", 0, value)
		case option == "HOLD":
			r.Hold = lockText(c, "hold", value)
		case option == "NOTE":
			r.Note = lockText(c, "note", value)
		case r.Mode != lock.Exclusive:
			c.Fail("ERR SHARED and LIMIT cannot be used together")
		case option == "SHARED":
			r.Mode = lock.Shared
		default:
			r.Mode = lock.Mode(c.AtLeast(1, value, "ERR LIMIT must be a whole number of holders, at least 1"))
		}
	}
	if c.State.Level.Has(level.Origins) {
		r.Origin = c.Origin()
	}
	if !c.CanBlock() {
		r.WaitMillis = 0
	}
	return r
}

// lockCount parses the number of names in LOCK.ACQUIREALL.
func lockCount(c *command.Call) int {
	count, ok := resp.ParseInt(c.Args[1])
	if !ok || count < 1 || count > limits.LockNames {
		c.Failf("ERR count must be the number of names, from 1 to %d", limits.LockNames)
	}
	if int(count) > len(c.Args[2:])-2 {
		c.Failf("ERR expected %d names, an owner and a ttl after the count", count)
	}
	return int(count)
}

func lockName(c *command.Call) string { return lockText(c, "name", c.Args[1]) }

// lockOwner refuses an empty owner. That is what an unset variable gives, and
// all the clients that sent it would hold the lock as one.
func lockOwner(c *command.Call, arg string) string {
	if arg == "" {
		c.Fail("ERR a lock's owner must not be empty: use a unique string, such as a UUID")
	}
	return lockText(c, "owner", arg)
}

func lockText(c *command.Call, what, arg string) string {
	if len(arg) > limits.LockTextBytes {
		c.Failf("ERR a lock's %s must be at most %d bytes long", what, limits.LockTextBytes)
	}
	return arg
}

func lockMillis(c *command.Call, what string, low int64, arg string) int64 {
	millis, ok := resp.ParseInt(arg)
	if !ok || millis < low || millis > limits.LeaseMillis {
		c.Failf("ERR %s must be a whole number of milliseconds, from %d to %d (10 years)", what, low, int64(limits.LeaseMillis))
	}
	return millis
}

func lockToken(c *command.Call, arg string) lock.Token {
	return lock.Token(c.AtLeast(0, arg, "ERR a token must be the integer that LOCK.ACQUIRE gave"))
}
