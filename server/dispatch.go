package server

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/socket"
)

// handle serves one request. CLIENT REPLY SKIP and CLIENT CACHING affect only the next
// command, so that command is executed before any other joins its run.
func (c *conn) handle(args []string) {
	if c.pipeline.IsEmpty() {
		c.socket.Deliver()
	}
	if c.socket.ReplyMode == socket.ReplySkipNext {
		c.socket.ReplyMode = socket.ReplySkip
	}
	wasCaching := c.tracking.IsCaching()
	if err := c.dispatch(args); err != "" {
		c.reject(c.last, err)
	}
	if c.socket.ReplyMode == socket.ReplySkip {
		c.execute()
		c.socket.Flush()
		c.socket.ReplyMode = socket.ReplyOn
	}
	if wasCaching && c.tracking.IsCaching() && !c.transaction.IsOpen() && !c.last.Is(local.KeepsCaching) {
		c.execute()
		c.tracking.EndCaching()
	}
}

// dispatch passes a request on to the part that answers it, or returns why it is rejected.
func (c *conn) dispatch(args []string) command.Error {
	cmd, err := c.server.table.Find(args)
	if !cmd.Is(local.Gathered) {
		c.subscriptions.Finish()
	}
	if cmd.Spec != nil && cmd.Has(command.ReadsSubscribers) && !c.subscriptions.AreCounted() {
		cmd.Spec = new(*cmd.Spec)
		cmd.Flags |= command.Stateless // so that it reports on this node's own subscribers
	}
	c.last = cmd
	if err == "" {
		args, err = c.admit(cmd, args)
	}
	if err == "" {
		err = c.route(cmd, args)
	}
	if err == "" && cmd.Has(command.GuardsTransaction) {
		err = c.transaction.Guard(args)
	}
	switch {
	case err != "":
		return err
	case c.transaction.IsOpen() && !cmd.Is(local.Unqueued):
		return c.transaction.Enqueue(cmd, args)
	case !cmd.Has(command.Stateless):
		c.pipeline.Add(cmd.Spec, args)
	case !cmd.HasHandler():
		c.runStateless(cmd.Spec, args)
	case cmd.Is(local.JoinsRun):
		c.runHandler(cmd, args)
	default:
		c.execute()
		if c.socket.IsOpen() {
			c.runHandler(cmd, args)
		}
	}
	return ""
}

// admit checks that the client may use a command now, and returns the arguments to run it with.
func (c *conn) admit(cmd local.Command, args []string) ([]string, command.Error) {
	switch err := c.login.Authorize(cmd, args); {
	case err != "":
		return nil, err
	case c.onlyListens() && !cmd.Has(command.WhileSubscribed):
		return nil, command.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", cmd.Name)
	case c.transaction.IsOpen() && cmd.Is(local.NotInTransaction):
		return nil, "ERR Command not allowed inside a transaction"
	case c.trace.Forbids(cmd.Spec):
		return nil, "ERR Replica can't interact with the keyspace"
	case cmd.Prepare == nil:
		return args, ""
	}
	args, err := cmd.Prepare(c.server.table.Table, args)
	if err == "" && cmd.Has(command.ChangesUsers) {
		err = c.server.users.CheckRules(args)
	}
	return args, err
}

// onlyListens reports whether replies could be mistaken for messages.
func (c *conn) onlyListens() bool {
	return c.reply.Protocol == resp.RESP2 && c.subscriptions.IsSubscribed()
}

// execute answers every command so far.
func (c *conn) execute() {
	c.subscriptions.Finish()
	c.pipeline.Execute()
}

// fail replies with an error, in its place among the other replies.
func (c *conn) fail(err command.Error) {
	c.subscriptions.Finish()
	c.pipeline.Fail(err)
}

// reject answers a request that has not been run.
func (c *conn) reject(cmd local.Command, err command.Error) {
	if cmd.Spec != nil {
		c.recorder.Rejected(cmd.Name)
		if cmd.Has(command.GuardsTransaction) {
			c.transaction.FailGuard()
		}
	}
	c.transaction.Doom()
	if cmd.Is(local.EndsTransaction) && c.IsLoggedIn() {
		c.execute()
		c.transaction.End()
		err = connection.AbortedBecause + command.Error(strings.TrimPrefix(string(err), "ERR "))
	}
	c.fail(err)
}

// runQueued answers a command of a transaction that the state machine does not.
func (c *conn) runQueued(cmd local.Command, args []string) {
	switch err := c.login.Authorize(cmd, args); {
	case err != "": // the user has lost a right since the command was queued
		c.fail(err)
	case cmd.HasHandler():
		c.runHandler(cmd, args)
		c.subscriptions.Finish()
	default:
		c.runStateless(cmd.Spec, args)
	}
}

func (c *conn) runHandler(cmd local.Command, args []string) {
	call, handler := fsm.Call{Spec: cmd.Spec, Args: args}, c.server.handlers[cmd.Name]
	var err command.Error
	if cmd.Is(local.JoinsRun) { // it may wait for the whole run, whose steps are timed by themselves
		err = handler(c, args)
	} else {
		began := c.recorder.Uptime()
		c.recorder.Waited = 0
		err = handler(c, args)
		call.Took = c.recorder.Uptime() - began - c.recorder.Waited
	}
	if err != "" {
		c.recorder.Commands[cmd.Name].Failed.Add(1)
		c.fail(err)
	}
	c.pipeline.Record(call)
	c.ShowProfile()
	c.socket.FlushIfLarge()
}

// runStateless runs one of the state machine's handlers that needs no state.
func (c *conn) runStateless(spec *command.Spec, args []string) {
	ran := fsm.Call{Spec: spec, Args: args}
	c.pipeline.Answer(func(w *resp.Writer) {
		start, began := w.Len(), c.recorder.Uptime()
		if c.onlyListens() && len(args) <= 2 { // it is a PING, whose reply must look like a message
			w.Bulks([]string{"pong", strings.Join(args[1:], "")})
		} else {
			empty := c.server.stateless
			if c.server.settings.Shards() != nil {
				empty = c.server.statelessShard
			}
			call := command.Call{Spec: spec, Args: args, Reply: w, State: empty, Table: c.server.table.Table, Keys: empty.Keys.View(c.pipeline.DB, nil)}
			call.Run()
			c.pipeline.DB = call.Keys.DB
		}
		ran.Took, ran.ErrorCode = c.recorder.Uptime()-began, resp.ErrorCode(w.Bytes()[start:])
	})
	c.pipeline.Record(ran)
}
