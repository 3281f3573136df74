package admin

import (
	"errors"
	"io"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
)

const (
	backupPieceBytes = 256 * limits.KiB
	// backupIdleTimeout is how long a backup waits for its reader. Until the backup ends,
	// the node keeps the old value of everything that is overwritten.
	backupIdleTimeout = time.Minute
)

func backupRows() []row {
	return local.Family("raft", 0, []row{
		{Spec: command.Spec{Name: "raft.backup", Arity: -2, Summary: "Reads a backup, as latchkey backup does."}},
		{Spec: command.HelpRow("raft.backup")},
		{Spec: command.Spec{Name: "raft.backup|begin", Arity: -2, Flags: local.Admin, Syntax: "[ALL | NOKEYS | SLOTS slots]",
			Summary: "Begins a backup on this connection, of every write acknowledged so far. ALL adds the users, settings and feeds. NOKEYS is that without the keys and feeds. SLOTS is a shard's part: ALL for those of some slots that it serves."}, Handle: beginBackup, Traits: local.Operation | local.NotInTransaction},
		{Spec: command.Spec{Name: "raft.backup|next", Arity: 2, Flags: local.Admin,
			Summary: "Returns the next piece of the backup's file, which is empty at its end."}, Handle: continueBackup, Traits: local.Operation | local.NotInTransaction},
		{Spec: command.Spec{Name: "raft.backup|keep", Arity: 2, Flags: local.Admin,
			Summary: "Keeps a backup that is not being read yet from being dropped."}, Handle: keepBackup, Traits: local.Operation | local.NotInTransaction},
	})
}

// openBackup is one that a connection is reading.
type openBackup struct {
	io.ReadCloser
	idle *time.Timer
}

var backupScopes = map[string]backup.Scope{"": backup.Data, "ALL": backup.All, "NOKEYS": backup.NoKeys}

func parseScope(options []string) (backup.Scope, command.Error) {
	if len(options) == 2 && resp.Keyword(options[0]) == "SLOTS" {
		slots, err := slot.ParseSet(options[1])
		if err != nil {
			return backup.Scope{}, command.Errorf("ERR %v", err)
		}
		return backup.Scope{Slots: slots}, ""
	}
	scope, isKnown := backupScopes[resp.Keyword(strings.Join(options, " "))]
	if !isKnown {
		return scope, command.ErrSyntax
	}
	return scope, ""
}

func beginBackup(c *Session, args []string) command.Error {
	scope, refusal := parseScope(args[2:])
	if refusal != "" {
		return refusal
	}
	c.EndBackup()
	if err := c.catchUp(); err != nil {
		return local.ErrorOf(err)
	}
	if scope.Slots == nil && c.node.Figures().Shards != nil {
		return "ERR a shard has only some of the keys, and cannot be backed up by itself"
	}
	file := c.node.Backup(scope)
	c.backup = &openBackup{file, time.AfterFunc(backupIdleTimeout, func() { _ = file.Close() })}
	return c.reply.Done()
}

const errNoBackup command.Error = "ERR this connection has no backup: send RAFT.BACKUP BEGIN"

func keepBackup(c *Session, _ []string) command.Error {
	if c.backup == nil {
		return errNoBackup
	}
	c.backup.idle.Reset(backupIdleTimeout)
	return c.reply.Done()
}

func continueBackup(c *Session, _ []string) command.Error {
	if c.backup == nil {
		return errNoBackup
	}
	c.backup.idle.Reset(backupIdleTimeout)
	piece := make([]byte, backupPieceBytes)
	size, err := io.ReadFull(c.backup, piece)
	switch {
	case errors.Is(err, io.EOF):
		c.EndBackup()
	case errors.Is(err, io.ErrClosedPipe):
		c.EndBackup()
		return command.Errorf("ERR the backup was dropped, as it was not read for %v", backupIdleTimeout)
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		c.EndBackup()
		return command.Errorf("ERR %v", err)
	}
	c.reply.Bulk(string(piece[:size]))
	return ""
}

// EndBackup drops the backup that the connection is reading, if any.
func (c *Session) EndBackup() {
	if c.backup != nil {
		c.backup.idle.Stop()
		_ = c.backup.Close() // a pipe closes without fail
		c.backup = nil
	}
}
