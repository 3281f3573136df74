package admin

import (
	"math"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
)

func slowLogRows() []row {
	return local.Family("server", 0, []row{
		{Spec: command.Spec{Name: "slowlog", Arity: -2, Summary: "Looks at the slow commands of this node's clients."}},
		{Spec: command.Spec{Name: "slowlog|get", Arity: -2, Flags: local.Admin, Syntax: "[count]", Tips: command.RandomReply | command.ToAllNodes,
			Summary: "Lists the latest slow commands."}, Handle: slowLogGet},
		{Spec: command.Spec{Name: "slowlog|len", Arity: 2, Flags: local.Admin, Tips: command.RandomReply | command.ToAllNodes | command.SumOfReplies,
			Summary: "Counts the slow commands that are remembered."}, Handle: slowLogLen},
		{Spec: command.Spec{Name: "slowlog|reset", Arity: 2, Flags: local.Admin, Tips: command.ToAllNodes | command.AllSucceed,
			Summary: "Forgets the slow commands."}, Handle: slowLogReset},
		{Spec: command.HelpRow("slowlog")},
	})
}

func slowLogGet(c *Session, args []string) command.Error {
	count, ok := int64(10), true
	if len(args) > 3 {
		return local.WrongSubcommandArity(args)
	} else if len(args) == 3 {
		count, ok = resp.ParseInt(args[2])
	}
	switch {
	case !ok || count < -1:
		return "ERR count should be greater than or equal to -1"
	case count == -1:
		count = math.MaxInt64
	}
	calls := c.slowLog.Latest(count)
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

func slowLogLen(c *Session, _ []string) command.Error {
	c.reply.Count(c.slowLog.Len())
	return ""
}

func slowLogReset(c *Session, _ []string) command.Error {
	c.slowLog.Reset()
	return c.reply.Done()
}
