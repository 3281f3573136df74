package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/term"

	"github.com/latchkey-kv/latchkey/internal/backup"
)

// standardStream in place of a file's name is standard input or output.
const standardStream = "-"

type backupCommand struct {
	File    string `arg:"" help:"The file to write, or - for standard output. A file that is there is replaced once the new one is complete."`
	Partial bool   `help:"Of shards, leave out the slots that none serves. It is for when a shard is lost for good."`
}

func (*backupCommand) Help() string {
	return `The backup is the cluster at one moment, with every write acknowledged before the command began.
It is read from a follower while writes go on. It has the keys, scripts, functions, settings, feeds
and users, with the hashes of their passwords. Locks are not in it.

Of shards it makes one file, which has each slot once, as it was at a moment of its own shard's.`
}

func (b *backupCommand) Run(ctx context.Context, g *globals) error {
	save, report, name := saveToOutput, os.Stderr, "standard output"
	if b.File != standardStream {
		path, err := replaceable(b.File)
		if err != nil {
			return err
		}
		save = func(write func(io.Writer) error) error { return writeAtomically(newFile{path, private, write}) }
		report, name = os.Stdout, printable(b.File)
	} else if term.IsTerminal(int(os.Stdout.Fd())) {
		return exitError{exitUsage, errors.New("standard output is a terminal: pipe the backup into a program, or name a file")}
	}
	from, err := g.store(ctx)
	if err != nil {
		return err
	}
	saved, err := from.backUp(ctx, backup.All, b.Partial, save)
	if err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	if saved.Setup != nil && !b.Partial { // a cluster at level 1 has no record of its backups
		results := eachAtOnce(from.clusters(), func(nodes *failover) error {
			_, err := nodes.do(ctx, "RAFT.BACKEDUP", int64(saved.Taken))
			return err
		})
		if err := cmp.Or(results...); err != nil {
			warn("the backup is sound, but the cluster's metrics will not show it: %v", err)
		}
	}
	_, err = fmt.Fprintf(report, "Saved %s to %s, %s.\n", summarize(saved.Header), name, saved.origin())
	return err
}

// saving has write fill a file. It is called once for each try.
type saving func(write func(io.Writer) error) error

// savedBackup describes one that is complete.
type savedBackup struct {
	backup.Header
	// clock is the cluster by whose clock its deadlines are given.
	clock *failover
	// shards is 0 for a cluster that is not sharded.
	shards int64
}

func (b savedBackup) origin() string {
	if b.shards > 0 {
		return "from " + counted(b.shards, "shard", "shards")
	}
	return fmt.Sprintf("as of log index %d", b.Index)
}

// backUp does without the slots that no shard serves, if isPartial.
func (s *store) backUp(ctx context.Context, scope backup.Scope, isPartial bool, save saving) (savedBackup, error) {
	if s.shards != nil {
		return s.shards.backUp(ctx, scope, isPartial, save)
	}
	saved := savedBackup{clock: s.nodes}
	err := s.nodes.retry(ctx, func(c *redis.Client) error {
		return save(func(w io.Writer) (err error) {
			saved.Header, err = download(ctx, c, s.nodes.timeout, w, scope)
			return err
		})
	})
	return saved, err
}

// saveToOutput lets another node be tried only if nothing has been written.
func saveToOutput(write func(io.Writer) error) error {
	var output watchedOutput
	err := write(&output)
	if err != nil && output.isUsed {
		return errors.New("what was written is incomplete: " + err.Error()) // not wrapped, or it would pass for an outage
	}
	return err
}

type watchedOutput struct{ isUsed bool }

func (o *watchedOutput) Write(p []byte) (int, error) {
	o.isUsed = true
	return os.Stdout.Write(p)
}

func summarize(h backup.Header) string {
	return fmt.Sprintf("%s, %s and %s",
		counted(h.Keys, "key", "keys"), counted(h.Scripts, "script", "scripts"), counted(h.Libraries, "library", "libraries"))
}

// download copies a node's backup to w, and checks it on the way.
func download(ctx context.Context, c *redis.Client, timeout time.Duration, w io.Writer, scope backup.Scope) (backup.Header, error) {
	stream := &backupStream{ctx: ctx, conn: c.Conn(), timeout: timeout}
	defer stream.conn.Close()
	if err := stream.begin(scope); err != nil {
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

func (s *backupStream) begin(scope backup.Scope) error {
	if scope == backup.NoKeys {
		_, err := s.call("BEGIN", "NOKEYS")
		return err
	}
	if scope == backup.All {
		// A node that has not been upgraded yet lacks the option, which does nothing at level 1.
		if _, err := s.call("BEGIN", "ALL"); !redis.HasErrorPrefix(err, "wrong number of arguments") {
			return err
		}
	}
	_, err := s.call("BEGIN")
	return err
}

func (s *backupStream) call(step ...any) (string, error) {
	ctx, cancel := context.WithTimeout(s.ctx, s.timeout)
	defer cancel()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	reply, err := s.conn.Do(ctx, append([]any{"RAFT.BACKUP"}, step...)...).Text()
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
