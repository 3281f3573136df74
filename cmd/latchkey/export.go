package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

type exportCommand struct {
	Target             string `arg:"" help:"The RDB file to write, or the Redis to fill: redis://[[USER]:PASSWORD@]HOST[:PORT], or rediss:// for TLS. With /DB at the end, only that database."`
	For                string `placeholder:"SERVER" help:"The server that is to load the file, such as redis-7.2, redis-8.8 or valkey-9.1. Only data that they store differently needs it."`
	Replace            bool   `xor:"mode" help:"Delete the keys and functions that the Redis has, first."`
	Merge              bool   `xor:"mode" help:"Overwrite the Redis's keys and functions of the same names, and keep its others."`
	TargetPasswordFile string `placeholder:"FILE" help:"A file with that Redis's password in it."`
	TargetTLSCA        string `name:"target-tls-ca" placeholder:"FILE" help:"Use TLS to that Redis, and trust the authority in this PEM file."`
}

func (*exportCommand) Help() string {
	return `Exports the keys, with their deadlines, and the functions, as they are at one moment, with every write
acknowledged before the command began. A file has the oldest version of the format that can hold them.
A Redis that has keys needs --replace or --merge. Locks, users, settings and cached scripts stay behind.
Of shards it exports them all, each at a moment of its own.`
}

var hostAndPort = regexp.MustCompile(`^[^/]+:\d+\s*$`)

func (c *exportCommand) isLive() bool { return strings.Contains(c.Target, "://") }

// Validate is called by kong.
func (c *exportCommand) Validate() error {
	switch {
	case c.isLive() && c.For != "":
		return errors.New("--for is for a file: a live server says what it is")
	case !c.isLive() && (c.Replace || c.Merge || c.TargetPasswordFile != "" || c.TargetTLSCA != ""):
		return fmt.Errorf("%q would be a file, and the flags are for a live Redis: give it as redis://HOST:PORT", c.Target)
	case hostAndPort.MatchString(c.Target):
		return fmt.Errorf("%q could be a Redis or a file: write redis://%[2]s or ./%[2]s", c.Target, printable(c.Target))
	case c.Target == standardStream:
		return errors.New("name the file to write: only a backup can go to standard output")
	case c.For != "":
		if _, err := rdb.ParseTarget(c.For); err != nil {
			return fmt.Errorf("--for: %w", err)
		}
	}
	return nil
}

func (c *exportCommand) Run(ctx context.Context, g *globals) error {
	if c.isLive() {
		return c.fillRedis(ctx, g)
	}
	report, err := c.writeFile(ctx, g)
	if err != nil {
		return fmt.Errorf("nothing was exported: %w", err)
	}
	_, err = fmt.Println(report)
	return err
}

func (c *exportCommand) writeFile(ctx context.Context, g *globals) (report string, err error) {
	path, err := replaceable(c.Target)
	if err != nil {
		return "", err
	}
	from, err := g.store(ctx)
	if err != nil {
		return "", err
	}
	data, err := takeExport(ctx, from, filepath.Dir(path))
	if err != nil {
		return "", err
	}
	defer data.close()
	data.target, _ = rdb.ParseTarget(c.For) // with none, it is any server
	found, err := data.inspect(ctx)
	if err != nil {
		return "", err
	}
	err = writeAtomically(newFile{path, private, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 256<<10)
		file := rdb.NewFileWriter(buffered, found.version, data.header.Taken)
		if err := data.sendTo(ctx, rdbFile{file}, "Exporting keys"); err != nil {
			return err
		}
		if err := file.Close(); err != nil {
			return err
		}
		return buffered.Flush()
	}})
	loader := found.version.OldestServers()
	if found.uses[rdb.DisputedSizes].count > 0 {
		loader = data.target.String()
	}
	return fmt.Sprintf("Exported %s to %s, %s.\nIt is RDB version %d, for %s.",
		found.exported, printable(c.Target), data.header.origin(), found.version, loader), err
}

// rdbFile is the exportSink of a file.
type rdbFile struct{ *rdb.FileWriter }

func (f rdbFile) putLibrary(source string) error { return f.Library(source) }

func (f rdbFile) putKey(key backup.Key, value rdb.Value) error {
	return f.Key(key.DB, key.Name, key.Deadline, value)
}
