package server

import (
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/clients"
	"github.com/latchkey-kv/latchkey/server/local"
)

// sessionRows returns the commands that act on a connection as a whole.
func sessionRows() []local.Row[*conn] {
	const anyTime = local.BeforeAuth | local.Unqueued
	return local.Family("connection", 0, []local.Row[*conn]{
		{Spec: command.Spec{Name: "hello", Arity: -1, Flags: command.Fast, Redact: redactHello, Syntax: "[protover [AUTH username password] [SETNAME clientname]]",
			Summary: "Chooses the protocol, and may log in and name the connection."}, Handle: hello, Traits: local.BeforeAuth},
		{Spec: command.Spec{Name: "quit", Arity: -1, Flags: command.Fast | command.WhileSubscribed,
			Summary: "Closes the connection."}, Handle: quit, Traits: anyTime},
		{Spec: command.Spec{Name: "reset", Arity: 1, Flags: command.Fast | command.WhileSubscribed,
			Summary: "Makes the connection as good as new."}, Handle: reset, Traits: anyTime},
		{Spec: command.Spec{Name: "readonly", Arity: 1, Flags: command.Fast,
			Summary: "Lets this connection's reads skip the leader, and so be stale."}, Handle: allowStale(true)},
		{Spec: command.Spec{Name: "readwrite", Arity: 1, Flags: command.Fast,
			Summary: "Makes this connection's reads linearizable again."}, Handle: allowStale(false)},
	})
}

func hello(c *conn, args []string) command.Error {
	protocol, name := c.reply.Protocol, c.client.Name()
	if len(args) > 1 {
		version, ok := resp.ParseInt(args[1])
		if !ok {
			return "ERR Protocol version is not an integer or out of range"
		}
		if version != 2 && version != 3 {
			return "NOPROTO unsupported protocol version"
		}
		protocol = resp.Protocol(version)
	}
	var credentials []string
	for rest := args[min(2, len(args)):]; len(rest) > 0; {
		switch {
		case local.Is(rest[0], "AUTH") && len(rest) >= 3:
			credentials, rest = rest[1:3], rest[3:]
		case local.Is(rest[0], "SETNAME") && len(rest) >= 2:
			name, rest = rest[1], rest[2:]
			if err := clients.CheckName(name); err != "" {
				return err
			}
		default:
			return command.Errorf("ERR Syntax error in HELLO option '%.128s'", rest[0])
		}
	}
	if protocol != c.reply.Protocol && c.transaction.IsOpen() { // the replies of the atomic part have been built
		return "ERR HELLO cannot change the protocol inside a transaction"
	}
	if credentials != nil {
		if err := c.login.LogIn(credentials[0], credentials[1]); err != "" {
			return err
		}
	}
	if !c.IsLoggedIn() {
		return "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time"
	}
	c.client.SetName(name)
	c.setProtocol(protocol)

	c.reply.Map(7)
	c.reply.Field("server").Bulk("redis")
	c.reply.Field("version").Bulk(local.RedisVersion)
	c.reply.Field("proto").Int(int64(protocol))
	c.reply.Field("id").Int(c.client.ID)
	c.reply.Field("mode").Bulk(c.server.settings.Mode())
	c.reply.Field("role").Bulk("master")
	c.reply.Bulk("modules")
	c.reply.Array(0)
	return ""
}

// redactHello hides all but the protocol, the options' names and the client's name.
func redactHello(args []string) {
	for i := 1; i < len(args); i++ {
		_, isNumber := resp.ParseInt(args[i])
		switch {
		case i == 1 && isNumber:
		case local.Is(args[i], "SETNAME"):
			i++
		case local.Is(args[i], "AUTH"):
			command.RedactFrom(1)(args[i:min(i+3, len(args))])
			i += 2
		default:
			args[i] = command.Redacted
		}
	}
}

// setProtocol delivers the messages that are in the old protocol before it changes the replies.
func (c *conn) setProtocol(protocol resp.Protocol) {
	c.socket.Mailbox.SetProtocol(protocol)
	c.socket.Deliver()
	c.reply.Protocol = protocol
}

func quit(c *conn, _ []string) command.Error {
	c.socket.CloseAfterReplies()
	return c.reply.Done()
}

func reset(c *conn, _ []string) command.Error {
	c.subscriptions.Clear()
	c.socket.DropSilenced()
	c.endSession()
	c.login.LogOut()
	c.client.Reset()
	c.pipeline.DB, c.pipeline.StaleReads = 0, false
	c.setProtocol(resp.RESP2)
	c.reply.Status("RESET")
	return ""
}

func allowStale(allowed bool) local.Handler[*conn] {
	return func(c *conn, _ []string) command.Error {
		c.pipeline.StaleReads = allowed
		return c.reply.Done()
	}
}
