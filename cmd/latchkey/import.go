package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/endpoint"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

func init() {
	register(clusterCommands, "import", "Copy the keys and functions of a live Redis 7 or 8.", &importCommand{})
}

type importCommand struct {
	Source             string `arg:"" help:"The Redis to copy: redis://[[USER]:PASSWORD@]HOST[:PORT], or rediss:// for TLS. With /DB at the end, only that database."`
	SourcePasswordFile string `placeholder:"FILE" help:"A file with that Redis's password in it."`
	SourceTLSCA        string `name:"source-tls-ca" placeholder:"FILE" help:"Use TLS to that Redis, and trust the authority in this PEM file."`
}

func (*importCommand) Help() string {
	return `Copies every key, with its deadline, into the same database here. A key of the same name is replaced,
and other keys stay. The Redis is only read, and what is written to it meanwhile may be missed. Each key
that cannot be taken is named with the reason, and then the exit status is 1.`
}

func (c *importCommand) Run(ctx context.Context, g *globals) error {
	defaults, err := (&globals{PasswordFile: c.SourcePasswordFile, TLSCA: c.SourceTLSCA}).defaults()
	if err != nil {
		return errors.New(strings.Replace(err.Error(), "--", "--source-", 1))
	}
	endpoints, err := endpoint.ParseAll([]string{c.Source}, defaults)
	if err != nil {
		return exitError{exitUsage, fmt.Errorf("the Redis to import: %w", err)}
	}
	i := importer{source: source{endpoints[0], g.Timeout}}
	if i.nodes, err = g.failover(ctx); err != nil {
		return err
	}
	parsed, err := url.Parse(strings.TrimSpace(c.Source))
	err = i.run(ctx, err == nil && strings.Trim(parsed.Path, "/") != "")
	i.bar.erase()
	imported := counted(i.keys, "key", "keys") + " and " + counted(i.libraries, "library", "libraries")
	if err != nil {
		return fmt.Errorf("the import stopped after %s, and is safe to run again: %w", imported, err)
	}
	if _, err = fmt.Printf("Imported %s from %s.\n", imported, i.source.Addr); i.refused > 0 {
		return fmt.Errorf("the import is not complete: see the %s above", counted(i.refused, "line", "lines"))
	}
	return err
}

// importer is one run of the command.
type importer struct {
	source source
	nodes  *failover
	bar    progressBar
	// skew is how far the cluster's clock is ahead of the source's, in milliseconds.
	skew                     int64
	keys, libraries, refused int64
}

func (i *importer) run(ctx context.Context, onlyNamedDB bool) error {
	c := i.source.connect(0, i.source.timeout)
	defer c.Close()
	text, err := c.Info(ctx).Result()
	if err != nil {
		return i.source.failed(err)
	}
	info := endpoint.ParseInfo(text)
	if info["cluster_enabled"] == "1" {
		warn("%s is one shard of a Redis Cluster: import each of its primaries", i.source.Addr)
	}
	if err := i.compareClocks(ctx, c); err != nil {
		return err
	}
	counts, total := keyCounts(info), int64(0)
	for _, db := range slices.Sorted(maps.Keys(counts)) {
		switch keys := counted(counts[db], "key", "keys"); {
		case onlyNamedDB && db != i.source.DB:
			warn("leaving out database %d, with %s, since the URL names database %d", db, keys, i.source.DB)
			delete(counts, db)
		case db >= limits.Databases:
			i.refuse(fmt.Sprintf("database %d, with %s", db, keys), fmt.Errorf("the databases here are 0 to %d", limits.Databases-1))
			delete(counts, db)
		}
		total += counts[db]
	}
	i.bar = showProgress("Importing keys", total)
	for _, db := range slices.Sorted(maps.Keys(counts)) {
		if err := i.source.scan(ctx, db, func(batch []dumped) error { return i.take(ctx, db, batch) }); err != nil {
			return err
		}
	}
	return i.copyLibraries(ctx, c)
}

// compareClocks keeps deadlines to the millisecond between clocks that agree, and
// otherwise keeps the time that each key has left.
func (i *importer) compareClocks(ctx context.Context, c *redis.Client) error {
	return i.nodes.retry(ctx, func(node *redis.Client) error {
		ctx, cancel := context.WithTimeout(ctx, i.nodes.timeout)
		defer cancel()
		began := time.Now()
		theirs, theirErr := c.Time(ctx).Result()
		ours, err := node.Time(ctx).Result()
		if skew := ours.Sub(theirs); err == nil && theirErr == nil && skew.Abs() > time.Second+time.Since(began) {
			warn("the cluster's clock differs from that Redis's by %v: deadlines are moved by as much", skew.Round(time.Second))
			i.skew = skew.Milliseconds()
		}
		return err
	})
}

func (i *importer) copyLibraries(ctx context.Context, c *redis.Client) error {
	libraries, err := c.FunctionList(ctx, redis.FunctionListQuery{WithCode: true}).Result()
	if isRefusal(err) {
		i.refuse("the functions", err)
	} else if err != nil {
		return i.source.failed(err)
	}
	for _, library := range libraries {
		switch _, err := i.nodes.do(ctx, "FUNCTION", "LOAD", "REPLACE", library.Code); {
		case err == nil:
			i.libraries++
		case isAboutTheValue(err):
			i.refuse(fmt.Sprintf("library %q", library.Name), err)
		default:
			return err
		}
	}
	return nil
}

func (i *importer) refuse(what string, why error) {
	i.refused++
	i.bar.erase()
	warn("could not take %s: %v", what, why)
}
