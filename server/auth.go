package server

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

// redisVersion is the release of Redis whose replies Latchkey follows.
const redisVersion = "7.2.0"

const errWrongPassword command.Error = "WRONGPASS invalid username-password pair or user is disabled."

func init() {
	register("connection", []row{
		{command.Spec{Name: "auth", Arity: -2, Flags: command.Fast, Syntax: "[username] password",
			Summary: "Logs in."}, auth, beforeAuth | secret},
		{command.Spec{Name: "hello", Arity: -1, Flags: command.Fast, Syntax: "[protover [AUTH username password] [SETNAME clientname]]",
			Summary: "Chooses the protocol, and may log in and name the connection."}, hello, beforeAuth | secret | notInTransaction},
	})
}

func auth(c *conn, args []string) command.Error {
	user := acl.DefaultName
	needsNone := func() bool { return c.server.filePassword == "" && c.server.users.Load().Default().NoPassword }
	switch {
	case len(args) > 3:
		return command.ErrSyntax
	case len(args) == 3:
		user = args[1]
	case needsNone():
		if err := c.confirm(); err != "" {
			return err
		} else if needsNone() {
			return "ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?"
		}
	}
	if err := c.logIn(user, args[len(args)-1]); err != "" {
		return err
	}
	return c.ok()
}

func (c *conn) logIn(user, password string) command.Error {
	isNew := !c.needsLeader.Load()
	l, ok, err := c.server.authenticate(user, password, c.catchUpReplica)
	if err != nil {
		// A client that is asking each Sentinel in turn gives up at an error, but not at
		// a closed connection. This one has had no effect that it could be in doubt about.
		if isNew && c.server.node.IsCutOff() {
			c.Kill()
		}
		return errorOf(err)
	}
	if !ok {
		c.logDenial(&acl.Denial{Reason: acl.ForLogin, User: user, Object: "AUTH"}, "toplevel")
		return errWrongPassword
	}
	c.login, c.reviewed = l, nil
	return ""
}

func hello(c *conn, args []string) command.Error {
	protocol, name := c.reply.Protocol, c.name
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
		case is(rest[0], "AUTH") && len(rest) >= 3:
			credentials, rest = rest[1:3], rest[3:]
		case is(rest[0], "SETNAME") && len(rest) >= 2:
			if name, rest = rest[1], rest[2:]; !isLabel(name) {
				return labelError(name, errClientName)
			}
		default:
			return command.Errorf("ERR Syntax error in HELLO option '%.128s'", rest[0])
		}
	}
	if credentials != nil {
		if err := c.logIn(credentials[0], credentials[1]); err != "" {
			return err
		}
	}
	if c.user() == nil {
		return "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time"
	}
	c.name = strings.Clone(name)
	c.setProtocol(protocol)

	c.reply.Map(7)
	c.textField("server", "redis")
	c.textField("version", redisVersion)
	c.numberField("proto", int64(protocol))
	c.numberField("id", c.id)
	c.textField("mode", "standalone")
	c.textField("role", "master")
	c.reply.Bulk("modules")
	c.reply.Array(0)
	return ""
}
