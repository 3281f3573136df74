package keys

import (
	"math"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

func expire(form command.TimeForm) func(*command.Call) {
	return func(c *command.Call) {
		key, condition := c.Args[1], parseExpireCondition(c)
		when := form.Parse(c, c.Args[2], math.MinInt64)
		value := c.Keys.Get(key)
		allowed := value.Exists() && condition.Allows(value.Deadline, c.At.At(when))
		if allowed {
			command.ExpireAt(c, key, when)
		}
		c.Reply.Bool01(allowed)
	}
}

func parseExpireCondition(c *command.Call) (e command.ExpireCondition) {
	for _, arg := range c.Args[3:] {
		if !e.Add(arg) {
			c.Failf("ERR Unsupported option %s", c.Echo(arg))
		}
	}
	if e.NX && (e.XX || e.GT || e.LT) {
		c.Fail("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	if e.GT && e.LT {
		c.Fail("ERR GT and LT options at the same time are not compatible")
	}
	return e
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
