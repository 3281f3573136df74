package command

import (
	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// setOptions are the options of SET and of GETEX.
type setOptions struct {
	condition string // NX or XX
	get       bool
	lifetime  string // the option that says what becomes of the deadline

	form     timeForm
	deadline string // as written, if hasDeadline
}

var deadlineOptions = map[string]timeForm{"EX": inSeconds, "PX": inMillis, "EXAT": atSeconds, "PXAT": atMillis}

func parseSetOptions(c *Call, from int) (o setOptions) {
	// An option may be repeated, but not joined by one of its rivals.
	choose := func(current, option string) string {
		if current != "" && current != option {
			c.Fail(ErrSyntax)
		}
		return option
	}
	isSet := c.Spec.Name == "set"
	for opts := c.options(from); opts.more(); {
		option := opts.keyword()
		switch form, isDeadline := deadlineOptions[option]; {
		case isDeadline:
			o.lifetime, o.form, o.deadline = choose(o.lifetime, option), form, opts.next()
		case isSet && (option == "NX" || option == "XX"):
			o.condition = choose(o.condition, option)
		case isSet && option == "GET":
			o.get = true
		case isSet && option == "KEEPTTL", !isSet && option == "PERSIST":
			o.lifetime = choose(o.lifetime, option)
		default:
			c.Fail(ErrSyntax)
		}
	}
	return o
}

func (o *setOptions) hasDeadline() bool { return o.form != timeForm{} }

func set(c *Call) {
	key, text, o := c.Args[1], c.Args[2], parseSetOptions(c, 3)
	var when logical.Unix
	if o.hasDeadline() {
		when = o.form.parse(c, o.deadline, 1)
	}
	allowed := o.condition == "" || c.Keys.Get(key).Exists() == (o.condition == "XX")
	switch {
	case o.get:
		get(c)
	case allowed:
		c.Reply.OK()
	default:
		c.Reply.Null()
	}
	switch {
	case !allowed:
	case o.hasDeadline():
		c.setUntil(key, text, when)
	case o.lifetime == "KEEPTTL":
		c.Keys.Put(key, textUntil(text, c.Keys.Get(key).Deadline), "set")
	default:
		c.Keys.Put(key, keyspace.Text(text), "set")
	}
}

func (f timeForm) setex(c *Call) {
	c.setUntil(c.Args[1], c.Args[3], f.parse(c, c.Args[2], 1))
	c.Reply.OK()
}

// setUntil stores a string with a deadline, which may have passed already.
func (c *Call) setUntil(key, text string, when logical.Unix) {
	c.Keys.Put(key, textUntil(text, max(c.At.At(when), c.At.Now)), "set")
	c.Keys.Announce(key, "expire")
	if when < c.unixNow() {
		c.Keys.Expire(key)
	}
}

func textUntil(text string, deadline logical.Time) keyspace.Value {
	value := keyspace.Text(text)
	value.Deadline = deadline
	return value
}

func getex(c *Call) {
	key, o := c.Args[1], parseSetOptions(c, 2)
	text, found := c.text(key)
	c.Reply.BulkOrNull(text, found)
	switch {
	case found && o.hasDeadline():
		c.expireAt(key, o.form.parse(c, o.deadline, 1))
	case o.lifetime == "PERSIST":
		c.persist(key)
	}
}

func getset(c *Call) {
	get(c)
	setPairs(c)
}

func mset(c *Call) {
	checkPairs(c)
	setPairs(c)
	c.Reply.OK()
}

func msetnx(c *Call) {
	checkPairs(c)
	free := true
	for i := 1; free && i < len(c.Args); i += 2 {
		free = !c.Keys.Get(c.Args[i]).Exists()
	}
	if free {
		setPairs(c)
	}
	c.Reply.Bool01(free)
}

func checkPairs(c *Call) {
	if len(c.Args)%2 == 0 {
		c.Fail(WrongArity(c.Spec.Name))
	}
}

func setPairs(c *Call) {
	for i := 1; i < len(c.Args); i += 2 {
		c.Keys.Put(c.Args[i], keyspace.Text(c.Args[i+1]), "set")
	}
}

func setAccess(args []string) (first, others acl.Access) {
	if hasKeyword(args[3:], "GET") {
		return ReadWrite(args)
	}
	return WriteOnly(args)
}
