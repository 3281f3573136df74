package command

import (
	"strconv"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// A connection queues a transaction itself, and counts its calls of WATCH. These
// rows are what it sends to the state machine.
const (
	watchName    = "!watch"
	execName     = "!exec"
	execReadName = "!exec_ro"
)

func init() {
	register("transactions", []Spec{
		{Name: watchName, Arity: -1, Flags: Internal | Write | NoData | NoScript, Run: watch, Cancel: unwatch},
		{Name: execName, Arity: -2, Flags: Internal | Write | NoScript, Run: exec},
		{Name: execReadName, Arity: -2, Flags: Internal | NoScript, Run: exec},
	})
}

// WatchArgs returns the command that watches keys under its ticket. Cancelling
// it, with any keys, ends all watching under that ticket.
func WatchArgs(keys ...string) []string { return append([]string{watchName}, keys...) }

// Transaction gathers commands into one. The zero Transaction is empty.
type Transaction struct {
	parts  []string // for each command, the count of its arguments and then those
	writes bool
}

// Add appends a command that Table.Lookup has accepted.
func (t *Transaction) Add(spec *Spec, args []string) {
	t.parts = append(append(t.parts, strconv.Itoa(len(args))), args...)
	t.writes = t.writes || spec.Has(Write)
}

// Args returns the command that runs the transaction, unless its ticket has
// seen a change or has not seen this many calls of WATCH.
func (t *Transaction) Args(watchCalls int) []string {
	name := execReadName
	if t.writes || watchCalls > 0 {
		name = execName
	}
	return append([]string{name, strconv.Itoa(watchCalls)}, t.parts...)
}

// IsQueued reports whether the call is one of a transaction's own commands, as
// opposed to one that is sent alone, or that a script makes.
func (c *Call) IsQueued() bool { return c.parent != nil && c.parent.Spec.Has(Internal) }

func watch(c *Call) {
	c.checkWatchRoom(c.Args[1:])
	c.Keys.Watch(c.Ticket, c.Args[1:])
	c.Reply.OK()
}

func unwatch(c *Call) { c.State.Keys.Unwatch(c.Ticket) }

const execAborted = "EXECABORT Transaction discarded because of: %s"

type queued struct {
	spec *Spec
	args []string
}

func exec(c *Call) {
	holds := true
	if watchCalls := c.integer(c.Args[1]); watchCalls > 0 {
		holds = c.Keys.WatchHolds(c.Ticket, int(watchCalls))
		unwatch(c)
	}
	commands := queuedCommands(c)
	if !holds {
		c.Reply.NullArray()
		return
	}
	canUndo := c.Spec.Has(Write) && c.State.mustBeUndoable(commands)
	if canUndo {
		c.State.begin()
		defer func() {
			if c.exceeded == errKeysTooLarge {
				c.State.rollback()
			} else {
				c.State.commit()
			}
		}()
	}
	c.Reply.Array(len(commands))
	for _, q := range commands {
		child := c.child(q.spec, q.args, c.Reply)
		if c.Reply != nil || q.spec.Has(Write) {
			child.Run()
		}
		if canUndo && c.exceeded == errKeysTooLarge {
			c.Failf(execAborted, errKeysTooLarge)
		}
		if db, ok := SelectedDB(q.spec, q.args); ok {
			c.Keys.DB = db
		}
	}
}

// queuedCommands unpacks a transaction, and refuses the whole of it if any
// command could not start.
func queuedCommands(c *Call) (commands []queued) {
	for rest := c.Args[2:]; len(rest) > 0; {
		argc, ok := resp.ParseInt(rest[0])
		if !ok || argc < 1 || argc >= int64(len(rest)) {
			c.Failf(execAborted, ErrSyntax)
		}
		args := rest[1 : 1+argc : 1+argc]
		spec, err := c.State.Table.Lookup(args)
		if err != "" {
			c.Failf(execAborted, err)
		}
		if spec.Has(Grows) && c.State.IsOutOfMemory() {
			c.Failf(execAborted, ErrOOM)
		}
		commands, rest = append(commands, queued{spec, args}), rest[1+argc:]
	}
	return commands
}

// SelectedDB returns the database that a command switches to, if it is a SELECT
// that succeeds.
func SelectedDB(spec *Spec, args []string) (db int, ok bool) {
	if spec.Name != "select" {
		return 0, false
	}
	n, ok := resp.ParseInt(args[1])
	return int(n), ok && 0 <= n && n < limits.Databases
}
