package command

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script"
)

const (
	errNoScript Error = "NOSCRIPT No matching script. Please use EVAL."
	errNotBusy  Error = "NOTBUSY No scripts in execution right now."

	shaDigits = 40
)

var scriptKeys = KeySpec{CountAt: 2}

func init() {
	const arguments = " numkeys [key ...] [arg ...]"
	register("scripting", []Spec{
		{Name: "eval", Arity: -3, Flags: Write | NoScript, Keys: scriptKeys, Run: eval,
			Syntax: "script" + arguments, Summary: "Runs a Lua script, as one step."},
		{Name: "evalsha", Arity: -3, Flags: Write | NoScript, Keys: scriptKeys, Run: evalSHA,
			Syntax: "sha1" + arguments, Summary: "Runs a script that the cluster has seen, by its SHA-1."},
		// EVAL_RO is logged because it leaves its script for EVALSHA_RO to find.
		{Name: "eval_ro", Arity: -3, Flags: Write | NoData | NoScript, Keys: scriptKeys, Access: ReadOnly, Run: eval,
			Syntax: "script" + arguments, Summary: "Runs a Lua script that may not write."},
		{Name: "evalsha_ro", Arity: -3, Flags: NoScript, Keys: scriptKeys, Run: evalSHA,
			Syntax: "sha1" + arguments, Summary: "Runs a script that may not write, by its SHA-1, on one node."},

		{Name: "script", Arity: -2, Flags: NoScript, Summary: "Manages the scripts that EVALSHA runs."},
		{Name: "script|load", Arity: 3, Flags: Write | NoData | NoScript, Run: scriptLoad,
			Syntax: "script", Summary: "Keeps a script until SCRIPT FLUSH, and answers with its SHA-1."},
		{Name: "script|exists", Arity: -3, Flags: NoScript, Run: scriptExists,
			Syntax: "sha1 [sha1 ...]", Summary: "Tells which of some scripts the cluster has."},
		{Name: "script|flush", Arity: -2, Flags: Write | NoData | NoScript, Run: scriptFlush,
			Syntax: "[ASYNC | SYNC]", Summary: "Forgets every script."},
		{Name: "script|kill", Arity: 2, Flags: Stateless | NoScript, Run: killScript,
			Summary: "Answers NOTBUSY: a script that runs too long is stopped by its budget."},
		HelpRow("script"),
	})
}

func eval(c *Call) {
	in, source := c.invocation(), c.Args[1]
	c.runScript(script.SHA(source), source, in)
}

func evalSHA(c *Call) {
	if len(c.Args[1]) != shaDigits {
		c.Fail(errNoScript)
	}
	in, sha := c.invocation(), strings.ToLower(c.Args[1])
	source, found := c.State.Scripts.Source(sha)
	if !found {
		c.Fail(errNoScript)
	}
	c.runScript(sha, source, in)
}

func (c *Call) runScript(sha, source string, in script.Invocation) {
	compiled, err := script.Compile(sha, source)
	c.failOnScriptError(err)
	if c.Spec.Has(Write) {
		c.State.Scripts.Use(sha, source)
	}
	host := c.scriptHost(compiled.Flags)
	defer host.finish()
	in.Host = host
	c.failOnScriptError(compiled.Run(in))
}

// invocation parses "numkeys [key ...] [arg ...]".
func (c *Call) invocation() script.Invocation {
	count, rest := c.integer(c.Args[2]), c.Args[3:]
	if count > int64(len(rest)) {
		c.Fail("ERR Number of keys can't be greater than number of args")
	} else if count < 0 {
		c.Fail("ERR Number of keys can't be negative")
	}
	return script.Invocation{Keys: rest[:count], Args: rest[count:], Budget: c.State.scriptBudget(), Seed: uint32(c.random.Uint64()), Reply: c.Reply}
}

func (c *Call) failOnScriptError(err error) {
	if err != nil {
		c.Fail(Error(err.Error()))
	}
}

func scriptLoad(c *Call) {
	source := c.Args[2]
	sha := script.SHA(source)
	_, err := script.Compile(sha, source)
	c.failOnScriptError(err)
	c.checkScriptRoom(sha, source)
	c.failOnScriptError(c.State.Scripts.Load(sha, source))
	c.Reply.Bulk(sha)
}

func scriptExists(c *Call) {
	c.Reply.Array(len(c.Args) - 2)
	for _, sha := range c.Args[2:] {
		_, found := c.State.Scripts.Source(strings.ToLower(sha))
		c.Reply.Bool01(found)
	}
}

func scriptFlush(c *Call) {
	c.flushMode("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	c.State.Scripts = script.NewStore(c.State.seed)
	c.Reply.OK()
}

// flushMode accepts ASYNC or SYNC after a subcommand. Both take no time here.
func (c *Call) flushMode(err Error) {
	o := c.options(2)
	if _ = o.take("ASYNC") || o.take("SYNC"); o.more() {
		c.Fail(err)
	}
}

func killScript(c *Call) { c.Fail(errNotBusy) }
