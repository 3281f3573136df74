package command

import (
	"strings"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// A restore is built aside, a piece at a time, and swapped in by one command.
// Each step may be repeated, so a client that has lost a reply sends it again.
func init() {
	const flags = Write | Admin | Dangerous | NoScript
	register("raft", []Spec{
		{Name: "raft.restore", Arity: -2, Summary: "Loads a backup, as latchkey restore does."},
		HelpRow("raft.restore"),
		{Name: "raft.restore|begin", Arity: 4, Flags: flags, Run: beginRestore, Syntax: "name (IFEMPTY | REPLACE | ONEKEY)",
			Summary: "Begins a restore: of an empty cluster, in place of all its data, or of one key beside the others."},
		{Name: "raft.restore|stage", Arity: -5, Flags: flags, Run: stageRestore, Syntax: "name position piece [MORE]",
			Summary: "Adds a chunk of a backup, or with MORE a piece of one that goes on. Positions count from 0."},
		{Name: "raft.restore|commit", Arity: 4, Flags: flags, Run: commitRestore, Syntax: "name pieces",
			Summary: "Swaps in all that was staged, and raises the fencing tokens."},
		{Name: "raft.restore|end", Arity: 3, Flags: flags, Run: endRestore, Syntax: "name",
			Summary: "Forgets a restore, and tells whether it was committed."},
		{Name: "raft.mark", Arity: 2, Flags: flags | NoData, Run: mark, Syntax: "name",
			Summary: "Has every node keep its state at this entry for a minute, for RAFT.DIGEST with the same name."},
	})
}

const errNotEmpty Error = "NOTEMPTY the cluster has keys or functions"

func beginRestore(c *Call) {
	name, restores := c.operationName(c.Args[2]), &c.State.restores
	mode, known := restoreModes[keyword(c.Args[3])]
	switch {
	case !known:
		c.Fail(ErrSyntax)
	case restores.named(name) != nil:
	case len(*restores) == limits.Restores:
		c.Failf("ERR the limit of %d restores at a time is reached: one that was abandoned ends after %d s", limits.Restores, limits.RestoreIdleMillis/1000)
	case mode == restoreIfEmpty && !c.isEmpty():
		c.Fail(errNotEmpty)
	default:
		*restores = append(*restores, newStaging(name, mode, c.State.seed))
	}
	c.staging()
	c.Reply.OK()
}

func stageRestore(c *Call) {
	position, piece, o := c.integer(c.Args[3]), c.Args[4], c.options(5)
	more := o.take("MORE")
	o.end()
	switch s := c.staging(); {
	case 0 <= position && position < s.pieces:
	case position != s.pieces || s.committed:
		c.Failf("ERR the restore has %d pieces, and cannot take one at %d", s.pieces, position)
	default:
		staged := false
		defer func() {
			if !staged { // it may hold half of the chunk
				c.State.dropRestore(s)
			}
		}()
		s.add(c, piece, more)
		staged = true
	}
	c.Reply.OK()
}

func commitRestore(c *Call) {
	switch pieces, s := c.integer(c.Args[3]), c.staging(); {
	case pieces != s.pieces || pieces == 0 || len(s.unfinished) > 0:
		c.Fail("ERR the restore is not complete")
	case s.committed:
	case s.mode == restoreIfEmpty && !c.isEmpty():
		c.Fail(errNotEmpty)
	default:
		c.swapIn(s)
		s.committed = true
		s.clear(c.State.seed)
	}
	c.Reply.OK()
}

func (c *Call) swapIn(s *staging) {
	if s.mode == restoreOneKey {
		for item := range s.keys.Snapshot().All() {
			view := c.State.Keys.View(item.DB, c.At)
			view.Restore(item.Key, item.Value.Clone())
		}
		return
	}
	c.State.Keys.Replace(s.keys)
	c.State.Scripts, c.State.Libraries = s.scripts, s.libraries
	// The backup's own last token counts too, in case this cluster's clock is behind.
	const tokensPerMilli = 1000
	c.State.Locks.RaiseTokens(max(c.unixNow(), logical.Unix(s.lastToken/tokensPerMilli+1)))
}

func endRestore(c *Call) {
	s := c.staging()
	c.State.dropRestore(s)
	c.Reply.Bool01(s.committed)
}

func mark(c *Call) {
	c.State.Observer.Marked(c.operationName(c.Args[1]))
	c.Reply.OK()
}

// staging returns the restore that the command names, and keeps it from being
// taken for abandoned.
func (c *Call) staging() *staging {
	s := c.State.restores.named(c.Args[2])
	if s == nil {
		c.Failf("ERR there is no such restore: it has failed or ended, or was left for %d s", limits.RestoreIdleMillis/1000)
	}
	s.deadline = c.At.Now.Add(limits.RestoreIdleMillis)
	return s
}

func (c *Call) operationName(arg string) string {
	const longest = 64
	if len(arg) > longest {
		c.Failf("ERR the name exceeds the limit of %d bytes", longest)
	}
	return strings.Clone(arg)
}

// isEmpty leaves out scripts, which clients load again when they are missing.
func (c *Call) isEmpty() bool {
	for db := range limits.Databases {
		view := c.State.Keys.View(db, c.At)
		if keys, _ := view.Len(); keys > 0 {
			return false
		}
	}
	libraries, _ := c.State.Libraries.Len()
	return libraries == 0
}
