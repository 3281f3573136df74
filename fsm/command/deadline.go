package command

import (
	"math"

	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

// TimeForm is one of the ways in which a deadline is written as an integer.
type TimeForm struct {
	unitMillis int64
	relative   bool
}

// The forms of a deadline: in some time from now, or at a Unix time.
var (
	InSeconds = TimeForm{unitMillis: 1000, relative: true}
	InMillis  = TimeForm{unitMillis: 1, relative: true}
	AtSeconds = TimeForm{unitMillis: 1000}
	AtMillis  = TimeForm{unitMillis: 1}
)

// DeadlineOptions has the form that each option of a deadline stands for.
var DeadlineOptions = map[string]TimeForm{"EX": InSeconds, "PX": InMillis, "EXAT": AtSeconds, "PXAT": AtMillis}

// UnixNow returns the time of the call, as a Unix time.
func (c *Call) UnixNow() logical.Unix { return c.At.Unix(c.At.Now) }

// origin returns the Unix time that the form counts from.
func (f TimeForm) origin(c *Call) int64 {
	if f.relative {
		return int64(c.UnixNow())
	}
	return 0
}

// Parse reads a deadline, which must be written as a number of at least low.
func (f TimeForm) Parse(c *Call, arg string, low int64) logical.Unix {
	n, origin := c.Integer(arg), f.origin(c)
	if n < max(low, math.MinInt64/f.unitMillis) || n > (math.MaxInt64-max(origin, 0))/f.unitMillis {
		c.Failf("ERR invalid expire time in '%s' command", c.Spec.Name)
	}
	return logical.Unix(origin + n*f.unitMillis)
}

// Format writes a deadline in this form, to the nearest unit.
func (f TimeForm) Format(c *Call, deadline logical.Time) int64 {
	millis := f.millis(c, deadline)
	return millis/f.unitMillis + millis%f.unitMillis*2/f.unitMillis
}

// FormatUp is Format, but rounds up.
func (f TimeForm) FormatUp(c *Call, deadline logical.Time) int64 {
	millis := f.millis(c, deadline)
	return millis/f.unitMillis + min(millis%f.unitMillis, 1)
}

func (f TimeForm) millis(c *Call, deadline logical.Time) int64 {
	millis := int64(c.At.Unix(deadline)) - f.origin(c)
	if f.relative {
		return max(millis, 0) // an import can hold a key past its deadline
	}
	return millis
}

// HasNoTimeLeft reports whether a key or a field that is given this deadline is to be deleted at once.
func (c *Call) HasNoTimeLeft(when logical.Unix) bool {
	return when <= c.UnixNow() && !c.State.IsFollowing()
}

// ExpireAt gives a key a deadline, or deletes it if that leaves it no time.
func ExpireAt(c *Call, key string, when logical.Unix) {
	if c.HasNoTimeLeft(when) {
		c.Keys.Delete(key)
	} else {
		c.Keys.SetDeadline(key, c.At.At(when))
	}
}

// Persist takes a key's deadline away, and reports whether it had one.
func Persist(c *Call, key string) bool {
	expiring := c.Keys.Get(key).Deadline != logical.Never
	if expiring {
		c.Keys.SetDeadline(key, logical.Never)
	}
	return expiring
}

// ExpireCondition is the options by which a new deadline depends on the present one.
type ExpireCondition struct{ NX, XX, GT, LT bool }

// Add takes an argument, and reports whether it is one of the options.
func (e *ExpireCondition) Add(arg string) bool {
	switch resp.Keyword(arg) {
	case "NX":
		e.NX = true
	case "XX":
		e.XX = true
	case "GT":
		e.GT = true
	case "LT":
		e.LT = true
	default:
		return false
	}
	return true
}

// Allows treats no deadline as later than any.
func (e *ExpireCondition) Allows(current, next logical.Time) bool {
	if current == logical.Never {
		return !e.XX && !e.GT
	}
	return !e.NX && (!e.GT || next > current) && (!e.LT || next < current)
}
