package server

import (
	"errors"
	"io"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

const (
	backupPieceBytes = 256 * limits.KiB
	// backupPatience is how long a backup waits for its reader. Until it ends, the
	// node keeps the old value of everything that is overwritten.
	backupPatience = time.Minute
)

func init() {
	const admin = command.Admin | command.Dangerous
	register("raft", []row{
		{command.Spec{Name: "raft.backup", Arity: -2, Summary: "Reads a backup, as latchkey backup does."}, nil, 0},
		helpRow("raft.backup"),
		{command.Spec{Name: "raft.backup|begin", Arity: 2, Flags: admin,
			Summary: "Begins a backup on this connection, of every write acknowledged so far."}, beginBackup, notInTransaction},
		{command.Spec{Name: "raft.backup|next", Arity: 2, Flags: admin,
			Summary: "Returns the next piece of the backup's file, which is empty at its end."}, continueBackup, notInTransaction},
	})
}

// backup is one that a connection is reading.
type backup struct {
	io.ReadCloser
	idle *time.Timer
}

func beginBackup(c *conn, _ []string) command.Error {
	c.endBackup()
	if err := c.confirm(); err != "" {
		return err
	}
	file := c.server.node.Backup()
	c.backup = &backup{file, time.AfterFunc(backupPatience, func() { _ = file.Close() })}
	return c.ok()
}

func continueBackup(c *conn, _ []string) command.Error {
	if c.backup == nil {
		return "ERR this connection has no backup: send RAFT.BACKUP BEGIN"
	}
	c.backup.idle.Reset(backupPatience)
	piece := make([]byte, backupPieceBytes)
	size, err := io.ReadFull(c.backup, piece)
	switch {
	case errors.Is(err, io.EOF):
		c.endBackup()
	case errors.Is(err, io.ErrClosedPipe):
		c.endBackup()
		return command.Errorf("ERR the backup was dropped, as it was not read for %v", backupPatience)
	}
	c.reply.Bulk(string(piece[:size]))
	return ""
}

func (c *conn) endBackup() {
	if c.backup != nil {
		c.backup.idle.Stop()
		_ = c.backup.Close() // a pipe closes without fail
		c.backup = nil
	}
}
