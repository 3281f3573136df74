package auth

import (
	"crypto/rand"
	"encoding/hex"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/acl"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
)

const (
	errWrongPassword command.Error = "WRONGPASS invalid username-password pair or user is disabled."
	errNoFile        command.Error = "ERR This Redis instance is not configured to use an ACL file. Set users with ACL SETUSER, which stores them on every node."
)

// Rows returns AUTH, and the subcommands of ACL that neither read nor change the replicated users.
func Rows() []local.Row[*Login] {
	login := local.Family("connection", local.BeforeAuth, []local.Row[*Login]{
		{Spec: command.Spec{Name: "auth", Arity: -2, Flags: command.Fast, Redact: command.RedactFrom(1), Syntax: "[username] password",
			Summary: "Logs in."}, Handle: auth},
	})
	return append(login, local.Family("server", 0, []local.Row[*Login]{
		{Spec: command.Spec{Name: "acl|whoami", Arity: 2,
			Summary: "Names this connection's user."}, Handle: aclWhoAmI, Traits: local.Leaderless},
		{Spec: command.Spec{Name: "acl|genpass", Arity: -2, Syntax: "[bits]",
			Summary: "Makes up a password."}, Handle: aclGeneratePassword},
		{Spec: command.Spec{Name: "acl|dryrun", Arity: -4, Flags: local.Admin, Redact: command.RedactFrom(4), Syntax: "username command [arg ...]",
			Summary: "Tells whether a user may run a command."}, Handle: aclDryRun},
		{Spec: command.Spec{Name: "acl|log", Arity: -2, Flags: local.Admin, Syntax: "[count | RESET]",
			Summary: "Lists what this node has lately denied its clients."}, Handle: aclLog},
		{Spec: command.Spec{Name: "acl|load", Arity: 2, Flags: local.Admin,
			Summary: "Fails, as in a Redis with no ACL file."}, Handle: func(*Login, []string) command.Error { return errNoFile }},
		{Spec: command.Spec{Name: "acl|save", Arity: 2, Flags: local.Admin, Tips: command.ToAllNodes | command.AllSucceed,
			Summary: "Has nothing left to do: users are on disk as soon as they are set."}, Handle: func(l *Login, _ []string) command.Error { return l.reply.Done() }},
	})...)
}

func auth(l *Login, args []string) command.Error {
	name := acl.DefaultName
	switch {
	case len(args) > 3:
		return command.ErrSyntax
	case len(args) == 3:
		name = args[1]
	case l.users.needNoPassword():
		if err := l.conn.CatchUp(); err != nil {
			return local.ErrorOf(err)
		} else if l.users.needNoPassword() {
			return "ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?"
		}
	}
	if err := l.LogIn(name, args[len(args)-1]); err != "" {
		return err
	}
	return l.reply.Done()
}

func aclWhoAmI(l *Login, _ []string) command.Error {
	l.reply.Bulk(l.UserName())
	return ""
}

func aclGeneratePassword(l *Login, args []string) command.Error {
	bits, ok := int64(256), true
	if len(args) > 3 {
		return local.WrongSubcommandArity(args)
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
	l.reply.Bulk(hex.EncodeToString(random)[:(bits+3)/4])
	return ""
}

func aclDryRun(l *Login, args []string) command.Error {
	if err := l.conn.CatchUp(); err != nil {
		return local.ErrorOf(err)
	}
	user, tried := l.users.Current().Named(args[2]), args[3:]
	cmd, err := l.table.Find(tried)
	switch {
	case user == nil:
		return command.Errorf("ERR User '%.128s' not found", args[2])
	case cmd.Spec == nil:
		return command.Errorf("ERR Command '%.128s' not found", tried[0])
	case err != "":
		return err
	}
	if denial := l.table.Judge(user, cmd.Spec, tried); denial != nil && !cmd.Is(local.BeforeAuth) {
		l.reply.Bulk(denial.Explain())
		return ""
	}
	return l.reply.Done()
}

func aclLog(l *Login, args []string) command.Error {
	count := int64(10)
	switch {
	case len(args) > 3:
		return local.WrongSubcommandArity(args)
	case len(args) == 3 && local.Is(args[2], "RESET"):
		l.denials.Reset()
		return l.reply.Done()
	case len(args) == 3:
		var ok bool
		count, ok = resp.ParseInt(args[2])
		if !ok {
			return command.ErrNotInteger
		}
	}
	denials := l.denials.Latest(count)
	l.reply.Array(len(denials))
	for _, d := range denials {
		l.reply.Map(10)
		l.reply.Field("count").Int(d.Count)
		l.reply.Field("reason").Bulk(d.Reason.String())
		l.reply.Field("context").Bulk(d.Context)
		l.reply.Field("object").Bulk(d.Object)
		l.reply.Field("username").Bulk(d.User)
		l.reply.Bulk("age-seconds")
		l.reply.Double(float64(time.Since(d.Last).Milliseconds()) / 1000)
		l.reply.Field("client-info").Bulk(d.Client)
		l.reply.Field("entry-id").Int(d.ID)
		l.reply.Field("timestamp-created").Int(d.First.UnixMilli())
		l.reply.Field("timestamp-last-updated").Int(d.Last.UnixMilli())
	}
	return ""
}
