package connection

import (
	"iter"
	"strconv"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/lock"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

// A connection queues a transaction itself, and counts its calls of WATCH. These
// rows are what it sends to the state machine.
const (
	watchName    = "!watch"
	execName     = "!exec"
	execReadName = "!exec_ro"
	// guardName is no row. It begins a part that names a lock and a token, ahead of the commands.
	guardName = "!guard"
)

// WatchArgs returns the command that watches keys under its ticket. Cancelling
// it, with any keys, ends all watching under that ticket.
func WatchArgs(keys ...string) []string { return append([]string{watchName}, keys...) }

// Transaction gathers commands into one. The zero Transaction is empty.
type Transaction struct {
	parts  []string // for each command, the count of its arguments and then those
	writes bool
}

// Add appends a command that Table.Lookup has accepted.
func (t *Transaction) Add(spec *command.Spec, args []string) {
	t.parts = append(append(t.parts, strconv.Itoa(len(args))), args...)
	t.writes = t.writes || spec.Has(command.Write)
}

// Guard is a lock and a token, as a client gave them to LOCK.WATCH. The zero Guard never holds.
type Guard struct{ Lock, Token string }

// Require makes an empty transaction depend on some guards.
func (t *Transaction) Require(guards []Guard) {
	for _, g := range guards {
		t.parts = append(t.parts, "3", guardName, g.Lock, g.Token)
	}
}

// Args returns the command that runs the transaction. That command does nothing if a key watched
// under its ticket has changed, or if the state machine has not seen this many calls of WATCH.
func (t *Transaction) Args(watchCalls int) []string {
	name := execReadName
	if t.writes || watchCalls > 0 {
		name = execName
	}
	return append([]string{name, strconv.Itoa(watchCalls)}, t.parts...)
}

func watch(c *command.Call) {
	checkWatchRoom(c, c.Args[1:])
	c.Keys.Watch(c.Ticket, c.Args[1:])
	c.Reply.OK()
}

func unwatch(c *command.Call) { c.State.Keys.Unwatch(c.Ticket) }

// AbortedBecause is followed by the error that kept a whole transaction from running.
const AbortedBecause = "EXECABORT Transaction discarded because of: "

const execAborted = AbortedBecause + "%s"

type queued struct {
	spec *command.Spec
	args []string
}

func exec(c *command.Call) {
	holds := true
	if watchCalls := c.Integer(c.Args[1]); watchCalls > 0 {
		holds = c.Keys.WatchHolds(c.Ticket, int(watchCalls))
		unwatch(c)
	}
	guards, commands := unpack(c)
	if !holds || !areHeld(c, guards) {
		c.Reply.NullArray()
		return
	}
	c.Settle()
	canUndo := c.Spec.Has(command.Write) && mustBeUndoable(c, commands)
	if canUndo {
		c.State.Begin()
		defer func() {
			if c.Exceeded == command.ErrKeysTooLarge {
				c.State.Rollback()
			} else {
				c.State.Commit()
			}
		}()
	}
	c.Reply.Array(len(commands))
	for _, q := range commands {
		child := c.Child(q.spec, q.args, c.Reply)
		if c.Reply != nil || q.spec.Has(command.Write) {
			child.Run()
		}
		if canUndo && c.Exceeded == command.ErrKeysTooLarge {
			c.Failf(execAborted, command.ErrKeysTooLarge)
		}
		if db, ok := SelectedDB(q.spec, q.args); ok && c.State.Shards.HasDatabase(db) {
			c.Keys.DB = db
		}
	}
}

func areHeld(c *command.Call, guards []Guard) bool {
	holds := c.State.Locks.Check
	if c.Spec.Has(command.Write) {
		holds = c.State.Locks.Use
	}
	for _, g := range guards {
		if token, ok := resp.ParseInt(g.Token); !ok || token <= 0 || !holds(g.Lock, lock.Token(token), c.At) {
			return false
		}
	}
	return true
}

// unpack refuses the whole of a transaction if any command could not start.
func unpack(c *command.Call) (guards []Guard, commands []queued) {
	unread := len(c.Args) - 2
	for args := range Parts(c.Args) {
		unread -= 1 + len(args)
		if len(args) == 3 && args[0] == guardName && c.State.Level.Has(level.GuardedTransactions) {
			guards = append(guards, Guard{Lock: args[1], Token: args[2]})
			continue
		}
		spec, err := c.Table.Lookup(args)
		if err != "" {
			c.Failf(execAborted, err)
		}
		if spec.Has(command.Grows) && c.State.IsOutOfMemory() {
			c.Failf(execAborted, command.ErrOOM)
		}
		commands = append(commands, queued{spec, args})
	}
	if unread > 0 {
		c.Failf(execAborted, command.ErrSyntax)
	}
	return guards, commands
}

// namesInParts gives a whole transaction one slot, before any of it runs.
func namesInParts(t *command.Table, transaction []string) (names []string) {
	for args := range Parts(transaction) {
		switch spec, err := t.Lookup(args); {
		case len(args) == 3 && args[0] == guardName && args[2] != "":
			names = append(names, args[1])
		case err != "":
		case spec.Routed != nil:
			names = append(names, spec.Routed(t, args)...)
		default:
			names = append(names, spec.Names(args)...)
		}
	}
	return names
}

// Parts yields the commands in the Args of a Transaction, as far as they are well formed.
func Parts(transaction []string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for rest := transaction[2:]; len(rest) > 0; {
			argc, ok := resp.ParseInt(rest[0])
			if !ok || argc < 1 || argc >= int64(len(rest)) || !yield(rest[1:1+argc:1+argc]) {
				return
			}
			rest = rest[1+argc:]
		}
	}
}

// SelectedDB returns the database that a command switches to, if it is a SELECT
// that succeeds on a cluster that is no shard.
func SelectedDB(spec *command.Spec, args []string) (db int, ok bool) {
	if !spec.Has(command.SelectsDB) {
		return 0, false
	}
	n, ok := resp.ParseInt(args[1])
	return int(n), ok && 0 <= n && n < limits.Databases
}

// checkWatchRoom refuses a WATCH that does not fit. The EXEC that follows then does nothing.
func checkWatchRoom(c *command.Call, keys []string) {
	if s := c.State; s.Memory > 0 && s.Keys.WatchBytes()+keyspace.WatchBytes(keys...) > s.Memory.Watches() {
		c.Fail("OOM the watched keys take all the memory that they may")
	}
}

// mustBeUndoable reports whether a transaction may reach the ceiling, and can then be undone.
// It cannot be undone if it changes more than keys and locks, or runs a script that may write,
// which is undone on its own. The commands of such a transaction fail one by one.
func mustBeUndoable(c *command.Call, commands []queued) bool {
	const argumentBytes = 256 // more than a key or an element takes beside its text
	mayBuild, bytes := false, int64(0)
	for _, q := range commands {
		if q.spec.Has(command.Write) && (q.spec.Has(command.NoScript) || q.guardsScript(c.Table)) {
			return false
		}
		mayBuild = mayBuild || q.spec.Has(command.Builds) || q.spec.GuardedAt > 0
		for _, arg := range q.args {
			bytes += argumentBytes + int64(len(arg))
		}
	}
	return c.State.Memory > 0 && (mayBuild || bytes > c.State.Room())
}

// guardsScript goes by the guarded command's name alone, whatever its arity.
func (q queued) guardsScript(table *command.Table) bool {
	if q.spec.GuardedAt == 0 {
		return false
	}
	guarded := table.Named(q.args[q.spec.GuardedAt])
	return guarded != nil && guarded.Has(command.RunsScript)
}
