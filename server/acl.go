package server

import (
	"crypto/rand"
	"encoding/hex"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/stats"
)

// The subcommands that read and change the users are the state machine's.
func init() {
	const admin = command.Admin | command.Dangerous
	register("server", []row{
		{command.Spec{Name: "acl|whoami", Arity: 2,
			Summary: "Names this connection's user."}, aclWhoAmI, 0},
		{command.Spec{Name: "acl|genpass", Arity: -2, Syntax: "[bits]",
			Summary: "Makes up a password."}, aclGeneratePassword, 0},
		{command.Spec{Name: "acl|dryrun", Arity: -4, Flags: admin, Syntax: "username command [arg ...]",
			Summary: "Tells whether a user may run a command."}, aclDryRun, secret},
		{command.Spec{Name: "acl|log", Arity: -2, Flags: admin, Syntax: "[count | RESET]",
			Summary: "Lists what this node has lately denied its clients."}, aclLog, 0},
		{command.Spec{Name: "acl|save", Arity: 2, Flags: admin,
			Summary: "Has nothing left to do: users are on disk as soon as they are set."}, func(c *conn, _ []string) command.Error { return c.ok() }, 0},
	})
}

// prepareSetUser returns the arguments of ACL SETUSER as they may leave this node.
func (s *Server) prepareSetUser(args []string) ([]string, command.Error) {
	args, err := s.table.Named("acl|setuser").Prepare(s.table, args)
	if err != "" || args[2] != acl.DefaultName || s.filePassword == "" {
		return args, err
	}
	for _, rule := range args[3:] {
		if is(rule, "nopass") || is(rule, "resetpass") || is(rule, "reset") || rule == "!"+string(s.filePassword) {
			return nil, "ERR the password in --password-file cannot be removed from the default user: change the file on each node, or turn the user off"
		}
	}
	return args, ""
}

func aclWhoAmI(c *conn, _ []string) command.Error {
	c.reply.Bulk(c.userName())
	return ""
}

// userName is the default one until the client logs in, as in Redis.
func (c *conn) userName() string {
	if user := c.user(); user != nil {
		return user.Name
	}
	return acl.DefaultName
}

func aclGeneratePassword(c *conn, args []string) command.Error {
	bits, ok := int64(256), true
	if len(args) > 3 {
		return wrongSubcommandArity(args)
	} else if len(args) == 3 {
		bits, ok = resp.ParseInt(args[2])
	}
	switch {
	case !ok:
		return command.ErrNotInteger
	case bits < 1 || bits > 4096:
		return "ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to 4096"
	}
	random := make([]byte, (bits+7)/8)
	_, _ = rand.Read(random) // it never fails
	c.reply.Bulk(hex.EncodeToString(random)[:(bits+3)/4])
	return ""
}

func aclDryRun(c *conn, args []string) command.Error {
	if err := c.confirm(); err != "" {
		return err
	}
	user, tried := c.server.users.Load().Named(args[2]), args[3:]
	spec, err := c.server.table.Lookup(tried)
	switch {
	case user == nil:
		return command.Errorf("ERR User '%.128s' not found", args[2])
	case spec == nil:
		return command.Errorf("ERR Command '%.128s' not found", tried[0])
	case err != "":
		return err
	}
	if denial := c.server.table.Judge(user, spec, tried); denial != nil && !rowOf(spec).has(beforeAuth) {
		c.reply.Bulk(denial.Explain())
		return ""
	}
	return c.ok()
}

func (c *conn) logDenial(denial *acl.Denial, context string) {
	if c.transaction != nil && context == "toplevel" {
		context = "multi"
	}
	c.showProfile()
	c.server.denials.Add(stats.Denial{
		Reason: denial.Reason.String(), Context: context, Object: denial.Object, User: denial.User,
		Client: strings.TrimSpace(c.server.describe(c)), Last: time.Now(),
	})
}

// logDeniedPart records that a transaction or a script was refused a command.
func (c *conn) logDeniedPart(part *command.Call) {
	if part.IsQueued() {
		c.logDenial(part.Denied, "multi")
	} else {
		c.logDenial(part.Denied, "lua")
	}
}

func aclLog(c *conn, args []string) command.Error {
	count := int64(10)
	switch {
	case len(args) > 3:
		return wrongSubcommandArity(args)
	case len(args) == 3 && is(args[2], "RESET"):
		c.server.denials.Reset()
		return c.ok()
	case len(args) == 3:
		var ok bool
		if count, ok = resp.ParseInt(args[2]); !ok {
			return command.ErrNotInteger
		}
	}
	denials := c.server.denials.Latest(count)
	c.reply.Array(len(denials))
	for _, d := range denials {
		c.reply.Map(10)
		c.numberField("count", d.Count)
		c.textField("reason", d.Reason)
		c.textField("context", d.Context)
		c.textField("object", d.Object)
		c.textField("username", d.User)
		c.reply.Bulk("age-seconds")
		c.reply.Double(float64(time.Since(d.Last).Milliseconds()) / 1000)
		c.textField("client-info", d.Client)
		c.numberField("entry-id", d.ID)
		c.numberField("timestamp-created", d.First.UnixMilli())
		c.numberField("timestamp-last-updated", d.Last.UnixMilli())
	}
	return ""
}
