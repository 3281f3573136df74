package strings

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

// setOptions are the options of SET and of GETEX.
type setOptions struct {
	condition string // NX or XX
	get       bool
	lifetime  string // the option that says what becomes of the deadline

	form     command.TimeForm
	deadline string // as written, if hasDeadline
}

func parseSetOptions(c *command.Call, from int, isSet bool) (o setOptions) {
	// An option may be repeated, but not combined with one that contradicts it.
	choose := func(current, option string) string {
		if current != "" && current != option {
			c.Fail(command.ErrSyntax)
		}
		return option
	}
	for opts := c.Options(from); opts.More(); {
		option := opts.Keyword()
		switch form, isDeadline := command.DeadlineOptions[option]; {
		case isDeadline:
			o.lifetime, o.form, o.deadline = choose(o.lifetime, option), form, opts.Next()
		case isSet && (option == "NX" || option == "XX"):
			o.condition = choose(o.condition, option)
		case isSet && option == "GET":
			o.get = true
		case isSet && option == "KEEPTTL", !isSet && option == "PERSIST":
			o.lifetime = choose(o.lifetime, option)
		default:
			c.Fail(command.ErrSyntax)
		}
	}
	return o
}

func (o *setOptions) hasDeadline() bool { return o.form != command.TimeForm{} }

func set(c *command.Call) {
	key, text, o := c.Args[1], c.Args[2], parseSetOptions(c, 3, true)
	var when logical.Unix
	if o.hasDeadline() {
		when = o.form.Parse(c, o.deadline, 1)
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
		setUntil(c, key, text, when)
	case o.lifetime == "KEEPTTL":
		c.Keys.Put(key, textUntil(text, c.Keys.Get(key).Deadline), "set")
	default:
		c.Keys.Put(key, keyspace.Text(text), "set")
	}
}

func setex(form command.TimeForm) func(*command.Call) {
	return func(c *command.Call) {
		setUntil(c, c.Args[1], c.Args[3], form.Parse(c, c.Args[2], 1))
		c.Reply.OK()
	}
}

// setUntil stores a string with a deadline, which may have passed already.
func setUntil(c *command.Call, key, text string, when logical.Unix) {
	if c.HasNoTimeLeft(when) && c.Has(level.Redis8) {
		c.Keys.Delete(key)
		return
	}
	deadline, hasPassed := c.At.At(when), when < c.UnixNow() && c.HasNoTimeLeft(when)
	if hasPassed {
		deadline = c.At.Now
	}
	c.Keys.Put(key, textUntil(text, deadline), "set")
	c.Keys.Announce(key, "expire")
	if hasPassed {
		c.Keys.Expire(key)
	}
}

func textUntil(text string, deadline logical.Time) keyspace.Value {
	value := keyspace.Text(text)
	value.Deadline = deadline
	return value
}

func getex(c *command.Call) {
	key, o := c.Args[1], parseSetOptions(c, 2, false)
	text, found := c.Text(key)
	c.Reply.BulkOrNull(text, found)
	switch {
	case found && o.hasDeadline():
		command.ExpireAt(c, key, o.form.Parse(c, o.deadline, 1))
	case o.lifetime == "PERSIST":
		command.Persist(c, key)
	}
}

func getset(c *command.Call) {
	get(c)
	setPairs(c)
}

func mset(c *command.Call) {
	checkPairs(c)
	setPairs(c)
	c.Reply.OK()
}

func msetnx(c *command.Call) {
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

func checkPairs(c *command.Call) {
	if len(c.Args)%2 == 0 {
		c.Fail(command.WrongArity(c.Spec.Name))
	}
}

func setPairs(c *command.Call) {
	for pairs := range slices.Chunk(c.Args[1:], 2*keyspace.PrefetchLen) {
		c.Keys.Prefetch(len(pairs)/2, func(i int) string { return pairs[2*i] })
		for i := 0; i < len(pairs); i += 2 {
			c.Keys.Put(pairs[i], keyspace.Text(pairs[i+1]), "set")
		}
	}
}

func setAccess(args []string) (first, others acl.Access) {
	if hasKeyword(args[3:], "GET") {
		return command.ReadWrite(args)
	}
	return command.WriteOnly(args)
}

// hasKeyword reports whether any of the arguments is the keyword.
func hasKeyword(args []string, word string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return resp.Keyword(arg) == word })
}
