package command

import (
	"errors"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

func functionDump(c *Call) {
	var body []byte
	for _, library := range c.State.Libraries.All() {
		body = rdb.AppendText(append(body, rdb.TypeLibrary), library.Source)
	}
	c.Reply.Bulk(rdb.Seal(body))
}

func functionRestore(c *Call) {
	policy := "APPEND"
	if len(c.Args) > 4 {
		c.Failf("ERR unknown subcommand or wrong number of arguments for '%s'. Try FUNCTION HELP.", c.Args[1])
	} else if len(c.Args) == 4 {
		policy = keyword(c.Args[3])
	}
	kept := c.State.Libraries
	switch policy {
	case "APPEND", "REPLACE":
	case "FLUSH":
		kept = script.NewLibraries(c.State.seed)
	default:
		c.Fail("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	}
	libraries, err := script.ReadLibraries(c.librarySources(c.Args[2])...)
	c.failOnScriptError(err)
	for _, library := range libraries {
		if policy == "APPEND" && kept.Has(library.Name) {
			c.Failf("ERR Library %s already exists", library.Name)
		}
	}
	next, err := kept.With(libraries)
	c.failOnScriptError(err)
	c.State.Libraries = next
	c.Reply.OK()
}

// librarySources unpacks a payload of FUNCTION DUMP.
func (c *Call) librarySources(payload string) (sources []string) {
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
		c.failOnScriptError(script.ErrLibrariesFull)
	} else if err != nil {
		c.Fail(errBadData)
	}
	return sources
}
