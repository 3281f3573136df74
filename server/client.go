package server

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

func init() {
	register("connection", []row{
		{Spec: command.Spec{Name: "client", Arity: -2, Summary: "Looks at and changes this node's connections."}},
		{command.Spec{Name: "client|id", Arity: 2,
			Summary: "Gives this connection's number, which no connection to another node has."}, clientID, 0},
		{command.Spec{Name: "client|setname", Arity: 3, Syntax: "name",
			Summary: "Names this connection."}, clientSetName, 0},
		{command.Spec{Name: "client|getname", Arity: 2,
			Summary: "Gives this connection's name."}, clientGetName, 0},
		{command.Spec{Name: "client|setinfo", Arity: 4, Syntax: "(LIB-NAME name | LIB-VER version)",
			Summary: "Says which library is behind this connection."}, clientSetInfo, 0},
		{command.Spec{Name: "client|reply", Arity: 3, Syntax: "(ON | OFF | SKIP)",
			Summary: "Turns replies on or off, or leaves out the next."}, clientReply, notInTransaction},
		{command.Spec{Name: "client|no-evict", Arity: 3, Syntax: "(ON | OFF)",
			Summary: "Makes this connection the last to be closed for maxmemory-clients."}, setFlag(func(c *conn) *bool { return &c.noEvict }), 0},
		{command.Spec{Name: "client|no-touch", Arity: 3, Syntax: "(ON | OFF)",
			Summary: "Sets a flag that changes nothing: reads leave no trace."}, setFlag(func(c *conn) *bool { return &c.noTouch }), 0},
		{command.Spec{Name: "client|unblock", Arity: -3, Flags: command.Admin | command.Dangerous, Syntax: "id [TIMEOUT | ERROR]",
			Summary: "Ends the wait of a client of this node."}, clientUnblock, 0},
		helpRow("client"),
	})
}

const errClientName command.Error = "ERR Client names cannot contain spaces, newlines or special characters."

// isLabel reports whether a text can stand as a field of CLIENT LIST.
func isLabel(text string) bool {
	return len(text) <= limits.ClientLabelBytes && !strings.ContainsFunc(text, func(r rune) bool { return r < '!' || r > '~' })
}

func wrongSubcommandArity(args []string) command.Error {
	return command.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", args[1], strings.ToUpper(args[0]))
}

func clientID(c *conn, _ []string) command.Error {
	c.reply.Int(c.id)
	return ""
}

func clientSetName(c *conn, args []string) command.Error {
	if !isLabel(args[2]) {
		return labelError(args[2], errClientName)
	}
	c.name = strings.Clone(args[2])
	return c.ok()
}

// labelError says why a text is no label.
func labelError(text string, wrongCharacter command.Error) command.Error {
	if len(text) > limits.ClientLabelBytes {
		return command.Errorf("ERR the name exceeds the limit of %d bytes", limits.ClientLabelBytes)
	}
	return wrongCharacter
}

func clientGetName(c *conn, _ []string) command.Error {
	c.reply.BulkOrNull(c.name, c.name != "")
	return ""
}

func clientSetInfo(c *conn, args []string) command.Error {
	field := &c.library
	switch {
	case is(args[2], "LIB-VER"):
		field = &c.libraryVersion
	case !is(args[2], "LIB-NAME"):
		return command.Errorf("ERR Unrecognized option '%.128s'", args[2])
	}
	if !isLabel(args[3]) {
		return labelError(args[3], command.Errorf("ERR %s cannot contain spaces, newlines or special characters.", args[2]))
	}
	*field = strings.Clone(args[3])
	return c.ok()
}

// replyMode says which replies are dropped.
type replyMode int

const (
	replyOn replyMode = iota
	replyOff
	// replySkipNext becomes replySkip when the next request arrives.
	replySkipNext
	replySkip
)

func clientReply(c *conn, args []string) command.Error {
	on, off := is(args[2], "ON"), is(args[2], "OFF")
	if !on && !off && !is(args[2], "SKIP") {
		return command.ErrSyntax
	}
	c.flush()
	switch {
	case on:
		c.replyMode = replyOn
		c.reply.OK()
	case off:
		c.replyMode = replyOff
	case c.replyMode != replyOff:
		c.replyMode = replySkipNext
	}
	return ""
}

func setFlag(field func(*conn) *bool) handler {
	return func(c *conn, args []string) command.Error {
		if !is(args[2], "ON") && !is(args[2], "OFF") {
			return command.ErrSyntax
		}
		*field(c) = is(args[2], "ON")
		return c.ok()
	}
}

func clientUnblock(c *conn, args []string) command.Error {
	var reason error
	switch {
	case len(args) > 4:
		return wrongSubcommandArity(args)
	case len(args) == 4 && is(args[3], "ERROR"):
		reason = errUnblocked
	case len(args) == 4 && !is(args[3], "TIMEOUT"):
		return "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR"
	}
	id, ok := resp.ParseInt(args[2])
	if !ok {
		return command.ErrNotInteger
	}
	if err := c.server.checkIsOwn(id); err != "" {
		return err
	}
	c.reply.Bool01(c.server.waits.unblock(c.server.conn(id), reason))
	return ""
}
