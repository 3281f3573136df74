package server

import (
	"slices"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/connection"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
)

func init() {
	const traits = unqueued | joinsRun
	register("transactions", []row{
		{command.Spec{Name: "multi", Arity: 1, Flags: command.Fast,
			Summary: "Begins a transaction: the commands that follow are queued."}, multi, traits},
		{command.Spec{Name: "exec", Arity: 1,
			Summary: "Runs the queued commands as one, unless a watched key has changed."}, exec, traits},
		{command.Spec{Name: "discard", Arity: 1, Flags: command.Fast,
			Summary: "Drops the queued commands, and watches no more."}, discard, unqueued},
		{command.Spec{Name: "watch", Arity: -2, Flags: command.Fast, Keys: command.KeySpec{First: 1, Last: -1, Step: 1}, Access: command.MetadataOnly,
			Syntax: "key [key ...]", Summary: "Makes the next transaction depend on keys staying as they are."}, watchKeys, traits},
		{command.Spec{Name: "unwatch", Arity: 1, Flags: command.Fast,
			Summary: "Watches no more."}, unwatch, 0},
	})
}

// transaction is what has been queued since MULTI.
type transaction struct {
	connection.Transaction
	count, args, bytes int
	// doomed means that a command was rejected.
	doomed bool
	// isDropped means that it has passed a limit, and keeps no commands.
	isDropped bool

	// afterwards are the commands that concern the connection or the node. They
	// run once the others have, and their replies are spliced in among those.
	afterwards []deferred
	// ends has the offset at which each of the others' replies ends, as they run.
	ends     []int
	splicing bool
}

type deferred struct {
	position int
	spec     *command.Spec
	args     []string
}

// watch is a connection's claim on the keys that the state machine is watching.
type watch struct {
	ticket ticket.Serial
	calls  int
}

func multi(c *conn, _ []string) command.Error {
	if c.transaction != nil {
		return "ERR MULTI calls can not be nested"
	}
	c.transaction = &transaction{}
	c.answer((*resp.Writer).OK)
	return ""
}

func (c *conn) enqueue(spec *command.Spec, own *row, args []string) {
	t, limit := c.transaction, c.server.requestBytes()
	t.args += len(args)
	for _, arg := range args {
		t.bytes += len(arg)
	}
	if t.bytes > limit || t.args > limits.RequestArgs {
		*t = transaction{args: t.args, bytes: t.bytes, isDropped: true}
		c.reject(spec, command.Errorf("ERR the transaction exceeds the limit of %d bytes or %d arguments", limit, limits.RequestArgs))
		return
	}
	if spec.Has(command.Grows) && c.isOutOfMemory() {
		c.reject(spec, command.ErrOOM)
		return
	}
	_, selects := connection.SelectedDB(spec, args)
	local := own != nil || (spec.Has(command.Stateless) && !selects)
	if local || selects {
		t.afterwards = append(t.afterwards, deferred{t.count, spec, slices.Clone(args)})
	}
	if t.count++; !local {
		t.Add(spec, args)
	}
	c.answer(func(w *resp.Writer) { w.Status("QUEUED") })
}

// isOutOfMemory may miss that the keys have just outgrown maxmemory, since EXEC
// looks again. It must not miss that room has been made.
func (c *conn) isOutOfMemory() bool {
	s := c.server
	return s.isFull.Load() && c.confirm() == "" && s.isFull.Load()
}

func exec(c *conn, _ []string) command.Error {
	t := c.transaction
	switch {
	case t == nil:
		return "ERR EXEC without MULTI"
	case t.doomed:
		c.execute()
		c.endTransaction()
		return "EXECABORT Transaction discarded because of previous errors."
	}
	claim := c.watch
	c.watch = watch{}
	if len(t.afterwards) == 0 {
		c.transaction = nil
		c.addInternal(t.Args(claim.calls), claim.ticket)
		return ""
	}
	c.execute()
	start := c.reply.Len()
	t.splicing = true
	c.addInternal(t.Args(claim.calls), claim.ticket)
	c.execute()
	c.splice(t, start)
	c.transaction = nil
	return ""
}

// isSplicing reports whether the replies of a transaction must stay in c.reply.
func (c *conn) isSplicing() bool { return c.transaction != nil && c.transaction.splicing }

// splice runs the deferred commands of a transaction whose reply begins at start.
func (c *conn) splice(t *transaction, start int) {
	whole := string(c.reply.Bytes()[start:])
	header := resp.NewWriter(c.reply.Protocol)
	if header.Array(len(t.ends)); len(whole) < header.Len() || whole[:header.Len()] != string(header.Bytes()) {
		return // it was aborted, or has failed
	}
	c.reply.Truncate(start)
	c.reply.Array(t.count)
	from, ends, afterwards := header.Len(), t.ends, t.afterwards
	for position := range t.count {
		if len(afterwards) > 0 && afterwards[0].position == position {
			d := afterwards[0]
			afterwards = afterwards[1:]
			if db, selects := connection.SelectedDB(d.spec, d.args); selects {
				c.db = db
			} else {
				c.runDeferred(d)
				continue
			}
		}
		c.reply.Raw(whole[from : ends[0]-start])
		from, ends = ends[0]-start, ends[1:]
	}
}

func (c *conn) runDeferred(d deferred) {
	own := rowOf(d.spec)
	switch denied := c.authorize(d.spec, own, d.args); {
	case denied != "": // since it was queued
		c.fail(string(denied))
	case int64(c.reply.Len()) > c.server.config.Memory.Reply():
		c.fail(string(command.ReplyTooLarge(c.server.config.Memory.Reply())))
	case own != nil:
		c.runOwn(own, d.args)
	default:
		c.runStateless(d.spec, d.args)
	}
}

func (c *conn) addInternal(args []string, serial ticket.Serial) {
	c.addStep(c.server.table.Named(args[0]), fsm.Command{Args: args, Ticket: serial})
}

func discard(c *conn, _ []string) command.Error {
	if c.transaction == nil {
		return "ERR DISCARD without MULTI"
	}
	c.endTransaction()
	return c.ok()
}

// endTransaction, like endWatch, needs the run to be empty.
func (c *conn) endTransaction() {
	c.transaction = nil
	c.endWatch()
}

func watchKeys(c *conn, args []string) command.Error {
	if c.transaction != nil {
		return "ERR WATCH inside MULTI is not allowed"
	}
	if c.watch.calls++; c.watch.ticket == 0 {
		c.watch.ticket = c.server.newTicket()
	}
	c.addInternal(connection.WatchArgs(args[1:]...), c.watch.ticket)
	return ""
}

func unwatch(c *conn, _ []string) command.Error {
	c.endWatch()
	return c.ok()
}

// endWatch need not wait: the next WATCH has another ticket.
func (c *conn) endWatch() {
	if c.watch.ticket != 0 {
		c.server.node.Insist(fsm.Command{Args: connection.WatchArgs(), Ticket: c.watch.ticket, Cancel: true})
	}
	c.watch = watch{}
}
