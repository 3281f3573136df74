package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

const (
	// exportWindow is how many commands are sent before their replies are read.
	exportWindow = 500
	// exportPatience is long, since Redis takes seconds to load or flush gigabytes.
	exportPatience = 5 * time.Minute
)

func (c *exportCommand) fillRedis(ctx context.Context, g *globals) error {
	e, namesDB, err := parseOtherServer("target", c.Target, c.TargetPasswordFile, c.TargetTLSCA)
	if err != nil {
		return err
	}
	to := &targetRedis{Endpoint: e, onlyNamedDB: namesDB, mayHaveKeys: c.Replace || c.Merge}
	data, err := prepareExport(ctx, g, to)
	if err != nil {
		return fmt.Errorf("nothing was exported, and %s is as it was: %w", to.Addr, err)
	}
	defer data.close()
	to.conn.socket.patience = max(g.Timeout, exportPatience)
	f := &filler{to: to, db: -1}
	if err := f.fill(ctx, data, c.Replace); err != nil {
		return fmt.Errorf("the export to %s stopped after %s: %w. To run it again, give --replace or --merge", to.Addr, f.exported, err)
	}
	_, err = fmt.Printf("Exported %s to %s, %s.\n", f.exported, to.Addr, data.header.origin())
	return err
}

// prepareExport takes the data, and makes every check that can be made before the Redis is changed.
func prepareExport(ctx context.Context, g *globals, to *targetRedis) (_ *exportData, err error) {
	from, err := g.store(ctx)
	if err != nil {
		return nil, err
	}
	nodes := from.nodes
	if err := to.open(ctx, nodes); err != nil { // so that a mistake shows at once
		return nil, err
	}
	data, err := takeExport(ctx, from, "")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			data.close()
		}
	}()
	data.target = to.server
	to.chooseDatabases(data, nodes)
	found, err := data.inspect(ctx)
	if err != nil {
		return nil, err
	}
	if err := to.open(ctx, nodes); err != nil { // it may have changed, or closed an idle connection
		return nil, err
	}
	if err := to.checkRoom(found); err != nil {
		return nil, err
	}
	if found.uses[rdb.DisputedSizes].count > 0 {
		if data.target.Unpadded, err = to.isUnpadded(); err != nil {
			return nil, fmt.Errorf("finding out how it stores streams: %w", err)
		}
	}
	ahead, err := data.header.clock.aheadOf(ctx, to.Addr, to.now)
	data.skew = -ahead
	return data, err
}

// filler is the exportSink of a live Redis.
type filler struct {
	to *targetRedis
	db int
	// sent has the keys whose replies have not been read.
	sent []backup.Key
	exported
}

func (f *filler) fill(ctx context.Context, data *exportData, flushFirst bool) error {
	if flushFirst {
		if err := f.to.flush(); err != nil {
			return err
		}
	}
	if err := data.sendTo(ctx, f, "Exporting keys"); err != nil {
		return err
	}
	if err := f.readReplies(); err != nil {
		return err
	}
	return f.to.checkNoneEvicted()
}

// options has a command overwrite only if the user has said that it may.
func (f *filler) options(others ...string) []string {
	if f.to.mayHaveKeys {
		return append(others, "REPLACE")
	}
	return others
}

func (f *filler) putLibrary(source string) error {
	if _, err := f.to.conn.do(append(f.options("FUNCTION", "LOAD"), source)...); err != nil {
		return fmt.Errorf("loading a library: %w", err)
	}
	f.libraries++
	return nil
}

func (f *filler) putKey(key backup.Key, value rdb.Value) error {
	conn := f.to.conn
	if key.DB != f.db { // alone, so that no key can land in another database
		if err := f.readReplies(); err != nil {
			return err
		} else if err := f.to.selectDB(key.DB); err != nil {
			return err
		}
		f.db = key.DB
	}
	options := f.options("ABSTTL")
	fmt.Fprintf(conn.out, "*%d\r\n", 4+len(options))
	conn.sendArgs("RESTORE", key.Name, strconv.FormatInt(int64(key.Deadline), 10))
	fmt.Fprintf(conn.out, "$%d\r\n", value.PayloadBytes())
	if err := value.WritePayload(conn.out); err != nil {
		return fmt.Errorf("sending %s: %w", keyName(key), cmp.Or(context.Cause(conn.ctx), err))
	}
	fmt.Fprint(conn.out, "\r\n")
	conn.sendArgs(options...)
	key.Name = strings.Clone(key.Name) // it shares a chunk's memory
	if f.sent = append(f.sent, key); len(f.sent) == exportWindow {
		return f.readReplies()
	}
	return nil
}

// readReplies reads on after a refusal, as the keys behind that one may have been stored.
func (f *filler) readReplies() (failure error) {
	for _, key := range f.sent {
		switch _, err := f.to.conn.receive(); {
		case err == nil:
			f.keys++
		case !errors.As(err, new(replyError)):
			return cmp.Or(failure, err)
		case failure == nil:
			failure = fmt.Errorf("it refused %s: %w", keyName(key), err)
		}
	}
	f.sent = f.sent[:0]
	return failure
}
