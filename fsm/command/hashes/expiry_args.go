package hashes

import (
	"math"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

// Redis has three parsers for these commands, and each has its own errors.

// latestDeadline is the last that Redis lets a command give a field.
const latestDeadline = 1<<46 - 1

const errFieldsTwice command.Error = "ERR FIELDS keyword specified multiple times"

func parseDeadline(c *command.Call, form command.TimeForm, arg string) logical.Unix {
	if c.Integer(arg) < 0 {
		c.Fail("ERR invalid expire time, must be >= 0")
	}
	when := form.Parse(c, arg, 0)
	if when > latestDeadline {
		c.Failf("ERR invalid expire time in '%s' command", c.Spec.Name)
	}
	return when
}

// parseFieldsOnly parses "key FIELDS numfields field ...", and checks the key's type first.
func parseFieldsOnly(c *command.Call) (fields []string) {
	c.Lookup(c.Args[1], keyspace.Hash.Kind)
	if resp.Keyword(c.Args[2]) != "FIELDS" {
		c.Fail("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	fields = c.Args[4:]
	if c.AtLeast(1, c.Args[3], "ERR Number of fields must be a positive integer") != int64(len(fields)) {
		c.Fail("ERR The `numfields` parameter must match the number of arguments")
	}
	return fields
}

// takeItems takes a count of fields, and then step arguments for each.
func takeItems(c *command.Call, opts *command.Options, step int, errCount command.Error) (items []string) {
	count := c.AtLeast(1, opts.Next(), errCount)
	if count > math.MaxInt32 {
		c.Fail(errCount)
	}
	if int(count) > len(opts.Rest)/step {
		c.Fail("ERR wrong number of arguments")
	}
	items, opts.Rest = opts.Rest[:int(count)*step], opts.Rest[int(count)*step:]
	return items
}

func failUnknown(c *command.Call, arg string) { c.Failf("ERR unknown argument: %s", c.Echo(arg)) }

// parseExpireOptions parses what follows the deadline of HEXPIRE, in any order.
func parseExpireOptions(c *command.Call) (condition command.ExpireCondition, fields []string) {
	for opts := c.Options(3); opts.More(); {
		switch arg := opts.Next(); {
		case condition.Add(arg):
		case resp.Keyword(arg) != "FIELDS":
			failUnknown(c, arg)
		case fields != nil:
			c.Fail(errFieldsTwice)
		case len(opts.Rest) < 2:
			c.Fail("ERR FIELDS requires at least numfields and one field argument")
		default:
			fields = takeItems(c, &opts, 1, "ERR Parameter `numFields` should be greater than 0")
		}
	}
	if fields == nil {
		c.Fail("ERR missing FIELDS argument")
	}
	if command.CountTrue([]bool{condition.NX, condition.XX, condition.GT, condition.LT}, func(isSet bool) bool { return isSet }) > 1 {
		c.Fail("ERR Multiple condition flags specified")
	}
	return condition, fields
}

// options is the request of HGETEX or HSETEX.
type options struct {
	// items is the fields, each with its value if it has one.
	items []string
	when  logical.Unix
	// The alternative to a deadline is PERSIST or KEEPTTL.
	hasDeadline, hasAlternative bool
	noneMayExist, allMustExist  bool
}

// parseOptions takes the options in any order. Only a command whose fields come with values has conditions.
func parseOptions(c *command.Call, alternative string, step int) (o options) {
	for opts := c.Options(2); opts.More(); {
		arg := opts.Next()
		word := resp.Keyword(arg)
		switch form, isDeadline := command.DeadlineOptions[word]; {
		case word == "FIELDS" && o.items != nil:
			c.Fail(errFieldsTwice)
		case word == "FIELDS" && !opts.More():
			c.Fail(command.WrongArity(c.Spec.Name))
		case word == "FIELDS":
			o.items = takeItems(c, &opts, step, "ERR invalid number of fields")
		case (isDeadline || word == alternative) && (o.hasDeadline || o.hasAlternative):
			c.Failf("ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified", alternative)
		case word == alternative:
			o.hasAlternative = true
		case isDeadline && !opts.More():
			c.Fail("ERR missing expire time")
		case isDeadline:
			o.when, o.hasDeadline = parseDeadline(c, form, opts.Next()), true
		case step == 1 || (word != "FNX" && word != "FXX"):
			failUnknown(c, arg)
		case o.noneMayExist || o.allMustExist:
			c.Fail("ERR Only one of FXX or FNX arguments can be specified")
		default:
			o.noneMayExist, o.allMustExist = word == "FNX", word == "FXX"
		}
	}
	return o
}
