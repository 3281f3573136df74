package keys

import (
	"math"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

func expire(form command.TimeForm) func(*command.Call) {
	return func(c *command.Call) {
		key, condition := c.Args[1], parseExpireCondition(c)
		when := form.Parse(c, c.Args[2], math.MinInt64)
		value := c.Keys.Get(key)
		allowed := value.Exists() && condition.allows(value.Deadline, c.At.At(when))
		if allowed {
			command.ExpireAt(c, key, when)
		}
		c.Reply.Bool01(allowed)
	}
}

type expireCondition struct{ nx, xx, gt, lt bool }

func parseExpireCondition(c *command.Call) (e expireCondition) {
	for _, arg := range c.Args[3:] {
		switch resp.Keyword(arg) {
		case "NX":
			e.nx = true
		case "XX":
			e.xx = true
		case "GT":
			e.gt = true
		case "LT":
			e.lt = true
		default:
			c.Failf("ERR Unsupported option %s", command.Clip(arg))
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

// allows treats a key with no deadline as expiring later than any deadline.
func (e expireCondition) allows(current, next logical.Time) bool {
	if current == logical.Never {
		return !e.xx && !e.gt
	}
	return !e.nx && (!e.gt || next > current) && (!e.lt || next < current)
}

func persist(c *command.Call) { c.Reply.Bool01(command.Persist(c, c.Args[1])) }

// report returns a handler that answers with a key's deadline.
func report(form command.TimeForm) func(*command.Call) {
	return func(c *command.Call) {
		const missing, persistent = -2, -1
		switch value := c.Find(c.Args[1]); {
		case !value.Exists():
			c.Reply.Int(missing)
		case value.Deadline == logical.Never:
			c.Reply.Int(persistent)
		default:
			c.Reply.Int(form.Format(c, value.Deadline))
		}
	}
}
