package scripting

import (
	"errors"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
	"github.com/latchkey-kv/latchkey/resp"
)

func fcall(c *command.Call) {
	library, function := c.State.Libraries.Find(c.Args[1])
	if library == nil {
		c.Fail("ERR Function not found")
	}
	c.IntegerOr(c.Args[2], "ERR Bad number of keys provided")
	in := parseInvocation(c)
	host := newScriptHost(c, function.Flags)
	defer host.finish()
	in.Host = host
	c.FailOn(library.Run(function, in))
}

func functionLoad(c *command.Call) {
	last := len(c.Args) - 1
	for _, option := range c.Args[2:last] {
		if resp.Keyword(option) != "REPLACE" {
			c.Failf("ERR Unknown option given: %s", c.Echo(option))
		}
	}
	name, err := script.LibraryName(c.Args[last])
	c.FailOn(err)
	if replace := last > 2; !replace && c.State.Libraries.Has(name) {
		c.Failf("ERR Library '%s' already exists", name)
	}
	libraries, err := script.ReadLibraries(c.Args[last])
	c.FailOn(err)
	next, err := c.State.Libraries.With(libraries)
	c.FailOn(err)
	c.State.Libraries = next
	c.Reply.Bulk(name)
}

func functionDelete(c *command.Call) {
	if !c.State.Libraries.Delete(c.Args[2]) {
		c.Fail("ERR Library not found")
	}
	c.Reply.OK()
}

func functionFlush(c *command.Call) {
	if len(c.Args) > 3 {
		c.FailSubcommand()
	}
	checkFlushMode(c, "ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	c.State.Libraries = script.NewLibraries(c.State.Seed)
	c.Reply.OK()
}

func functionList(c *command.Call) {
	pattern, hasPattern, withCode := "*", false, false
	for o := c.Options(2); o.More(); {
		switch {
		case !withCode && o.Take("WITHCODE"):
			withCode = true
		case hasPattern || !o.Take("LIBRARYNAME"):
			c.Failf("ERR Unknown argument %s", c.Echo(o.Next()))
		case !o.More():
			c.Fail("ERR library name argument was not given")
		default:
			pattern, hasPattern = o.Next(), true
		}
	}
	matcher := c.Pattern(strings.ToLower(pattern))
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
	w.Field("library_name").Bulk(library.Name)
	w.Field("engine").Bulk("LUA")
	w.Field("functions").Array(len(library.Functions))
	for _, function := range library.Functions {
		w.Map(3)
		w.Field("name").Bulk(function.Name)
		w.Field("description").BulkOrNull(function.Description, function.HasDescription)
		w.Bulk("flags")
		flags := function.Flags.Names()
		w.Set(len(flags))
		for _, flag := range flags {
			w.Status(flag)
		}
	}
	if withCode {
		w.Field("library_code").Bulk(library.Source)
	}
}

func functionStats(c *command.Call) {
	libraries, functions := c.State.Libraries.Len()
	c.Reply.Map(2)
	c.Reply.Field("running_script").Null()
	c.Reply.Field("engines").Map(1)
	c.Reply.Field("LUA").Map(2)
	c.Reply.Field("libraries_count").Count(libraries)
	c.Reply.Field("functions_count").Count(functions)
}

func functionDump(c *command.Call) {
	var body []byte
	for _, library := range c.State.Libraries.All() {
		body = rdb.AppendText(append(body, rdb.TypeLibrary), library.Source)
	}
	c.Reply.Bulk(rdb.Seal(body))
}

func functionRestore(c *command.Call) {
	policy := "APPEND"
	if len(c.Args) > 4 {
		c.FailSubcommand()
	} else if len(c.Args) == 4 {
		policy = resp.Keyword(c.Args[3])
	}
	kept := c.State.Libraries
	switch policy {
	case "APPEND", "REPLACE":
	case "FLUSH":
		kept = script.NewLibraries(c.State.Seed)
	default:
		c.Fail("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	libraries, err := script.ReadLibraries(librarySources(c, c.Args[2])...)
	c.FailOn(err)
	for _, library := range libraries {
		if policy == "APPEND" && kept.Has(library.Name) {
			c.Failf("ERR Library %s already exists", library.Name)
		}
	}
	next, err := kept.With(libraries)
	c.FailOn(err)
	c.State.Libraries = next
	c.Reply.OK()
}

// librarySources unpacks a payload of FUNCTION DUMP.
func librarySources(c *command.Call, payload string) (sources []string) {
	// The reader counts what it decompresses, and counts that again as a text.
	r, err := rdb.Open(payload, 2*limits.LibrariesBytes)
	if err != nil || (rdb.IsNewerThanRedis8(payload) && !c.State.Level.Has(level.DumpsOfAnyVersion)) {
		c.Fail("ERR DUMP payload version or checksum are wrong")
	}
	for r.More() {
		if r.Byte() != rdb.TypeLibrary {
			c.Fail("ERR given type is not a function")
		}
		sources = append(sources, r.Text())
	}
	if err := r.Close(); errors.Is(err, rdb.ErrTooLarge) {
		c.FailOn(script.ErrLibrariesFull)
	} else if err != nil {
		c.Fail(command.ErrBadData)
	}
	return sources
}
