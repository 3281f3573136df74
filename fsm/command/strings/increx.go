package strings

import (
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

const errBoundsCross command.Error = "ERR LBOUND can't be greater than UBOUND"

// increment is the request of INCREX. Its bounds are parsed once the type of number is known.
type increment struct {
	setOptions
	byInt int64
	// byFloat is nil for an integer.
	byFloat *big.Float
	// bounds has the values of LBOUND and UBOUND, where they are given.
	bounds map[string]string
	// saturates stops the sum at a bound. Otherwise a sum that passes one changes nothing.
	saturates bool
	// keepsDeadline gives the deadline only to a key that has none.
	keepsDeadline bool
}

func parseIncrement(c *command.Call) increment {
	q := increment{byInt: 1, bounds: map[string]string{}}
	var given []string
	once := func(subject string) {
		if slices.Contains(given, subject) {
			c.Fail(command.ErrSyntax)
		}
		given = append(given, subject)
	}
	for opts := c.Options(2); opts.More(); {
		option := opts.Keyword()
		switch form, isDeadline := command.DeadlineOptions[option]; {
		case isDeadline:
			once("lifetime")
			q.form, q.deadline = form, opts.Next()
		case option == "PERSIST" && !q.keepsDeadline:
			once("lifetime")
			q.lifetime = option
		case option == "ENX" && q.lifetime != "PERSIST":
			once(option)
			q.keepsDeadline = true
		case option == "BYINT":
			once("increment")
			q.byInt = c.IntegerOr(opts.Next(), "ERR Increment is not an integer or out of range")
		case option == "BYFLOAT":
			once("increment")
			q.byFloat = command.ParseLongDouble(c, opts.Next(), "ERR Increment is not a valid float")
			if q.byFloat.IsInf() {
				c.Fail("ERR BYFLOAT increment cannot be Infinity")
			}
		case option == "LBOUND" || option == "UBOUND":
			once(option)
			q.bounds[option] = opts.Next()
		case option == "SATURATE":
			once(option)
			q.saturates = true
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	return q
}

// adder replies with the sum for a value, and with how much that adds. It returns the sum as
// it is to be stored, unless the sum is out of bounds.
type adder func(old keyspace.Value) (sum string, ok bool)

func increx(c *command.Call) {
	key, q := c.Args[1], parseIncrement(c)
	newAdder, event := q.integerAdder, keyspace.Event("incrby")
	if q.byFloat != nil {
		newAdder, event = q.floatAdder, "incrbyfloat"
	}
	add := newAdder(c)
	if q.keepsDeadline && !q.hasDeadline() {
		c.Fail("ERR ENX flag requires an expiration")
	}
	when, old := q.when(c), c.Lookup(key, keyspace.String.Kind)
	c.Reply.Array(2)
	sum, ok := add(old)
	if !ok {
		return
	}
	setsDeadline := q.hasDeadline() && (!q.keepsDeadline || old.Deadline == logical.Never)
	if !setsDeadline || !c.HasNoTimeLeft(when) {
		c.Keys.Put(key, textUntil(sum, old.Deadline), event)
	}
	if setsDeadline {
		command.ExpireAt(c, key, when)
	} else if q.lifetime == "PERSIST" {
		command.Persist(c, key)
	}
}

func (q *increment) integerAdder(c *command.Call) adder {
	bound := func(name string, usual int64) int64 {
		if arg, isGiven := q.bounds[name]; isGiven {
			return c.IntegerOr(arg, command.Errorf("ERR %s is not an integer or out of range", name))
		}
		return usual
	}
	low, high := bound("LBOUND", math.MinInt64), bound("UBOUND", math.MaxInt64)
	if low > high {
		c.Fail(errBoundsCross)
	}
	return func(value keyspace.Value) (string, bool) {
		var old int64
		if value.Exists() {
			old = c.Integer(value.Text())
		}
		sum, isExact := saturatedSum(old, q.byInt)
		ok := q.saturates || (isExact && low <= sum && sum <= high)
		if ok {
			sum = min(max(sum, low), high)
		} else {
			sum = old
		}
		if added := sum - old; (added < 0) != (sum < old) {
			c.Fail("ERR applied increment would overflow")
		}
		c.Reply.Int(sum)
		c.Reply.Int(sum - old)
		return strconv.FormatInt(sum, 10), ok
	}
}

func saturatedSum(a, b int64) (sum int64, isExact bool) {
	switch sum = a + b; {
	case b > 0 && sum < a:
		return math.MaxInt64, false
	case b < 0 && sum > a:
		return math.MinInt64, false
	}
	return sum, true
}

func (q *increment) floatAdder(c *command.Call) adder {
	bound := func(name string, usual *big.Float) *big.Float {
		if arg, isGiven := q.bounds[name]; isGiven {
			return command.ParseLongDouble(c, arg, command.Errorf("ERR %s is not a valid float", name))
		}
		return usual
	}
	greatest := command.MaxLongDouble()
	low, high := bound("LBOUND", command.NewLongDouble().Neg(greatest)), bound("UBOUND", greatest)
	if low.Cmp(high) > 0 {
		c.Fail(errBoundsCross)
	}
	return func(value keyspace.Value) (string, bool) {
		old := command.NewLongDouble()
		if value.Exists() {
			old = command.ParseLongDouble(c, value.Text(), command.ErrNotFloat)
		}
		if old.IsInf() {
			c.Fail("ERR value cannot be Infinity")
		}
		sum := command.NewLongDouble().Add(old, q.byFloat)
		ok := q.saturates || (command.IsFiniteLongDouble(sum) && low.Cmp(sum) <= 0 && sum.Cmp(high) <= 0)
		switch {
		case !ok:
			sum = old
		case sum.Cmp(low) < 0:
			sum = low
		case sum.Cmp(high) > 0:
			sum = high
		}
		added := command.NewLongDouble().Sub(sum, old)
		if !command.IsFiniteLongDouble(sum) || !command.IsFiniteLongDouble(added) {
			c.Fail("ERR applied increment would be Infinity")
		}
		text := command.FormatLongDouble(sum)
		c.Reply.Number(',', text)
		c.Reply.Number(',', command.FormatLongDouble(added))
		return text, ok
	}
}
