package strings

import (
	"math"
	"slices"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

// setOptions are the options of SET, MSETEX and GETEX.
type setOptions struct {
	condition
	get      bool
	lifetime string // the option that says what becomes of the deadline

	form     command.TimeForm
	deadline string // as written, if hasDeadline
}

// What each command takes besides a deadline.
var (
	optionsOfSetAtLevel1 = []string{"NX", "XX", "GET", "KEEPTTL"}
	optionsOfSet         = slices.Concat(optionsOfSetAtLevel1, comparisons)
	optionsOfMsetex      = []string{"NX", "XX", "KEEPTTL"}
	optionsOfGetex       = []string{"PERSIST"}
)

func parseSetOptions(c *command.Call, from int, known []string) (o setOptions) {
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
		case !slices.Contains(known, option):
			c.Fail(command.ErrSyntax)
		case option == "GET":
			o.get = true
		case option == "KEEPTTL" || option == "PERSIST":
			o.lifetime = choose(o.lifetime, option)
		case option == "NX" || option == "XX":
			o.presence = choose(o.presence, option)
		case o.presence != "": // Redis takes NX or XX after a comparison, but not before one
			c.Fail(command.ErrSyntax)
		default:
			o.test, o.operand = choose(o.test, option), opts.Next()
		}
	}
	return o
}

func (o *setOptions) hasDeadline() bool { return o.form != command.TimeForm{} }

// when returns the deadline, or 0 if none is given.
func (o *setOptions) when(c *command.Call) logical.Unix {
	if !o.hasDeadline() {
		return 0
	}
	return o.form.Parse(c, o.deadline, 1)
}

func set(c *command.Call) {
	known := optionsOfSetAtLevel1
	if c.Has(level.Redis8) {
		known = optionsOfSet
	}
	key, text, o := c.Args[1], c.Args[2], parseSetOptions(c, 3, known)
	when := o.when(c)
	allowed := o.holds(c, key)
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
	default:
		o.store(c, key, text)
	}
}

// store stores a string for which no deadline is given.
func (o *setOptions) store(c *command.Call, key, text string) {
	value := keyspace.Text(text)
	if o.lifetime == "KEEPTTL" {
		value.Deadline = c.Keys.Get(key).Deadline
	}
	c.Keys.Put(key, value, "set")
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
	putUntil(c, key, text, when, "set", "expire")
}

// putUntil stores a string and announces two events, even if it then expires at once.
func putUntil(c *command.Call, key, text string, when logical.Unix, first, second keyspace.Event) {
	deadline, hasPassed := c.At.At(when), when < c.UnixNow() && c.HasNoTimeLeft(when)
	if hasPassed {
		deadline = c.At.Now
	}
	c.Keys.Put(key, textUntil(text, deadline), first)
	c.Keys.Announce(key, second)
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
	key, o := c.Args[1], parseSetOptions(c, 2, optionsOfGetex)
	c.CountAsGet()
	text, found := c.Text(key)
	c.Reply.BulkOrNull(text, found)
	switch {
	case found && o.hasDeadline():
		command.ExpireAt(c, key, o.when(c))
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

func msetex(c *command.Call) {
	const errNumKeys command.Error = "ERR invalid numkeys value"
	count := c.AtLeast(1, c.Args[1], errNumKeys)
	if count > math.MaxInt32 {
		c.Fail(errNumKeys)
	}
	end := 2 + 2*int(count)
	if end > len(c.Args) {
		c.Fail("ERR wrong number of key-value pairs")
	}
	pairs, o := slices.Chunk(c.Args[2:end], 2), parseSetOptions(c, end, optionsOfMsetex)
	when := o.when(c)
	for pair := range pairs {
		if !o.holds(c, pair[0]) {
			c.Reply.Int(0)
			return
		}
	}
	for pair := range pairs {
		key, text := pair[0], pair[1]
		if o.hasDeadline() {
			putUntil(c, key, text, when, "expire", "set") // unlike SET, it announces the deadline first
		} else {
			o.store(c, key, text)
		}
	}
	c.Reply.Int(1)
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

var setAccess = command.ByOptions(command.UseRead|command.UseUpdate, func(args []string) command.KeyUse {
	switch {
	case hasKeyword(args[3:], "GET"):
		return command.UseRead | command.UseUpdate
	case hasKeyword(args[3:], comparisons...):
		return command.UseUpdate
	}
	return command.UseOverwrite
})

// hasKeyword reports whether any of the arguments is one of the keywords.
func hasKeyword(args []string, words ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(words, resp.Keyword(arg)) })
}
