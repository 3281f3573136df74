package backups

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/resp"
)

const errNotEmpty command.Error = "NOTEMPTY the cluster has keys or functions"

func beginRestore(c *command.Call) {
	name, restores := operationName(c, c.Args[2]), &c.State.Restores
	mode, known := restoreModes[resp.Keyword(c.Args[3])]
	switch {
	case !known:
		c.Fail(command.ErrSyntax)
	case restores.Named(name) != nil:
	case len(*restores) == limits.Restores:
		c.Failf("ERR the limit of %d restores at a time is reached: one that was abandoned ends after %d s", limits.Restores, limits.RestoreIdleMillis/1000)
	case mode == state.RestoreIfEmpty && !isEmpty(c):
		c.Fail(errNotEmpty)
	default:
		s := state.NewRestore(name, mode, c.State.Seed)
		if c.State.Shards != nil {
			s.Keys.OrderBySlot()
		}
		*restores = append(*restores, s)
	}
	namedRestore(c, name)
	c.Reply.OK()
}

func stageRestore(c *command.Call) {
	position, piece, o := c.Integer(c.Args[3]), c.Args[4], c.Options(5)
	more := o.Take("MORE")
	o.End()
	switch s := namedRestore(c, c.Args[2]); {
	case 0 <= position && position < s.Pieces:
	case position != s.Pieces || s.Committed:
		c.Failf("ERR the restore has %d pieces, and cannot take one at %d", s.Pieces, position)
	default:
		staged := false
		defer func() {
			if !staged { // the restore may hold half of the chunk
				c.State.DropRestore(s)
			}
		}()
		addPiece(s, c, piece, more)
		staged = true
	}
	c.Reply.OK()
}

func checkRestore(c *command.Call) {
	if s := namedRestore(c, c.Args[2]); !s.Committed && s.Mode == state.RestoreIfEmpty && !isEmpty(c) {
		c.Fail(errNotEmpty)
	}
	c.Reply.OK()
}

func commitRestore(c *command.Call) {
	commit(c, c.Args[2], c.Args[3])
	c.Reply.OK()
}

// commit reports false if the restore was committed before.
func commit(c *command.Call, name, count string) bool {
	switch pieces, s := c.Integer(count), namedRestore(c, name); {
	case pieces != s.Pieces || pieces == 0 || len(s.Unfinished) > 0:
		c.Fail("ERR the restore is not complete")
	case s.Committed:
	case s.Mode == state.RestoreIfEmpty && !isEmpty(c):
		c.Fail(errNotEmpty)
	default:
		swapIn(c, s)
		s.Committed = true
		s.Clear(c.State.Seed)
		return true
	}
	return false
}

func swapIn(c *command.Call, s *state.Restore) {
	if s.Mode == state.RestoreOneKey {
		if c.State.IsFollowing() {
			c.Fail(command.ErrFollowing)
		}
		for item := range s.Keys.Snapshot().All() {
			view := c.State.Keys.View(item.DB, c.At)
			view.Restore(item.Key, item.Value.Clone())
		}
		return
	}
	c.State.Keys.Replace(s.Keys)
	swapInTheRest(c, s)
}

// swapInTheRest follows the replacing of the keys.
func swapInTheRest(c *command.Call, s *state.Restore) {
	c.State.SetFollowing(state.Following{}) // the keys are no longer its source's
	c.State.Scripts, c.State.Libraries = s.Scripts, s.Libraries
	// The backup's own last token counts too, in case this cluster's clock is behind.
	const tokensPerMilli = 1000
	c.State.Locks.RaiseTokens(max(c.UnixNow(), logical.Unix(s.LastToken/tokensPerMilli+1)))
}

func endRestore(c *command.Call) {
	s := namedRestore(c, c.Args[2])
	c.State.DropRestore(s)
	c.Reply.Bool01(s.Committed)
}

func mark(c *command.Call) {
	c.State.Observer.Marked(operationName(c, c.Args[1]))
	c.Reply.OK()
}

// namedRestore returns a restore, and keeps it from being taken for abandoned.
func namedRestore(c *command.Call, name string) *state.Restore {
	s := c.State.Restores.Named(name)
	if s == nil {
		c.Failf("ERR there is no such restore: it has failed or ended, or was left for %d s", limits.RestoreIdleMillis/1000)
	}
	s.Deadline = c.At.Now.Add(limits.RestoreIdleMillis)
	return s
}

func operationName(c *command.Call, arg string) string {
	const longest = 64
	if len(arg) > longest {
		c.Failf("ERR the name exceeds the limit of %d bytes", longest)
	}
	return strings.Clone(arg)
}

// isEmpty leaves out scripts, which clients load again when they are missing.
func isEmpty(c *command.Call) bool {
	libraries, _ := c.State.Libraries.Len()
	return c.State.Keys.Len(c.At) == 0 && libraries == 0
}

// checkStagingRoom bounds all the restores in progress together.
func checkStagingRoom(c *command.Call) {
	var bytes int64
	for _, s := range c.State.Restores {
		bytes += s.Keys.Bytes()
		for _, piece := range s.Unfinished {
			bytes += 2 * int64(len(piece)) // it is copied when its chunk is complete
		}
	}
	if bytes > c.State.Ceiling() {
		c.Fail("OOM the restores in progress would together need more than 'maxmemory'")
	}
}

var restoreModes = map[string]state.RestoreMode{"IFEMPTY": state.RestoreIfEmpty, "REPLACE": state.RestoreReplace, "ONEKEY": state.RestoreOneKey}
