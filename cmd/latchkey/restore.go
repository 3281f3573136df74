package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/backup"
)

type restoreCommand struct {
	File  string `arg:"" help:"A file from 'latchkey backup'."`
	Force bool   `help:"Replace the keys, scripts and functions of a cluster that is not empty."`
	Check bool   `help:"Only check the file. This needs no cluster."`
}

func (*restoreCommand) Help() string {
	return `Checks the whole file, builds its data aside on every node, and swaps that in at one moment. If anything
fails before then, the cluster's data is as it was. The cluster keeps its own members, users, settings
and locks, and its fencing tokens go on rising.`
}

func (r *restoreCommand) Run(ctx context.Context, g *globals) error {
	info, err := os.Stat(r.File)
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: a backup is read twice, once to check it", r.File)
	}
	file, err := os.Open(r.File)
	if err != nil {
		return err
	}
	defer file.Close()
	fromStart := func() io.Reader { return interruptible{ctx, io.NewSectionReader(file, 0, info.Size())} }
	header, err := checkBackup(fromStart(), "Checking keys")
	if err != nil {
		return fmt.Errorf("%s: %w", r.File, err)
	}
	what := fmt.Sprintf("%s, as of %s", summarize(header), time.UnixMilli(int64(header.Taken)).UTC().Format(time.RFC3339))
	if r.Check {
		_, err = fmt.Printf("The backup is sound: %s, from cluster %s.\n", what, printable(header.Cluster))
		return err
	}
	switch err := r.load(ctx, g, fromStart(), info.Size()); {
	case errors.Is(err, errOutcomeUnknown):
		return err
	case redis.HasErrorPrefix(err, "NOTEMPTY"):
		return errors.New("nothing was restored: the cluster is not empty. Give --force to replace its keys, scripts and functions")
	case err != nil:
		return fmt.Errorf("nothing was restored: %w", err)
	}
	_, err = fmt.Printf("Restored %s.\nLocks are not in a backup: only fencing stops a client that holds one from a lost cluster.\n", what)
	return err
}

func (r *restoreCommand) load(ctx context.Context, g *globals, file io.Reader, size int64) error {
	nodes, err := g.failover(ctx)
	if err != nil {
		return err
	}
	mode := "IFEMPTY"
	if r.Force {
		mode = "REPLACE"
	}
	bar := showBytes("Restoring", size)
	defer bar.erase()
	return nodes.stage(ctx, mode, func(emit func([]byte) error) error {
		return backup.Read(file, func(backup.Header) {}, func(chunk []byte) error {
			defer bar.add(int64(len(chunk)))
			return emit(chunk)
		})
	})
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
