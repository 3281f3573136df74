package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

type importCommand struct {
	Source             string `arg:"" help:"An RDB file, or the Redis to copy: redis://[[USER]:PASSWORD@]HOST[:PORT], or rediss:// for TLS. With /DB at the end, only that database."`
	Follow             bool   `xor:"others" help:"Copy as a replica does, and stay in step until a signal. Then take all that the source has by then, and exit."`
	DryRun             bool   `help:"Change nothing, and say what would not come across: keys, users, settings and eviction."`
	Replace            bool   `xor:"mode" help:"End with exactly the source's keys and functions. They are swapped in at one moment, or not at all."`
	Merge              bool   `xor:"mode,others" help:"Keep the keys and functions that the source does not have."`
	OneShard           bool   `help:"If the source is a node of a Redis Cluster, copy its own keys only."`
	SourcePasswordFile string `placeholder:"FILE" help:"A file with that Redis's password in it."`
	SourceTLSCA        string `name:"source-tls-ca" placeholder:"FILE" help:"Use TLS to that Redis, and trust the authority in this PEM file."`
}

func (*importCommand) Help() string {
	return `Copies every key, with its deadline, into the same database here. A cluster that has keys needs
--replace or --merge. Each key that cannot be taken is named with the reason, and then the exit status is 1.

A file is checked before anything changes. A Redis is only read. Without --follow, what is written to it
meanwhile may be missed, and the import fails if it restarts, fails over or is flushed. With --follow the
cluster is its replica, and refuses other writes until the tool exits.

Into shards, each key goes to the shard of its slot. They take only database 0, and no --follow.`
}

func (c *importCommand) Run(ctx context.Context, g *globals) error {
	i := &importer{}
	open := c.openRedis
	if c.isFile() {
		open = c.openFile
	}
	from, read, err := open(ctx, g, i)
	if err == nil && c.DryRun {
		return c.rehearse(ctx, i, from, read)
	} else if err == nil {
		err = cmp.Or(i.checkDatabases(), c.checkDestination(ctx, i))
	}
	switch {
	case errors.As(err, new(exitError)):
		return err
	case err != nil:
		return fmt.Errorf("nothing was imported: %w", err)
	case c.Follow:
		return i.follow(ctx, c.Replace)
	case c.Replace:
		err = i.replace(ctx, read)
	default:
		err = i.merge(ctx, read)
	}
	if err != nil {
		return err
	}
	if _, err = fmt.Printf("Imported %s from %s.\n", i.tally, from); i.refused > 0 {
		return fmt.Errorf("the import is not complete: see the %s above", counted(i.refused, "line", "lines"))
	}
	return err
}

// isFile takes HOST:PORT for an address, unless there is such a file.
func (c *importCommand) isFile() bool {
	_, err := os.Stat(c.Source)
	return err == nil || !strings.Contains(c.Source, ":")
}

// reading hands over all that a source has. It returns nil only if it has read all of that.
type reading func(context.Context, destination) error

func (c *importCommand) openFile(ctx context.Context, g *globals, i *importer) (from string, read reading, err error) {
	if c.Follow {
		return "", nil, exitError{exitUsage, errors.New("--follow needs a live server: expected a URL that starts with redis:// or rediss://")}
	}
	dump, err := openDump(ctx, c.Source)
	if err != nil {
		return "", nil, err
	}
	i.counts = dump.counts
	i.store, err = g.storeToLoad(ctx)
	return printable(c.Source), func(ctx context.Context, to destination) error { return i.copyDump(ctx, dump, to) }, err
}

func (c *importCommand) openRedis(ctx context.Context, g *globals, i *importer) (from string, read reading, err error) {
	e, namesDB, err := parseOtherServer("source", c.Source, c.SourcePasswordFile, c.SourceTLSCA)
	if err != nil {
		return "", nil, err
	}
	from, i.onlyNamedDB, i.namedDB = e.Addr, namesDB, e.DB
	if i.store, err = g.storeToLoad(ctx); err != nil {
		return "", nil, err
	} else if c.Follow && i.shards != nil {
		return "", nil, errors.New("--follow cannot keep shards in step, since a source's transaction may span them. " +
			"Follow into a cluster that is not sharded and then run 'latchkey shard init', or stop the writers and import without --follow")
	}
	i.sources, err = findSources(ctx, e, g.Timeout, c.OneShard)
	i.counts = keyCounts{}
	for _, s := range i.sources {
		i.counts.add(s.counts)
	}
	switch {
	case len(i.sources) > 1 && c.Follow:
		return "", nil, errors.New("--follow takes one server, and not a Redis Cluster: stop the writers and run a plain latchkey import")
	case len(i.sources) > 1:
		from = fmt.Sprintf("the %d shards of %s", len(i.sources), from)
	case c.Follow:
		return from, i.copyOnce, err
	}
	return from, i.scanSources, err
}

// rehearse fails only for what would make the import itself incomplete.
func (c *importCommand) rehearse(ctx context.Context, i *importer, from string, read reading) error {
	if err := read(ctx, rehearsal{&i.tally}); err != nil {
		return err
	}
	lines, err := i.leftBehind(ctx)
	if err != nil {
		return err
	}
	if err := c.checkDestination(ctx, i); err != nil {
		lines = append(lines, fmt.Sprintf("Keys here: %v.", err))
	}
	for _, line := range lines {
		fmt.Println(printable(line))
	}
	if _, err = fmt.Printf("Would import %s from %s. Nothing was changed.\n", i.tally, from); i.refused > 0 {
		return fmt.Errorf("the import would not be complete: see the %s above that could not be taken", counted(i.refused, "item", "items"))
	}
	return err
}

// checkDestination refuses to guess what is to become of the keys that are here.
func (c *importCommand) checkDestination(ctx context.Context, i *importer) error {
	if c.Merge {
		return nil
	}
	namedDB := i.namedDB
	counts, err := i.countKeys(ctx)
	total := counts.total()
	switch {
	case err != nil:
		return err
	case !c.Replace && total > 0 && c.Follow:
		return fmt.Errorf("the cluster has %s. Give --replace to end with exactly the source's", counted(total, "key", "keys"))
	case !c.Replace && total > 0:
		return fmt.Errorf("the cluster has %s. Give --replace to end with exactly the source's, or --merge to keep the others", counted(total, "key", "keys"))
	case i.onlyNamedDB && total > counts[namedDB]:
		return fmt.Errorf("--replace would also delete %s outside database %d. To replace that database alone, run FLUSHDB in it and give --merge",
			counted(total-counts[namedDB], "key", "keys"), namedDB)
	}
	return nil
}

// checkDatabases refuses a source that shards could take only a part of.
func (i *importer) checkDatabases() error {
	for _, db := range slices.Sorted(maps.Keys(i.counts)) {
		if i.shards != nil && db != 0 && i.isAskedFor(db) {
			return fmt.Errorf("%w, and the source has %s in database %d. To leave the others out, import from a live server with /0 at the end of its URL",
				errOtherDatabase, counted(i.counts[db], "key", "keys"), db)
		}
	}
	return nil
}

// destination is a way of putting what is read into the cluster. It counts what it
// has put there, even if it then fails. An error that it returns ends the import.
type destination interface {
	// putKeys gives each key that cannot be taken an err.
	putKeys(ctx context.Context, db int, keys []*dumped) error
	// putLibrary may also return an error that isAboutTheValue.
	putLibrary(ctx context.Context, source string) error
}

// tally is what an import has put in the cluster.
type tally struct {
	keys, libraries int64
	// uncertain counts the keys and libraries that were sent, with no outcome known.
	uncertain int64
}

func (t tally) String() string {
	text := counted(t.keys, "key", "keys") + " and " + counted(t.libraries, "library", "libraries")
	if t.uncertain > 0 {
		text += fmt.Sprintf(" (and up to %d more, whose outcome is not known)", t.uncertain)
	}
	return text
}

// importer is one run of the command.
type importer struct {
	// sources has one server, the primaries of a Redis Cluster, or none for a file.
	sources     []*source
	onlyNamedDB bool
	namedDB     int
	// counts is how many keys the sources or the file have.
	counts keyCounts
	*store
	// skew is how far the cluster's clock is ahead of the source that is being read.
	skew    time.Duration
	bar     progressBar
	tally   tally
	refused int64
}

func (i *importer) scanSources(ctx context.Context, to destination) error {
	var total int64
	for _, s := range i.sources {
		for _, db := range slices.Sorted(maps.Keys(s.counts)) {
			if !i.takesDatabase(db) {
				i.leaveOut(db, s.counts[db])
				delete(s.counts, db)
			}
		}
		total += s.counts.total()
	}
	i.bar = showProgress("Importing keys", total)
	defer i.bar.erase()
	for _, s := range i.sources {
		if err := i.copyKeys(ctx, s, to); err != nil {
			return err
		}
	}
	if err := i.copyLibraries(ctx, to); err != nil {
		return err
	}
	// A shard that was read first may since have been handed another's keys.
	for _, s := range i.sources {
		if err := s.checkUnchanged(ctx); err != nil {
			return s.failed(err)
		}
	}
	return nil
}

func (i *importer) takesDatabase(db int) bool {
	return db < limits.Databases && (db == 0 || i.shards == nil) && i.isAskedFor(db)
}

func (i *importer) isAskedFor(db int) bool { return !i.onlyNamedDB || db == i.namedDB }

func (i *importer) leaveOut(db int, count int64) {
	switch keys := counted(count, "key", "keys"); {
	case !i.isAskedFor(db):
		i.bar.erase()
		warn("leaving out database %d, with %s, since the URL names database %d", db, keys, i.namedDB)
	case i.shards != nil:
		i.refuse(fmt.Sprintf("database %d, with %s", db, keys), errOtherDatabase)
	default:
		i.refuse(fmt.Sprintf("database %d, with %s", db, keys), fmt.Errorf("the databases here are 0 to %d", limits.Databases-1))
	}
}

func (i *importer) copyKeys(ctx context.Context, s *source, to destination) (err error) {
	if i.skew, err = i.skewFrom(ctx, s); err != nil {
		return err
	}
	for _, db := range slices.Sorted(maps.Keys(s.counts)) {
		err := s.scan(ctx, db, func(batch []*dumped) error {
			defer i.bar.add(int64(len(batch)))
			return i.putKeys(ctx, to, db, batch)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (i *importer) putKeys(ctx context.Context, to destination, db int, batch []*dumped) error {
	for _, key := range batch {
		key.moveDeadline(i.skew)
	}
	readable := slices.DeleteFunc(slices.Clone(batch), func(key *dumped) bool { return key.err != nil })
	err := to.putKeys(ctx, db, readable)
	for _, key := range batch {
		if key.err != nil && !errors.As(key.err, new(*rdb.FileError)) { // which ends the import
			i.refuse(fmt.Sprintf("%q in database %d", key.name, db), key.err)
		}
	}
	return cmp.Or(err, context.Cause(ctx))
}

func (i *importer) putLibrary(ctx context.Context, to destination, name, source string) error {
	err := to.putLibrary(ctx, source)
	if isAboutTheValue(err) {
		i.refuse(name, err)
		return nil
	}
	return err
}

func (i *importer) clusterTime(ctx context.Context) (now time.Time, err error) {
	err = i.nodes.retry(ctx, func(node *redis.Client) (err error) {
		ctx, cancel := context.WithTimeout(ctx, i.nodes.timeout)
		defer cancel()
		now, err = node.Time(ctx).Result()
		return err
	})
	return now, err
}

// skewFrom returns how far the cluster's clock is ahead of a source's.
func (i *importer) skewFrom(ctx context.Context, s *source) (time.Duration, error) {
	i.bar.erase() // there may be a warning
	return i.nodes.aheadOf(ctx, s.Addr, func(ctx context.Context) (time.Time, error) { return s.client.Time(ctx).Result() })
}

func (i *importer) copyLibraries(ctx context.Context, to destination) error {
	codeOf := map[string]string{}
	for _, s := range i.sources {
		if s.isRedis6() {
			continue
		}
		libraries, err := s.client.FunctionList(ctx, redis.FunctionListQuery{WithCode: true}).Result()
		if isRefusal(err) {
			i.refuse("the functions of "+s.Addr, err)
		} else if err != nil {
			return s.failed(err)
		}
		for _, library := range libraries {
			if code, seen := codeOf[library.Name]; seen {
				if code != library.Code {
					i.refuse(fmt.Sprintf("library %q of %s", library.Name, s.Addr), errors.New("another shard has other code under that name"))
				}
				continue
			}
			codeOf[library.Name] = library.Code
			if err := i.putLibrary(ctx, to, fmt.Sprintf("library %q", library.Name), library.Code); err != nil {
				return err
			}
		}
	}
	return nil
}

func (i *importer) refuse(what string, why error) {
	i.refused++
	i.bar.erase()
	warn("could not take %s: %v", what, why)
}

// isAboutTheValue tells the refusal of one key or library from a failure that
// the next would meet too, such as an outage, or no memory or rights.
func isAboutTheValue(err error) bool {
	if errors.Is(err, errOutcomeUnknown) {
		return false
	}
	return (isRefusal(err) && strings.HasPrefix(err.Error(), "ERR ")) || errors.As(err, new(rdb.Unsupported)) ||
		errors.As(err, new(rdb.UnknownType)) || errors.Is(err, rdb.ErrMalformed) || errors.Is(err, rdb.ErrEnvelope) || errors.Is(err, errBadLibrary)
}

var errBadLibrary = errors.New("it does not load here")
