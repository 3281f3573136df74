package command

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/resp"
)

func init() {
	const call = "function numkeys [key ...] [arg ...]"
	register("scripting", []Spec{
		{Name: "fcall", Arity: -3, Flags: Write | NoScript, Keys: scriptKeys, Run: fcall,
			Syntax: call, Summary: "Runs a function of a library, as one step."},
		{Name: "fcall_ro", Arity: -3, Flags: NoScript, Keys: scriptKeys, Run: fcall,
			Syntax: call, Summary: "Runs a function that has the flag no-writes, on one node."},

		{Name: "function", Arity: -2, Flags: NoScript, Summary: "Manages the libraries of functions that FCALL runs."},
		{Name: "function|load", Arity: -3, Flags: Write | Grows | NoScript, Category: CategoryScripting | CategoryWrite, Run: functionLoad,
			Syntax: "[REPLACE] code", Summary: "Adds a library, and answers with its name."},
		{Name: "function|delete", Arity: 3, Flags: Write | NoScript, Category: CategoryScripting | CategoryWrite, Run: functionDelete,
			Syntax: "library", Summary: "Removes a library with its functions."},
		{Name: "function|flush", Arity: -2, Flags: Write | NoScript, Category: CategoryScripting | CategoryWrite, Run: functionFlush,
			Syntax: "[ASYNC | SYNC]", Summary: "Removes every library."},
		{Name: "function|list", Arity: -2, Flags: NoScript, Run: functionList,
			Syntax: "[LIBRARYNAME pattern] [WITHCODE]", Summary: "Describes the libraries and their functions."},
		{Name: "function|dump", Arity: 2, Flags: NoScript, Run: functionDump,
			Summary: "Gives every library, as a payload that FUNCTION RESTORE takes here or in Redis."},
		{Name: "function|restore", Arity: -3, Flags: Write | Grows | NoScript, Category: CategoryScripting | CategoryWrite, Run: functionRestore,
			Syntax: "libraries [FLUSH | APPEND | REPLACE]", Summary: "Loads all the libraries of a payload, or none."},
		{Name: "function|stats", Arity: 2, Flags: NoScript, Run: functionStats,
			Summary: "Counts the libraries and their functions."},
		{Name: "function|kill", Arity: 2, Flags: Stateless | NoScript, Run: killScript,
			Summary: "Answers NOTBUSY: a function that runs too long is stopped by its budget."},
		HelpRow("function"),
	})
}

func fcall(c *Call) {
	library, function := c.State.Libraries.Find(c.Args[1])
	if library == nil {
		c.Fail("ERR Function not found")
	}
	c.integerOr(c.Args[2], "ERR Bad number of keys provided")
	in := c.invocation()
	host := c.scriptHost(function.Flags)
	defer host.finish()
	in.Host = host
	c.failOnScriptError(library.Run(function, in))
}

func functionLoad(c *Call) {
	last := len(c.Args) - 1
	for _, option := range c.Args[2:last] {
		if keyword(option) != "REPLACE" {
			c.Failf("ERR Unknown option given: %s", clip(option, quotedBytes))
		}
	}
	name, err := script.LibraryName(c.Args[last])
	c.failOnScriptError(err)
	if replace := last > 2; !replace && c.State.Libraries.Has(name) {
		c.Failf("ERR Library '%s' already exists", name)
	}
	libraries, err := script.ReadLibraries(c.Args[last])
	c.failOnScriptError(err)
	next, err := c.State.Libraries.With(libraries)
	c.failOnScriptError(err)
	c.State.Libraries = next
	c.Reply.Bulk(name)
}

func functionDelete(c *Call) {
	if !c.State.Libraries.Delete(c.Args[2]) {
		c.Fail("ERR Library not found")
	}
	c.Reply.OK()
}

func functionFlush(c *Call) {
	if len(c.Args) > 3 {
		c.failSubcommand("FUNCTION")
	}
	c.flushMode("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	c.State.Libraries = script.NewLibraries(c.State.seed)
	c.Reply.OK()
}

func functionList(c *Call) {
	pattern, hasPattern, withCode := "*", false, false
	for o := c.options(2); o.more(); {
		switch {
		case !withCode && o.take("WITHCODE"):
			withCode = true
		case hasPattern || !o.take("LIBRARYNAME"):
			c.Failf("ERR Unknown argument %s", clip(o.next(), quotedBytes))
		case !o.more():
			c.Fail("ERR library name argument was not given")
		default:
			pattern, hasPattern = o.next(), true
		}
	}
	matcher := c.pattern(strings.ToLower(pattern))
	libraries := slices.DeleteFunc(c.State.Libraries.All(), func(l *script.Library) bool { return !matcher.Match(strings.ToLower(l.Name)) })
	c.Reply.Array(len(libraries))
	for _, library := range libraries {
		describeLibrary(c.Reply, library, withCode)
	}
}

func describeLibrary(w *resp.Writer, library *script.Library, withCode bool) {
	if withCode {
		w.Map(4)
	} else {
		w.Map(3)
	}
	w.Bulk("library_name")
	w.Bulk(library.Name)
	w.Bulk("engine")
	w.Bulk("LUA")
	w.Bulk("functions")
	w.Array(len(library.Functions))
	for _, function := range library.Functions {
		w.Map(3)
		w.Bulk("name")
		w.Bulk(function.Name)
		w.Bulk("description")
		w.BulkOrNull(function.Description, function.HasDescription)
		w.Bulk("flags")
		flags := function.Flags.Names()
		w.Set(len(flags))
		for _, flag := range flags {
			w.Status(flag)
		}
	}
	if withCode {
		w.Bulk("library_code")
		w.Bulk(library.Source)
	}
}

func functionStats(c *Call) {
	libraries, functions := c.State.Libraries.Len()
	c.Reply.Map(2)
	c.Reply.Bulk("running_script")
	c.Reply.Null()
	c.Reply.Bulk("engines")
	c.Reply.Map(1)
	c.Reply.Bulk("LUA")
	c.Reply.Map(2)
	c.Reply.Bulk("libraries_count")
	c.Reply.Count(libraries)
	c.Reply.Bulk("functions_count")
	c.Reply.Count(functions)
}
