package server

import (
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

// handle serves one request. The two commands that affect only the next one make
// that a run of its own.
func (c *conn) handle(args []string) {
	if len(c.run.Steps) == 0 {
		c.collectMessages()
	}
	if c.replyMode == replySkipNext {
		c.replyMode = replySkip
	}
	caching := c.tracking != nil && c.tracking.caching
	c.dispatch(args)
	if c.replyMode == replySkip {
		c.execute()
		c.flush()
		c.replyMode = replyOn
	}
	if caching && c.tracking != nil && c.transaction == nil && !strings.HasPrefix(c.run.last, "client|") {
		c.execute()
		c.tracking.caching = false
	}
}

func (c *conn) dispatch(args []string) {
	spec, err := c.server.table.Lookup(args)
	spec = c.atThisLevel(spec)
	var own *row
	if c.run.last = ""; spec != nil {
		c.run.last, own = spec.Name, rowOf(spec)
	}
	if !own.has(gathered) {
		c.changeSubscriptions()
	}
	if err == "" {
		err = c.authorize(spec, own, args)
	}
	if err == "" {
		err = c.permit(spec, own)
	}
	if err == "" && spec.Name == "acl|setuser" {
		args, err = c.server.prepareSetUser(args)
	}
	switch {
	case err != "":
		c.reject(spec, err)
	case c.transaction != nil && !own.has(unqueued):
		c.enqueue(spec, own, args)
	case own.has(joinsRun):
		c.runOwn(own, args)
	case own != nil:
		if c.execute(); c.isOpen() {
			c.runOwn(own, args)
		}
	case spec.Has(command.Stateless):
		c.runStateless(spec, args)
	default:
		c.addStep(spec, fsm.Command{Args: args})
	}
}

// permit says why a command may not be used on this connection now, if it may not.
func (c *conn) permit(spec *command.Spec, own *row) command.Error {
	switch {
	case c.onlyListens() && !own.has(whileSubscribed) && spec.Name != "ping":
		return command.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", spec.Name)
	case c.transaction != nil && own.has(notInTransaction):
		return "ERR Command not allowed inside a transaction"
	}
	return ""
}

// onlyListens reports whether replies could be mistaken for messages.
func (c *conn) onlyListens() bool { return c.reply.Protocol == resp.RESP2 && c.mailbox.IsSubscribed() }

// reject answers a request that is wrong on its face. spec may be nil.
func (c *conn) reject(spec *command.Spec, err command.Error) {
	if spec != nil {
		c.server.stats.Rejected(spec.Name)
	}
	if spec != nil && spec.Name == "exec" && c.user() != nil {
		c.execute()
		c.endTransaction()
		err = "EXECABORT Transaction discarded because of: " + command.Error(strings.TrimPrefix(string(err), "ERR "))
	} else if c.transaction != nil {
		c.transaction.doomed = true
	}
	c.fail(string(err))
}

// fail replies with an error, in its place among the other replies.
func (c *conn) fail(text string) {
	c.changeSubscriptions()
	c.answer(func(w *resp.Writer) {
		start := w.Len()
		w.Error(text)
		c.server.stats.Replied(w.Bytes()[start:])
	})
}

func (c *conn) ok() command.Error {
	c.reply.OK()
	return ""
}

func (c *conn) runOwn(own *row, args []string) {
	began := time.Now()
	err := own.handle(c, args)
	if own.has(secret) {
		args = []string{args[0], "(redacted)"}
	}
	c.account(&own.Spec, args, time.Since(began), nil)
	if err != "" {
		c.server.stats.Commands[own.Name].Failed.Add(1)
		c.fail(string(err))
	}
	c.showProfile()
	c.flushIfLarge()
}

func (c *conn) runStateless(spec *command.Spec, args []string) {
	c.answer(func(w *resp.Writer) {
		start, began := w.Len(), time.Now()
		if c.onlyListens() && len(args) <= 2 {
			w.Bulks([]string{"pong", strings.Join(args[1:], "")})
		} else {
			state := c.server.stateless
			call := command.Call{Spec: spec, Args: args, Reply: w, State: state, Table: c.server.table, Keys: state.Keys.View(c.db, nil)}
			call.Run()
			c.db = call.Keys.DB
		}
		c.account(spec, args, time.Since(began), w.Bytes()[start:])
	})
}
