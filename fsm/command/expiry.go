package command

import (
	"math"

	"github.com/latchkey-kv/latchkey/internal/logical"
)

func init() {
	const conditions = " [NX | XX | GT | LT]"
	register("generic", []Spec{
		{Name: "expire", Arity: -3, Flags: Write | Fast, Keys: oneKey, Access: WriteOnly, Run: inSeconds.expire,
			Syntax: "key seconds" + conditions, Summary: "Gives a key some seconds to live."},
		{Name: "pexpire", Arity: -3, Flags: Write | Fast, Keys: oneKey, Access: WriteOnly, Run: inMillis.expire,
			Syntax: "key milliseconds" + conditions, Summary: "Gives a key some milliseconds to live."},
		{Name: "expireat", Arity: -3, Flags: Write | Fast, Keys: oneKey, Access: WriteOnly, Run: atSeconds.expire,
			Syntax: "key unix-seconds" + conditions, Summary: "Makes a key expire at a Unix time in seconds."},
		{Name: "pexpireat", Arity: -3, Flags: Write | Fast, Keys: oneKey, Access: WriteOnly, Run: atMillis.expire,
			Syntax: "key unix-milliseconds" + conditions, Summary: "Makes a key expire at a Unix time in milliseconds."},
		{Name: "persist", Arity: 2, Flags: Write | Fast, Keys: oneKey, Access: WriteOnly, Run: persist,
			Syntax: "key", Summary: "Takes a key's deadline away."},
		{Name: "ttl", Arity: 2, Flags: Fast, Keys: oneKey, Run: inSeconds.report,
			Syntax: "key", Summary: "Tells how many seconds a key has left."},
		{Name: "pttl", Arity: 2, Flags: Fast, Keys: oneKey, Run: inMillis.report,
			Syntax: "key", Summary: "Tells how many milliseconds a key has left."},
		{Name: "expiretime", Arity: 2, Flags: Fast, Keys: oneKey, Run: atSeconds.report,
			Syntax: "key", Summary: "Tells when a key expires, as a Unix time in seconds."},
		{Name: "pexpiretime", Arity: 2, Flags: Fast, Keys: oneKey, Run: atMillis.report,
			Syntax: "key", Summary: "Tells when a key expires, as a Unix time in milliseconds."},
	})
}

// timeForm is one of the ways in which a deadline is written as an integer.
type timeForm struct {
	unitMillis int64
	relative   bool
}

var (
	inSeconds = timeForm{unitMillis: 1000, relative: true}
	inMillis  = timeForm{unitMillis: 1, relative: true}
	atSeconds = timeForm{unitMillis: 1000}
	atMillis  = timeForm{unitMillis: 1}
)

func (c *Call) unixNow() logical.Unix { return c.At.Unix(c.At.Now) }

// origin returns the Unix time that the form counts from.
func (f timeForm) origin(c *Call) int64 {
	if f.relative {
		return int64(c.unixNow())
	}
	return 0
}

// parse reads a deadline, which must be written as a number of at least low.
func (f timeForm) parse(c *Call, arg string, low int64) logical.Unix {
	n, origin := c.integer(arg), f.origin(c)
	if n < max(low, math.MinInt64/f.unitMillis) || n > (math.MaxInt64-max(origin, 0))/f.unitMillis {
		c.Failf("ERR invalid expire time in '%s' command", c.Spec.Name)
	}
	return logical.Unix(origin + n*f.unitMillis)
}

func (f timeForm) expire(c *Call) {
	key, condition := c.Args[1], parseExpireCondition(c)
	when := f.parse(c, c.Args[2], math.MinInt64)
	value := c.Keys.Get(key)
	allowed := value.Exists() && condition.allows(value.Deadline, c.At.At(when))
	if allowed {
		c.expireAt(key, when)
	}
	c.Reply.Bool01(allowed)
}

// expireAt gives a key a deadline, or deletes it if that leaves it no time.
func (c *Call) expireAt(key string, when logical.Unix) {
	if when <= c.unixNow() {
		c.Keys.Delete(key)
	} else {
		c.Keys.SetDeadline(key, c.At.At(when))
	}
}

type expireCondition struct{ nx, xx, gt, lt bool }

func parseExpireCondition(c *Call) (e expireCondition) {
	for _, arg := range c.Args[3:] {
		switch keyword(arg) {
		case "NX":
			e.nx = true
		case "XX":
			e.xx = true
		case "GT":
			e.gt = true
		case "LT":
			e.lt = true
		default:
			c.Failf("ERR Unsupported option %s", clip(arg, quotedBytes))
		}
	}
	if e.nx && (e.xx || e.gt || e.lt) {
		c.Fail("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	if e.gt && e.lt {
		c.Fail("ERR GT and LT options at the same time are not compatible")
	}
	return e
}

// allows counts no deadline at all as later than any.
func (e expireCondition) allows(current, next logical.Time) bool {
	if current == logical.Never {
		return !e.xx && !e.gt
	}
	return !e.nx && (!e.gt || next > current) && (!e.lt || next < current)
}

func persist(c *Call) { c.Reply.Bool01(c.persist(c.Args[1])) }

// persist takes a key's deadline away, and reports whether it had one.
func (c *Call) persist(key string) bool {
	expiring := c.Keys.Get(key).Deadline != logical.Never
	if expiring {
		c.Keys.SetDeadline(key, logical.Never)
	}
	return expiring
}

// report answers with a key's deadline, to the nearest unit.
func (f timeForm) report(c *Call) {
	const missing, persistent = -2, -1
	switch value := c.find(c.Args[1]); {
	case !value.Exists():
		c.Reply.Int(missing)
	case value.Deadline == logical.Never:
		c.Reply.Int(persistent)
	default:
		millis := int64(c.At.Unix(value.Deadline)) - f.origin(c)
		c.Reply.Int(millis/f.unitMillis + millis%f.unitMillis*2/f.unitMillis)
	}
}
