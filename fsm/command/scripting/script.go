// Package scripting has the commands of Lua scripts and functions, and runs the commands that those call.
package scripting

import (
	"cmp"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// Rows returns the rows of the family.
func Rows() []command.Spec {
	const writes = command.CategoryScripting | command.CategoryWrite
	const arguments = " numkeys [key ...] [arg ...]"
	const call = "function numkeys [key ...] [arg ...]"
	return command.Family("scripting", []command.Spec{
		{Name: "eval", Arity: -3, Flags: command.Write | command.NoScript | command.RunsScript, Keys: scriptKeys, Run: eval,
			Syntax: "script" + arguments, Summary: "Runs a Lua script, as one step."},
		{Name: "evalsha", Arity: -3, Flags: command.Write | command.NoScript | command.RunsScript, Keys: scriptKeys, Run: evalSHA,
			Syntax: "sha1" + arguments, Summary: "Runs a script that the cluster has seen, by its SHA-1."},
		// EVAL_RO is logged because it leaves its script for EVALSHA_RO to find.
		{Name: "eval_ro", Arity: -3, Flags: command.Write | command.NoData | command.NoScript | command.RunsScript, Keys: scriptKeys, Access: command.ReadOnly, Run: eval,
			Syntax: "script" + arguments, Summary: "Runs a Lua script that may not write."},
		{Name: "evalsha_ro", Arity: -3, Flags: command.NoScript | command.RunsScript, Keys: scriptKeys, Run: evalSHA,
			Syntax: "sha1" + arguments, Summary: "Runs a script that may not write, by its SHA-1, on one node."},

		{Name: "script", Arity: -2, Flags: command.NoScript, Summary: "Manages the scripts that EVALSHA runs."},
		{Name: "script|load", Arity: 3, Flags: command.Write | command.NoData | command.NoScript, Run: scriptLoad, Tips: command.ToAllNodes | command.AllSucceed,
			Syntax: "script", Summary: "Keeps a script until SCRIPT FLUSH, and answers with its SHA-1."},
		{Name: "script|exists", Arity: -3, Flags: command.NoScript, Run: scriptExists, Tips: command.ToAllShards | command.AndOfReplies,
			Syntax: "sha1 [sha1 ...]", Summary: "Tells which of some scripts the cluster has."},
		{Name: "script|flush", Arity: -2, Flags: command.Write | command.NoData | command.NoScript, Run: scriptFlush,
			Tips:   command.ToAllNodes | command.AllSucceed,
			Syntax: "[ASYNC | SYNC]", Summary: "Forgets every script."},
		{Name: "script|kill", Arity: 2, Flags: command.Stateless | command.NoScript, Run: killScript, Tips: command.ToAllShards | command.OneSucceeds,
			Summary: "Answers NOTBUSY: a script that runs too long is stopped by its budget."},
		command.HelpRow("script"),

		{Name: "fcall", Arity: -3, Flags: command.Write | command.NoScript | command.RunsScript, Keys: scriptKeys, Run: fcall,
			Syntax: call, Summary: "Runs a function of a library, as one step."},
		{Name: "fcall_ro", Arity: -3, Flags: command.NoScript | command.RunsScript, Keys: scriptKeys, Run: fcall,
			Syntax: call, Summary: "Runs a function that has the flag no-writes, on one node."},

		{Name: "function", Arity: -2, Flags: command.NoScript, Summary: "Manages the libraries of functions that FCALL runs."},
		{Name: "function|load", Arity: -3, Flags: command.Write | command.Grows | command.NoScript, Category: writes, Run: functionLoad,
			Tips:   command.ToAllShards | command.AllSucceed,
			Syntax: "[REPLACE] code", Summary: "Adds a library, and answers with its name."},
		{Name: "function|delete", Arity: 3, Flags: command.Write | command.NoScript, Category: writes, Run: functionDelete,
			Tips:   command.ToAllShards | command.AllSucceed,
			Syntax: "library", Summary: "Removes a library with its functions."},
		{Name: "function|flush", Arity: -2, Flags: command.Write | command.NoScript, Category: writes, Run: functionFlush,
			Tips:   command.ToAllShards | command.AllSucceed,
			Syntax: "[ASYNC | SYNC]", Summary: "Removes every library."},
		{Name: "function|list", Arity: -2, Flags: command.NoScript, Run: functionList, Tips: command.RandomOrder,
			Syntax: "[LIBRARYNAME pattern] [WITHCODE]", Summary: "Describes the libraries and their functions."},
		{Name: "function|dump", Arity: 2, Flags: command.NoScript, Run: functionDump,
			Summary: "Gives every library, as a payload that FUNCTION RESTORE takes here or in Redis."},
		{Name: "function|restore", Arity: -3, Flags: command.Write | command.Grows | command.NoScript, Category: writes, Run: functionRestore,
			Tips:   command.ToAllShards | command.AllSucceed,
			Syntax: "libraries [FLUSH | APPEND | REPLACE]", Summary: "Loads all the libraries of a payload, or none."},
		{Name: "function|stats", Arity: 2, Flags: command.NoScript, Run: functionStats, Tips: command.RandomReply | command.ToAllShards | command.SpecialReplies,
			Summary: "Counts the libraries and their functions."},
		{Name: "function|kill", Arity: 2, Flags: command.Stateless | command.NoScript, Run: killScript, Tips: command.ToAllShards | command.OneSucceeds,
			Summary: "Answers NOTBUSY: a function that runs too long is stopped by its budget."},
		command.HelpRow("function"),
	})
}

const (
	errNoScript command.Error = "NOSCRIPT No matching script. Please use EVAL."
	errNotBusy  command.Error = "NOTBUSY No scripts in execution right now."

	shaDigits = 40
)

var scriptKeys = command.KeySpec{CountAt: 2}

func eval(c *command.Call) {
	in, source := parseInvocation(c), c.Args[1]
	runScript(c, script.SHA(source), source, in)
}

func evalSHA(c *command.Call) {
	if len(c.Args[1]) != shaDigits {
		c.Fail(errNoScript)
	}
	in, sha := parseInvocation(c), strings.ToLower(c.Args[1])
	source, found := c.State.Scripts.Source(sha)
	if !found {
		c.Fail(errNoScript)
	}
	runScript(c, sha, source, in)
}

func runScript(c *command.Call, sha, source string, in script.Invocation) {
	compiled, err := script.Compile(sha, source)
	c.FailOn(err)
	if c.Spec.Has(command.Write) {
		c.State.Scripts.Use(sha, source)
	}
	host := newScriptHost(c, compiled.Flags)
	defer host.finish()
	in.Host = host
	c.FailOn(compiled.Run(in))
}

// parseInvocation parses "numkeys [key ...] [arg ...]".
func parseInvocation(c *command.Call) script.Invocation {
	count, rest := c.Integer(c.Args[2]), c.Args[3:]
	if count > int64(len(rest)) {
		c.Fail("ERR Number of keys can't be greater than number of args")
	} else if count < 0 {
		c.Fail("ERR Number of keys can't be negative")
	}
	return script.Invocation{
		Keys: rest[:count], Args: rest[count:], Budget: scriptBudget(c.State), Seed: uint32(c.RandomBits()), IsRedis8: c.Has(level.Redis8), Reply: c.Reply,
	}
}

func scriptLoad(c *command.Call) {
	source := c.Args[2]
	sha := script.SHA(source)
	_, err := script.Compile(sha, source)
	c.FailOn(err)
	checkScriptRoom(c, sha, source)
	c.FailOn(c.State.Scripts.Load(sha, source))
	c.Reply.Bulk(sha)
}

func scriptExists(c *command.Call) {
	c.Reply.Array(len(c.Args) - 2)
	for _, sha := range c.Args[2:] {
		_, found := c.State.Scripts.Source(strings.ToLower(sha))
		c.Reply.Bool01(found)
	}
}

func scriptFlush(c *command.Call) {
	checkFlushMode(c, "ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	c.State.Scripts = script.NewStore(c.State.Seed)
	c.Reply.OK()
}

// checkFlushMode accepts ASYNC or SYNC after a subcommand. Both take no time here.
func checkFlushMode(c *command.Call, err command.Error) {
	o := c.Options(2)
	o.Take("ASYNC", "SYNC")
	if o.More() {
		c.Fail(err)
	}
}

func killScript(c *command.Call) { c.Fail(errNotBusy) }

// checkScriptRoom refuses to load a new script that does not fit.
func checkScriptRoom(c *command.Call, sha, source string) {
	s := c.State
	if _, known := s.Scripts.Source(sha); !known && s.Memory > 0 && int64(s.Scripts.Bytes()+len(source)) > s.Memory.StoredScripts() {
		c.Fail("OOM the stored scripts take all the memory that they may: use SCRIPT FLUSH")
	}
}

// scriptBudget returns what one run of a script or a function may spend.
func scriptBudget(s *state.State) script.Budget {
	if !s.Level.Has(level.LargerScripts) {
		return script.FixedBudget
	}
	bytes := cmp.Or(s.Memory.Script(), limits.ScriptBytes)
	return script.Budget{Steps: s.Settings.ScriptBudget * limits.ScriptBudgetUnit, Bytes: bytes, Reclaims: true}
}
