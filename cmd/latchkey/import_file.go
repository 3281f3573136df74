package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

// dumpFile is an RDB file that has been checked.
type dumpFile struct {
	name string
	file *os.File
	size int64
	// large has the offsets of the values that are too large for a short log entry.
	large  map[int64]bool
	counts keyCounts
}

// mostListedDB stands for all databases from there on, in a file that makes up one for each key.
const mostListedDB = 1000

func openDump(ctx context.Context, name string) (*dumpFile, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, fmt.Errorf("%w: expected an RDB file, or a URL that starts with redis:// or rediss://", err)
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file: an RDB file is read twice, once to check it", name)
	}
	d := &dumpFile{name: name, size: info.Size(), large: map[int64]bool{}, counts: keyCounts{}}
	if d.file, err = os.Open(name); err != nil { // it stays open as long as the program runs
		return nil, err
	}
	check := dumpCheck{file: d.fromStart(ctx), large: d.large, counts: d.counts, progress: fileProgress{bar: showBytes("Checking", d.size)}}
	defer check.progress.bar.erase()
	if err := check.file.Read(&check); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if end := check.file.Offset(); end < d.size {
		return nil, fmt.Errorf("%s: at byte %d: the data ends, and more follows. If it is an append-only file, have Redis load it and SAVE", name, end)
	}
	return d, nil
}

func (d *dumpFile) fromStart(ctx context.Context) *rdb.File {
	return rdb.NewFile(interruptible{ctx, io.NewSectionReader(d.file, 0, d.size)}, d.size)
}

type dumpCheck struct {
	file     *rdb.File
	large    map[int64]bool
	counts   keyCounts
	progress fileProgress
}

func (c *dumpCheck) Key(key rdb.Key, read func(contents.Visitor) error) error {
	c.counts[min(key.DB, mostListedDB)]++
	offset, before := c.file.Offset(), c.file.Unpacked()
	_ = read(contents.Discard) // damage ends the reading by itself, and the import names what it cannot take
	if c.file.Unpacked()-before > pieceBytes {
		c.large[offset] = true
	}
	c.progress.reach(c.file.Offset())
	return nil
}

func (*dumpCheck) Library(string) error { return nil }

// fileProgress moves its bar in steps, since a key may be a few bytes.
type fileProgress struct {
	bar   progressBar
	shown int64
}

func (p *fileProgress) reach(offset int64) {
	if offset-p.shown >= pieceBytes {
		p.bar.add(offset - p.shown)
		p.shown = offset
	}
}

// copyDump leaves out the keys that have expired, as Redis does when it loads a file.
func (i *importer) copyDump(ctx context.Context, d *dumpFile, to destination) error {
	now, err := i.clusterTime(ctx)
	if err != nil {
		return err
	}
	l := i.newLoader(ctx, d.fromStart(ctx), d.size, to)
	l.expiredBefore = logical.Unix(now.UnixMilli())
	if _, merges := to.(merger); merges {
		l.isBatched = func(offset int64) bool { return !d.large[offset] }
	}
	if err := l.load(); err != nil {
		return fmt.Errorf("%s: %w", d.name, err)
	}
	return nil
}

// loader is an rdb.FileVisitor that hands what a file holds to a destination.
type loader struct {
	*importer
	ctx  context.Context
	file *rdb.File
	to   destination
	// isBatched says which values to gather as payloads. Others pass through part by part.
	isBatched     func(offset int64) bool
	expiredBefore logical.Unix

	progress      fileProgress
	batch         []*dumped
	db, batchSize int
	leftOut       keyCounts
	expired       int64
}

func (i *importer) newLoader(ctx context.Context, file *rdb.File, size int64, to destination) *loader {
	if size != rdb.UnknownSize {
		i.bar = showBytes("Importing", size)
	}
	return &loader{
		importer: i, ctx: ctx, file: file, to: to, isBatched: func(int64) bool { return false },
		progress: fileProgress{bar: i.bar}, leftOut: keyCounts{},
	}
}

func (l *loader) load() error {
	defer l.bar.erase()
	if err := l.file.Read(l); err != nil {
		return err
	} else if err := l.flush(); err != nil {
		return err
	}
	for _, db := range slices.Sorted(maps.Keys(l.leftOut)) {
		l.leaveOut(db, l.leftOut[db])
	}
	if l.expired > 0 {
		l.bar.erase()
		warn("leaving out %s", counted(l.expired, "key that has expired", "keys that have expired"))
	}
	return nil
}

func (l *loader) Key(key rdb.Key, read func(contents.Visitor) error) error {
	l.progress.reach(l.file.Offset())
	switch {
	case key.Deadline != 0 && key.Deadline < l.expiredBefore:
		l.expired++
		return nil
	case !l.takesDatabase(key.DB):
		l.leftOut[min(key.DB, mostListedDB)]++
		return nil
	case key.DB != l.db:
		if err := l.flush(); err != nil {
			return err
		}
		l.db = key.DB
	}
	next := &dumped{name: key.Name, deadline: int64(key.Deadline), read: read}
	isBatched := l.isBatched(l.file.Offset())
	if isBatched {
		var encoder rdb.Encoder
		next.err = read(&encoder)
		next.name, next.payload, next.read = strings.Clone(key.Name), encoder.Payload(), nil
	}
	l.batch, l.batchSize = append(l.batch, next), l.batchSize+len(next.name)+len(next.payload)
	if isBatched && len(l.batch) < scanKeys && l.batchSize < batchBytes {
		return nil
	}
	return l.flush()
}

func (l *loader) flush() error {
	batch := l.batch
	l.batch, l.batchSize = l.batch[:0], 0
	if err := l.putKeys(l.ctx, l.to, l.db, batch); err != nil {
		return fmt.Errorf("before byte %d: %w", l.file.Offset(), err)
	}
	return nil
}

func (l *loader) Library(source string) error {
	header, _, _ := strings.Cut(source, "\n")
	return l.putLibrary(l.ctx, l.to, fmt.Sprintf("the library %.128q", header), source)
}
