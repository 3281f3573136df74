package clients

import (
	"errors"
	"strings"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/socket"
)

// Rows returns CLIENT and its subcommands, but for those of client-side caching.
func Rows() []local.Row[*Client] {
	parent := local.Row[*Client]{Spec: command.Spec{Name: "client", Arity: -2, Group: "connection", Summary: "Looks at and changes this node's connections."}}
	return append(local.Family("connection", local.KeepsCaching, []local.Row[*Client]{
		{Spec: command.Spec{Name: "client|id", Arity: 2,
			Summary: "Gives this connection's number, which no connection to another node has."}, Handle: clientID},
		{Spec: command.Spec{Name: "client|setname", Arity: 3, Syntax: "name", Tips: command.ToAllNodes | command.AllSucceed,
			Summary: "Names this connection."}, Handle: clientSetName},
		{Spec: command.Spec{Name: "client|getname", Arity: 2,
			Summary: "Gives this connection's name."}, Handle: clientGetName},
		{Spec: command.Spec{Name: "client|setinfo", Arity: 4, Syntax: "(LIB-NAME name | LIB-VER version)", Tips: command.ToAllNodes | command.AllSucceed,
			Summary: "Says which library is behind this connection."}, Handle: clientSetInfo},
		{Spec: command.Spec{Name: "client|reply", Arity: 3, Syntax: "(ON | OFF | SKIP)",
			Summary: "Turns replies on or off, or leaves out the next."}, Handle: clientReply, Traits: local.NotInTransaction},
		{Spec: command.Spec{Name: "client|no-evict", Arity: 3, Syntax: "(ON | OFF)",
			Summary: "Makes this connection the last to be closed for maxmemory-clients."}, Handle: setFlag(func(c *Client) *atomic.Bool { return &c.Socket.NoEvict })},
		{Spec: command.Spec{Name: "client|no-touch", Arity: 3, Syntax: "(ON | OFF)",
			Summary: "Keeps this connection's reads from counting as uses of their keys."}, Handle: setFlag(func(c *Client) *atomic.Bool { return &c.noTouch })},
		{Spec: command.Spec{Name: "client|unblock", Arity: -3, Flags: local.Admin, Syntax: "id [TIMEOUT | ERROR]",
			Summary: "Ends the wait of a client of this node."}, Handle: clientUnblock},
		{Spec: command.Spec{Name: "client|info", Arity: 2, Tips: command.RandomReply,
			Summary: "Describes this connection."}, Handle: clientInfo},
		{Spec: command.Spec{Name: "client|list", Arity: -2, Flags: local.Admin, Syntax: "[TYPE (NORMAL | MASTER | REPLICA | PUBSUB) | ID id [id ...]]",
			Tips:    command.RandomReply,
			Summary: "Describes this node's connections."}, Handle: clientList},
		{Spec: command.Spec{Name: "client|kill", Arity: -3, Flags: local.Admin,
			Syntax:  "[ID id] [TYPE (NORMAL | MASTER | REPLICA | PUBSUB)] [USER username] [ADDR address] [LADDR address] [SKIPME (YES | NO)] [MAXAGE seconds]",
			Summary: "Closes connections to this node."}, Handle: clientKill},
		{Spec: command.HelpRow("client")},
	}), parent)
}

var errUnblocked = errors.New("UNBLOCKED client unblocked via CLIENT UNBLOCK")

func clientID(c *Client, _ []string) command.Error {
	c.reply.Int(c.ID)
	return ""
}

func clientSetName(c *Client, args []string) command.Error {
	if err := CheckName(args[2]); err != "" {
		return err
	}
	c.SetName(args[2])
	return c.reply.Done()
}

func clientGetName(c *Client, _ []string) command.Error {
	c.reply.BulkOrNull(c.name, c.name != "")
	return ""
}

func clientSetInfo(c *Client, args []string) command.Error {
	field := &c.library
	switch {
	case local.Is(args[2], "LIB-VER"):
		field = &c.libraryVersion
	case !local.Is(args[2], "LIB-NAME"):
		return command.Errorf("ERR Unrecognized option '%.128s'", args[2])
	}
	if err := local.CheckLabel(args[3], args[2]); err != "" {
		return err
	}
	*field = strings.Clone(args[3])
	return c.reply.Done()
}

func clientReply(c *Client, args []string) command.Error {
	on, off := local.Is(args[2], "ON"), local.Is(args[2], "OFF")
	if !on && !off && !local.Is(args[2], "SKIP") {
		return command.ErrSyntax
	}
	c.Socket.Flush()
	switch {
	case on:
		c.Socket.ReplyMode = socket.ReplyOn
		c.reply.OK()
	case off:
		c.Socket.ReplyMode = socket.ReplyOff
	case c.Socket.ReplyMode != socket.ReplyOff:
		c.Socket.ReplyMode = socket.ReplySkipNext
	}
	return ""
}

func setFlag(field func(*Client) *atomic.Bool) local.Handler[*Client] {
	return func(c *Client, args []string) command.Error {
		if !local.Is(args[2], "ON") && !local.Is(args[2], "OFF") {
			return command.ErrSyntax
		}
		field(c).Store(local.Is(args[2], "ON"))
		return c.reply.Done()
	}
}

func clientUnblock(c *Client, args []string) command.Error {
	var reason error
	switch {
	case len(args) > 4:
		return local.WrongSubcommandArity(args)
	case len(args) == 4 && local.Is(args[3], "ERROR"):
		reason = errUnblocked
	case len(args) == 4 && !local.Is(args[3], "TIMEOUT"):
		return "ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR"
	}
	id, ok := resp.ParseInt(args[2])
	if !ok {
		return command.ErrNotInteger
	}
	other, err := c.registry.Find(id)
	if err == "" {
		c.reply.Bool01(other != nil && other.Waiter.Unblock(reason))
	}
	return err
}
