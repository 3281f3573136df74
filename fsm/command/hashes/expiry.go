package hashes

import (
	"slices"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// What the commands of deadlines answer for each field.
const (
	missing    = -2
	persistent = -1
	refused    = 0
	changed    = 1
	deleted    = 2
)

func expiryRows() []command.Spec {
	const write, fields, condition = command.Write | command.Fast, "FIELDS numfields field [field ...]", " [NX | XX | GT | LT] "
	const deadline = "EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds"
	return []command.Spec{
		{Name: "hexpire", Since: 2, Arity: -6, Flags: write, Keys: command.OneKey, Access: command.WriteOnly, Run: hexpire(command.InSeconds),
			Syntax: "key seconds" + condition + fields, Summary: "Has fields expire in some seconds."},
		{Name: "hpexpire", Since: 2, Arity: -6, Flags: write, Keys: command.OneKey, Access: command.WriteOnly, Run: hexpire(command.InMillis),
			Syntax: "key milliseconds" + condition + fields, Summary: "Has fields expire in some milliseconds."},
		{Name: "hexpireat", Since: 2, Arity: -6, Flags: write, Keys: command.OneKey, Access: command.WriteOnly, Run: hexpire(command.AtSeconds),
			Syntax: "key unix-seconds" + condition + fields, Summary: "Has fields expire at a Unix time in seconds."},
		{Name: "hpexpireat", Since: 2, Arity: -6, Flags: write, Keys: command.OneKey, Access: command.WriteOnly, Run: hexpire(command.AtMillis),
			Syntax: "key unix-milliseconds" + condition + fields, Summary: "Has fields expire at a Unix time in milliseconds."},
		{Name: "hpersist", Since: 2, Arity: -5, Flags: write, Keys: command.OneKey, Access: command.WriteOnly, Run: hpersist,
			Syntax: "key " + fields, Summary: "Takes away the deadlines of fields."},
		{Name: "httl", Since: 2, Arity: -5, Flags: command.Fast, Keys: command.OneKey, Run: report(command.InSeconds), Tips: command.RandomReply,
			Syntax: "key " + fields, Summary: "Tells how many seconds fields have left."},
		{Name: "hpttl", Since: 2, Arity: -5, Flags: command.Fast, Keys: command.OneKey, Run: report(command.InMillis), Tips: command.RandomReply,
			Syntax: "key " + fields, Summary: "Tells how many milliseconds fields have left."},
		{Name: "hexpiretime", Since: 2, Arity: -5, Flags: command.Fast, Keys: command.OneKey, Run: report(command.AtSeconds),
			Syntax: "key " + fields, Summary: "Tells when fields expire, in Unix seconds."},
		{Name: "hpexpiretime", Since: 2, Arity: -5, Flags: command.Fast, Keys: command.OneKey, Run: report(command.AtMillis),
			Syntax: "key " + fields, Summary: "Tells when fields expire, in Unix milliseconds."},
		{Name: "hgetex", Since: 2, Arity: -5, Flags: write, Keys: command.OneKey, Run: hgetex,
			Syntax: "key [" + deadline + " | PERSIST] " + fields, Summary: "Reads fields, and changes their deadlines."},
		{Name: "hsetex", Since: 2, Arity: -6, Flags: write | command.Grows, Keys: command.OneKey, Access: command.WriteOnly, Run: hsetex,
			Syntax:  "key [FNX | FXX] [" + deadline + " | KEEPTTL] FIELDS numfields field value [field value ...]",
			Summary: "Gives fields their values and a deadline. With FNX none of them may exist, and with FXX all must."},
		{Name: "hgetdel", Since: 2, Arity: -5, Flags: write, Keys: command.OneKey, Access: command.Pops, Run: hgetdel,
			Syntax: "key " + fields, Summary: "Reads fields, and removes them."},
	}
}

// expiry gives one deadline to fields of the call's hash, or deletes them if that leaves them no time.
type expiry struct {
	c        *command.Call
	hash     *datastructs.Hash
	deadline logical.Time
	isPast   bool
}

func beginExpiry(c *command.Call, when logical.Unix, args []string, step int) expiry {
	e, event := expiry{c: c, deadline: c.At.At(when), isPast: c.HasNoTimeLeft(when)}, keyspace.Event("hexpire")
	if e.isPast {
		event = "hdel"
	}
	e.hash = edit(c, event, args, step)
	return e
}

// apply takes a field that is there.
func (e expiry) apply(field string) (outcome int64) {
	if e.isPast {
		e.hash.Delete(field)
		e.c.State.Observer.FieldsExpired(1)
		return deleted
	}
	e.c.Spend(command.InsertSteps)
	e.hash.SetDeadline(field, e.deadline)
	return changed
}

// checkRoomFor applies the ceiling on memory to a command that, as in Redis, maxmemory does not stop.
func checkRoomFor(c *command.Call, when logical.Unix) {
	if !c.HasNoTimeLeft(when) {
		c.CheckGrowth(1)
	}
}

func hexpire(form command.TimeForm) func(*command.Call) {
	return func(c *command.Call) {
		c.Lookup(c.Args[1], keyspace.Hash.Kind)
		when := parseDeadline(c, form, c.Args[2])
		condition, fields := parseExpireOptions(c)
		checkRoomFor(c, when)
		e := beginExpiry(c, when, fields, 1)
		c.Reply.Array(len(fields))
		for _, field := range fields {
			switch current, found := e.hash.Whole().Deadline(field); {
			case !found:
				c.Reply.Int(missing)
			case !condition.Allows(current, e.deadline):
				c.Reply.Int(refused)
			default:
				c.Reply.Int(e.apply(field))
			}
		}
	}
}

func hpersist(c *command.Call) {
	fields := parseFieldsOnly(c)
	hash := edit(c, "hpersist", fields, 1)
	c.Reply.Array(len(fields))
	for _, field := range fields {
		switch deadline, found := hash.Whole().Deadline(field); {
		case !found:
			c.Reply.Int(missing)
		case deadline == logical.Never:
			c.Reply.Int(persistent)
		default:
			hash.SetDeadline(field, logical.Never)
			c.Reply.Int(changed)
		}
	}
}

// report returns a handler that answers with the deadlines of fields.
func report(form command.TimeForm) func(*command.Call) {
	return func(c *command.Call) {
		fields, hash := parseFieldsOnly(c), read(c)
		c.Reply.Array(len(fields))
		for _, field := range fields {
			switch deadline, found := hash.Deadline(field); {
			case !found:
				c.Reply.Int(missing)
			case deadline == logical.Never:
				c.Reply.Int(persistent)
			default:
				c.Reply.Int(form.FormatUp(c, deadline))
			}
		}
	}
}

func hgetex(c *command.Call) {
	c.Lookup(c.Args[1], keyspace.Hash.Kind)
	o := parseOptions(c, "PERSIST", 1)
	if o.hasDeadline {
		checkRoomFor(c, o.when)
		e := beginExpiry(c, o.when, o.items, 1)
		getEach(c, e.hash, o.items, func(field string) { e.apply(field) })
		return
	}
	hash := edit(c, "hpersist", o.items, 1)
	getEach(c, hash, o.items, func(field string) {
		if o.hasAlternative {
			hash.SetDeadline(field, logical.Never)
		}
	})
}

func hgetdel(c *command.Call) {
	fields := parseFieldsOnly(c)
	hash := edit(c, "hdel", fields, 1)
	getEach(c, hash, fields, func(field string) { hash.Delete(field) })
}

// getEach answers with the values of fields, and changes each that is there once it has been read.
func getEach(c *command.Call, hash *datastructs.Hash, fields []string, change func(field string)) {
	checkReplySize(c, hash, fields)
	c.Reply.Array(len(fields))
	for _, field := range fields {
		value, found := hash.Get(field)
		c.Reply.BulkOrNull(value, found)
		if found {
			change(field)
		}
	}
}

// checkReplySize bounds a reply that could repeat one large value any number of times. A write
// cannot be stopped halfway for its reply, as a read is.
func checkReplySize(c *command.Call, hash *datastructs.Hash, fields []string) {
	var bytes int64
	for _, field := range fields {
		value, _ := hash.Get(field)
		bytes += int64(len(value))
	}
	c.CheckWork(bytes)
}

func hsetex(c *command.Call) {
	o := parseOptions(c, "KEEPTTL", 2)
	hash := edit(c, "hset", o.items, 2)
	for pair := range slices.Chunk(o.items, 2) {
		if _, found := hash.Get(pair[0]); (found && o.noneMayExist) || (!found && o.allMustExist) {
			c.Reply.Int(refused)
			return
		}
	}
	for pair := range slices.Chunk(o.items, 2) {
		if o.hasAlternative {
			hash.SetKeepingDeadline(pair[0], pair[1])
		} else {
			hash.Set(pair[0], pair[1])
		}
	}
	if o.hasDeadline {
		e := beginExpiry(c, o.when, o.items, 2)
		for pair := range slices.Chunk(o.items, 2) {
			if _, found := e.hash.Get(pair[0]); found {
				e.apply(pair[0])
			}
		}
	}
	c.Reply.Int(changed)
}
