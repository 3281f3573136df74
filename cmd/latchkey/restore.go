package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/term"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/backup"
)

type restoreCommand struct {
	File  string `arg:"" help:"A file from 'latchkey backup', or - for standard input."`
	All   bool   `help:"Also replace the cluster's users, settings and feeds with the backup's."`
	Force bool   `help:"Replace the keys, scripts and functions of a cluster that is not empty."`
	Check bool   `help:"Only check the file. This needs no cluster."`
}

func (*restoreCommand) Help() string {
	return `Builds the backup's data aside on every node, and swaps that in at one moment, once all of the backup has
been checked. If anything fails before then, the cluster is as it was. It keeps its own members and locks,
and without --all its users, settings and feeds. Its fencing tokens go on rising.

Any backup fits any number of shards, if it has only database 0. Each swaps in its own slots, once all are ready.`
}

func (r *restoreCommand) Run(ctx context.Context, g *globals) error {
	source, err := openBackup(ctx, r.File)
	if err != nil {
		return err
	}
	var header backup.Header
	if r.Check || source.canBeReadTwice {
		if header, err = checkBackup(source.fromStart(), "Checking keys"); err == nil {
			err = r.checkScope(header)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", source.name, err)
		}
	}
	if r.Check {
		_, err = fmt.Printf("The backup is sound: %s, from cluster %s.\nIt has %s.\n", describeBackup(header), printable(header.Cluster), describeSetup(header.Setup))
		return err
	}
	switch header, err = r.load(ctx, g, source); {
	case errors.Is(err, errOutcomeUnknown):
		return err
	case redis.HasErrorPrefix(err, "NOTEMPTY"):
		return errors.New("nothing was restored: the cluster is not empty. Give --force to replace its keys, scripts and functions")
	case err != nil:
		return fmt.Errorf("nothing was restored: %w", err)
	}
	report := fmt.Sprintf("Restored %s.\n", describeBackup(header))
	if r.All {
		report += fmt.Sprintf("The cluster now has the backup's %s.\n", describeSetup(header.Setup))
	} else if header.Setup != nil {
		report += "The cluster has kept its own users, settings and feeds: --all takes the backup's.\n"
	}
	_, err = fmt.Println(report + "Locks are not in a backup: only fencing stops a client that holds one from a lost cluster.")
	return err
}

func describeBackup(h backup.Header) string {
	return fmt.Sprintf("%s, as of %s", summarize(h), time.UnixMilli(int64(h.Taken)).UTC().Format(time.RFC3339))
}

func describeSetup(s *backup.Setup) string {
	if s == nil {
		return "no users, settings or feeds"
	}
	return fmt.Sprintf("%s, %s and %s", counted(int64(len(s.Users)), "user", "users"),
		counted(int64(len(s.Settings)), "changed setting", "changed settings"), counted(int64(len(s.Feeds)), "feed", "feeds"))
}

func (r *restoreCommand) checkScope(h backup.Header) error {
	switch {
	case h.Slots != nil:
		return errors.New("it is only one shard's part of a backup: make a whole one with latchkey backup")
	case r.All && h.Setup == nil:
		return errors.New("the backup is of version 1, which has no users, settings or feeds: leave out --all")
	}
	return nil
}

func (r *restoreCommand) load(ctx context.Context, g *globals, source *backupSource) (header backup.Header, err error) {
	to, err := g.storeToLoad(ctx)
	if err != nil {
		return header, err
	}
	if r.All && !slices.ContainsFunc(to.nodes.members, func(m member) bool { return level.Level(m.number("raft_level")).Has(level.SetupInBackups) }) {
		return header, errors.New("--all needs a cluster at level 2: upgrade every node, or leave it out")
	}
	mode := "IFEMPTY"
	if r.Force {
		mode = "REPLACE"
	}
	var bar progressBar
	defer func() { bar.erase() }()
	err = to.stage(ctx, mode, commitRestore, func(emit func([]byte) error) (*backup.Setup, error) {
		begin := func(h backup.Header) { header, bar = h, showProgress("Restoring keys", h.Keys) }
		err := backup.Read(source.fromStart(), begin, func(chunk []byte) error {
			keys, err := backup.CountKeys(chunk)
			if err = cmp.Or(r.checkScope(header), err); err != nil {
				return err
			}
			defer bar.add(keys)
			return emit(chunk)
		})
		if !r.All {
			return nil, err
		}
		return header.Setup, err
	})
	return header, err
}

// backupSource is a file or a pipe. It stays open as long as the program runs.
type backupSource struct {
	name           string
	canBeReadTwice bool
	fromStart      func() io.Reader
}

func openBackup(ctx context.Context, name string) (s *backupSource, err error) {
	file := os.Stdin
	if name == standardStream {
		name = "standard input"
	} else if file, err = os.Open(name); err != nil {
		return nil, err
	}
	switch info, err := file.Stat(); {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is not a regular file or a pipe", name)
	case term.IsTerminal(int(file.Fd())):
		return nil, exitError{exitUsage, fmt.Errorf("%s is a terminal: pipe a backup in, or name a file", name)}
	case info.Mode().IsRegular():
		return &backupSource{name, true, func() io.Reader { return interruptible{ctx, io.NewSectionReader(file, 0, info.Size())} }}, nil
	}
	// A read of the pipe itself could not be interrupted.
	relayed, relay := io.Pipe()
	context.AfterFunc(ctx, func() { relay.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(relay, file)
		relay.CloseWithError(err)
	}()
	// The writer may first ask for a passphrase, and a restore that has begun would not wait for that.
	buffered := bufio.NewReader(relayed)
	if _, err := buffered.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &backupSource{name, false, func() io.Reader { return buffered }}, nil
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
