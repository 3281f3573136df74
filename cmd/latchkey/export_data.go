package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

// exportData is a backup in a scratch file. It is encoded twice: once to find out whether
// the target can take it, and only then for the target.
type exportData struct {
	backup, scratch *os.File
	header          savedBackup

	target rdb.Target
	// leftOut marks the databases that are not exported.
	leftOut [limits.Databases]bool
	// skew is added to each deadline.
	skew time.Duration
}

// takeExport takes a backup into a folder.
func takeExport(ctx context.Context, from *store, dir string) (d *exportData, err error) {
	d = new(exportData)
	if d.scratch, err = scratchFile(dir); err != nil {
		return nil, err
	}
	d.header, err = from.backUp(ctx, backup.Data, false, func(write func(io.Writer) error) (err error) {
		_ = d.backup.Close() // that of an earlier try, if any
		if d.backup, err = scratchFile(dir); err == nil {
			err = write(d.backup)
		}
		return err
	})
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *exportData) close() {
	_ = d.backup.Close() // nothing in them is needed any more
	_ = d.scratch.Close()
}

// exportSink is where an export goes.
type exportSink interface {
	putLibrary(source string) error
	putKey(backup.Key, rdb.Value) error
}

func (d *exportData) sendTo(ctx context.Context, sink exportSink, task string) error {
	c := &converter{Exporter: rdb.NewExporter(d.target, d.scratch), data: d, sink: sink, bar: showProgress(task, d.header.Keys)}
	defer c.bar.erase()
	file := interruptible{ctx, io.NewSectionReader(d.backup, 0, math.MaxInt64)}
	err := backup.Read(file, func(backup.Header) {}, func(chunk []byte) error {
		return errors.Join(backup.DecodeChunk(chunk, c), c.err)
	})
	if err != nil {
		return err
	}
	c.finishKey()
	return c.err
}

// converter is a backup.Visitor that hands whole values to a sink, until that fails.
type converter struct {
	*rdb.Exporter
	data *exportData
	sink exportSink
	bar  progressBar
	key  *backup.Key
	err  error
}

func (c *converter) Key(key backup.Key) {
	if !key.Continued {
		c.finishKey()
		c.key = &key
	} else if c.err == nil {
		c.err = c.Spill()
	}
}

// TimedHashField meets a field that is due only in a hash whose fields all are, which has expired as a key.
func (c *converter) TimedHashField(field, value string, deadline logical.Unix) {
	if deadline != 0 && deadline < c.data.header.Taken {
		c.key.Deadline = deadline
	}
	c.Exporter.TimedHashField(field, value, c.data.moved(deadline))
}

func (c *converter) finishKey() {
	if c.key == nil {
		return
	}
	key, value := *c.key, c.Finish()
	c.bar.add(1)
	hasExpired := key.Deadline != 0 && key.Deadline < c.data.header.Taken
	if c.err == nil && !hasExpired && !c.data.leftOut[key.DB] {
		key.Deadline = c.data.moved(key.Deadline)
		c.err = c.sink.putKey(key, value)
	}
}

func (d *exportData) moved(deadline logical.Unix) logical.Unix {
	return contents.MoveDeadline(deadline, d.skew.Milliseconds())
}

func (c *converter) Library(source string) {
	if c.err == nil {
		c.err = c.sink.putLibrary(source)
	}
}

func (*converter) Token(int64)         {}
func (*converter) Script(string, bool) {}

// exported counts what has gone to a sink.
type exported struct{ keys, libraries int64 }

func (e exported) String() string {
	return counted(e.keys, "key", "keys") + " and " + counted(e.libraries, "library", "libraries")
}

// inventory is the exportSink that notes what a target will need.
type inventory struct {
	exported
	version rdb.Version
	lastDB  int
	uses    [rdb.FeatureCount]struct {
		count int64
		first backup.Key
	}
	largest      backup.Key
	largestBytes int64
}

func (i *inventory) putLibrary(string) error {
	i.libraries++
	i.uses[rdb.Functions].count++
	i.version = max(i.version, rdb.FunctionsVersion)
	return nil
}

func (i *inventory) putKey(key backup.Key, value rdb.Value) error {
	i.keys++
	i.version, i.lastDB = max(i.version, value.Version), max(i.lastDB, key.DB)
	if bytes := value.PayloadBytes(); bytes > i.largestBytes {
		i.largest, i.largestBytes = key, bytes
	}
	for feature, isUsed := range value.Uses {
		if use := &i.uses[feature]; isUsed {
			if use.count++; use.count == 1 {
				use.first = key
			}
		}
	}
	return nil
}

// inspect fails if the target cannot load all of the data.
func (d *exportData) inspect(ctx context.Context) (*inventory, error) {
	found := &inventory{version: rdb.PlainVersion}
	if err := d.sendTo(ctx, found, "Checking keys"); err != nil {
		return nil, err
	}
	var lacking []string
	for feature := range rdb.FeatureCount {
		if found.uses[feature].count > 0 && !d.target.Has(feature) {
			lacking = append(lacking, fmt.Sprintf("%s, which need %s", found.describe(feature), feature.Needs()))
		}
	}
	switch has := strings.Join(lacking, "; and "); {
	case has == "":
		return found, nil
	case d.target.IsAny():
		return nil, fmt.Errorf("the cluster has %s. Say which server is to load the file, as in --for redis-8.8 or --for valkey-9.1", has)
	default:
		return nil, fmt.Errorf("%s cannot load the data: the cluster has %s", d.target, has)
	}
}

func (i *inventory) describe(feature rdb.Feature) string {
	use := i.uses[feature]
	if feature == rdb.Functions {
		return feature.String()
	}
	return fmt.Sprintf("%s (%s, such as %s)", feature, counted(use.count, "key", "keys"), keyName(use.first))
}

func keyName(key backup.Key) string { return fmt.Sprintf("%.200q in database %d", key.Name, key.DB) }
