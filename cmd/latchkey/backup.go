package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/backup"
)

type backupCommand struct {
	File string `arg:"" help:"The file to write. One that is there is replaced once the new one is complete."`
}

func (*backupCommand) Help() string {
	return `The backup is the cluster at one moment, with every write acknowledged before the command began.
It is read from a follower while writes go on. Locks, users and settings are not in it.`
}

func (b *backupCommand) Run(ctx context.Context, g *globals) error {
	path, err := replaceable(b.File)
	if err != nil {
		return err
	}
	nodes, err := g.failover(ctx)
	if err != nil {
		return err
	}
	var header backup.Header
	err = nodes.retry(ctx, func(c *redis.Client) error {
		return writeAtomically(newFile{path, private, func(w io.Writer) (err error) {
			header, err = download(ctx, c, g.Timeout, w)
			return err
		}})
	})
	if err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	_, err = fmt.Printf("Saved %s to %s, as of log index %d.\n", summarize(header), printable(b.File), header.Index)
	return err
}

func summarize(h backup.Header) string {
	return fmt.Sprintf("%s, %s and %s",
		counted(h.Keys, "key", "keys"), counted(h.Scripts, "script", "scripts"), counted(h.Libraries, "library", "libraries"))
}

// download copies a node's backup to w, and checks it on the way.
func download(ctx context.Context, c *redis.Client, timeout time.Duration, w io.Writer) (backup.Header, error) {
	stream := &backupStream{ctx: ctx, conn: c.Conn(), timeout: timeout}
	defer stream.conn.Close()
	if _, err := stream.call("BEGIN"); err != nil {
		return backup.Header{}, err
	}
	return checkBackup(io.TeeReader(stream, w), "Saving keys")
}

// checkBackup reads a backup to its end.
func checkBackup(r io.Reader, task string) (header backup.Header, err error) {
	var bar progressBar
	defer func() { bar.erase() }()
	err = backup.Read(r, func(h backup.Header) { header, bar = h, showProgress(task, h.Keys) }, func(chunk []byte) error {
		keys, err := backup.CountKeys(chunk)
		bar.add(keys)
		return err
	})
	return header, err
}

// backupStream reads the backup that has begun on a connection.
type backupStream struct {
	ctx     context.Context
	conn    *redis.Conn
	timeout time.Duration
	piece   strings.Reader
}

func (s *backupStream) call(step string) (string, error) {
	ctx, cancel := context.WithTimeout(s.ctx, s.timeout)
	defer cancel()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	reply, err := s.conn.Do(ctx, "RAFT.BACKUP", step).Text()
	if err != nil { // wrapped, since a bare io.EOF would pass for the end of the backup
		return "", fmt.Errorf("reading from the node: %w", err)
	}
	return reply, nil
}

func (s *backupStream) Read(p []byte) (int, error) {
	if s.piece.Len() == 0 {
		piece, err := s.call("NEXT")
		if err != nil {
			return 0, err
		}
		s.piece.Reset(piece)
	}
	return s.piece.Read(p)
}
