package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

// targetRedis is a Redis or Valkey that an export is to fill.
type targetRedis struct {
	endpoint.Endpoint
	onlyNamedDB, mayHaveKeys bool

	conn   *plainConn
	info   map[string]string
	server rdb.Target
}

// open connects, and fails unless the server is one that may be filled.
func (t *targetRedis) open(ctx context.Context, nodes *failover) (err error) {
	if t.conn != nil {
		t.conn.close()
	}
	if t.conn, err = dialPlain(ctx, t.Endpoint, nodes.timeout); err != nil {
		return err
	}
	if t.info, err = t.readInfo(); err != nil {
		return explainLogin("target", t.ExplainHandshake(ctx, err))
	}
	counts := keyCountsIn(t.info)
	keys := counts.total()
	if t.onlyNamedDB {
		keys = counts[t.DB]
	}
	switch {
	case t.info["raft_node_id"] != "":
		return errors.New("it is a Latchkey node: use latchkey backup and latchkey restore")
	case cmp.Or(t.info["redis_mode"], t.info["server_mode"]) == "sentinel":
		return errors.New("it is a Sentinel: name the master")
	case t.info["cluster_enabled"] == "1":
		return errors.New("it is a node of a Redis Cluster: export to a standalone Redis, and move that in with redis-cli --cluster import")
	case t.info["role"] == "slave":
		return errors.New("it is a replica: name its master")
	case t.info["loading"] == "1":
		return errors.New("it is still loading its data")
	case keys > 0 && !t.mayHaveKeys:
		return fmt.Errorf("it has %s. Give --replace to delete them first, or --merge to overwrite only those of the same names", counted(keys, "key", "keys"))
	}
	name := "redis-" + t.info["redis_version"]
	if version := t.info["valkey_version"]; version != "" {
		name = "valkey-" + version
	}
	t.server, err = rdb.ParseTarget(name)
	return err
}

func (t *targetRedis) readInfo() (map[string]string, error) {
	reply, err := t.conn.do("INFO")
	return endpoint.ParseInfo(reply.Text), err
}

func (t *targetRedis) chooseDatabases(data *exportData, nodes *failover) {
	counts := keyCountsIn(nodes.members[nodes.current].info)
	if data.header.shards > 0 {
		counts = keyCounts{0: data.header.Keys}
	}
	for db := range data.leftOut {
		data.leftOut[db] = t.onlyNamedDB && db != t.DB
		if data.leftOut[db] && counts[db] > 0 {
			warn("leaving out database %d, with %s, since the URL names database %d", db, counted(counts[db], "key", "keys"), t.DB)
		}
	}
}

func (t *targetRedis) selectDB(db int) error {
	if _, err := t.conn.do("SELECT", strconv.Itoa(db)); err != nil {
		return fmt.Errorf("selecting database %d: %w", db, err)
	}
	return nil
}

// checkRoom fails if the server lacks a database, or would hang up at a value.
func (t *targetRedis) checkRoom(found *inventory) error {
	if err := t.selectDB(max(found.lastDB, t.DB)); err != nil {
		return err
	}
	for _, setting := range []string{"proto-max-bulk-len", "client-query-buffer-limit"} {
		limit := int64(512 * limits.MiB) // the lesser default, for a server that does not say
		reply, err := t.conn.do("CONFIG", "GET", setting)
		if len(reply.Items) == 2 {
			limit, _ = strconv.ParseInt(reply.Items[1].Text, 10, 64)
		} else if err != nil && !isRefusal(err) {
			return err
		}
		if found.largestBytes > limit {
			return fmt.Errorf("%s takes %d bytes, and the server's %s is %d: raise that, or export to a file",
				keyName(found.largest), found.largestBytes, setting, limit)
		}
	}
	return nil
}

// isUnpadded has the server dump a stream with one of rdb.DisputedSizes, which no other client can see.
func (t *targetRedis) isUnpadded() (bool, error) {
	key, text := "latchkey-export:"+rand.Text(), make([]byte, rdb.DisputedTextBytes)
	rand.Read(text) // so that the dump is not compressed
	for _, command := range [][]string{{"MULTI"}, {"XADD", key, "1-1", "f", string(text)}, {"DUMP", key}, {"DEL", key}} {
		if _, err := t.conn.do(command...); err != nil {
			return false, err
		}
	}
	replies, err := t.conn.do("EXEC")
	if len(replies.Items) != 3 {
		return false, cmp.Or(err, errors.New("its reply to EXEC is malformed"))
	}
	_, after, found := strings.Cut(replies.Items[1].Text, string(text))
	if !found {
		return false, errors.New("its dump of a stream is not as expected")
	}
	return !strings.HasPrefix(after, "\x00"), nil // a padded size begins with a zero
}

func (t *targetRedis) now(context.Context) (time.Time, error) {
	reply, err := t.conn.do("TIME")
	if len(reply.Items) != 2 {
		return time.Time{}, cmp.Or(err, errors.New("its reply to TIME is malformed"))
	}
	seconds, secondsErr := strconv.ParseInt(reply.Items[0].Text, 10, 64)
	micros, microsErr := strconv.ParseInt(reply.Items[1].Text, 10, 64)
	return time.Unix(seconds, micros*1000), errors.Join(secondsErr, microsErr)
}

// flush deletes all that the export is to replace. The functions belong to no one database.
func (t *targetRedis) flush() error {
	commands := [][]string{{"FLUSHALL"}}
	if t.onlyNamedDB {
		commands = [][]string{{"SELECT", strconv.Itoa(t.DB)}, {"FLUSHDB"}}
	} else if t.server.Has(rdb.Functions) {
		commands = append(commands, []string{"FUNCTION", "FLUSH"})
	}
	for _, command := range commands {
		if _, err := t.conn.do(command...); err != nil {
			return fmt.Errorf("%s: %w", strings.Join(command, " "), err)
		}
	}
	return nil
}

func (t *targetRedis) checkNoneEvicted() error {
	info, err := t.readInfo()
	if err == nil && info["evicted_keys"] != t.info["evicted_keys"] {
		return errors.New("it has evicted keys meanwhile, so its maxmemory is too low")
	}
	return err
}
