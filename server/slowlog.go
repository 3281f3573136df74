package server

import (
	"math"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

func init() {
	const admin = command.Admin | command.Dangerous
	register("server", []row{
		{Spec: command.Spec{Name: "slowlog", Arity: -2, Summary: "Looks at the slow commands of this node's clients."}},
		{command.Spec{Name: "slowlog|get", Arity: -2, Flags: admin, Syntax: "[count]",
			Summary: "Lists the latest slow commands."}, slowLogGet, 0},
		{command.Spec{Name: "slowlog|len", Arity: 2, Flags: admin,
			Summary: "Counts the slow commands that are remembered."}, slowLogLen, 0},
		{command.Spec{Name: "slowlog|reset", Arity: 2, Flags: admin,
			Summary: "Forgets the slow commands."}, slowLogReset, 0},
		helpRow("slowlog"),
	})
}

func slowLogGet(c *conn, args []string) command.Error {
	count, ok := int64(10), true
	if len(args) > 3 {
		return wrongSubcommandArity(args)
	} else if len(args) == 3 {
		count, ok = resp.ParseInt(args[2])
	}
	switch {
	case !ok || count < -1:
		return "ERR count should be greater than or equal to -1"
	case count == -1:
		count = math.MaxInt64
	}
	calls := c.server.slowLog.Latest(count)
	c.reply.Array(len(calls))
	for _, call := range calls {
		c.reply.Array(6)
		c.reply.Int(call.ID)
		c.reply.Int(call.At.Unix())
		c.reply.Int(call.Took.Microseconds())
		c.reply.Bulks(call.Args)
		c.reply.Bulk(call.Address)
		c.reply.Bulk(call.Name)
	}
	return ""
}

func slowLogLen(c *conn, _ []string) command.Error {
	c.reply.Count(c.server.slowLog.Len())
	return ""
}

func slowLogReset(c *conn, _ []string) command.Error {
	c.server.slowLog.Reset()
	return c.ok()
}
