package core

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// A directory that a release has written must open in every later one, so a golden
// one is never rewritten once it is released. A new format adds another.
var writeGolden = flag.Bool("write-golden", false, "write the golden data directories of this release's format")

// goldenItem is what a golden directory was given, and how it must show. Each @ is
// "snap" in the part that the snapshot holds, and "log" in the part after it.
type goldenItem struct{ write, read, want string }

var goldenData = []goldenItem{
	{`SET @:string "a\x00b"`, `GET @:string`, `"a\x00b"`},
	{`SET @:kept v PXAT 32503680000000`, `EXPIRE @:kept 100 NX`, `(integer) 0`},
	{`SET @:gone v PX 1`, `EXISTS @:gone`, `(integer) 0`},
	{`SETBIT @:bits 9999 1`, `BITPOS @:bits 1`, `(integer) 9999`},
	{`HSET @:hash b 1 a 2`, `HGETALL @:hash`, `["b", "1", "a", "2"]`},
	{`RPUSH @:list x y`, `LRANGE @:list 0 -1`, `["x", "y"]`},
	{`SADD @:set 3 1 2`, `SMEMBERS @:set`, `["1", "2", "3"]`},
	{`ZADD @:zset 1.5 a -inf b`, `ZRANGE @:zset 0 -1 WITHSCORES`, `["b", "-inf", "a", "1.5"]`},
	{`PFADD @:hll a b c`, `PFCOUNT @:hll`, `(integer) 3`},
	{`XADD @:stream 5-1 f v`, `XRANGE @:stream - +`, `[["5-1", ["f", "v"]]]`},
	{`XGROUP CREATE @:stream g 0`, `XLEN @:stream`, `(integer) 1`},
	{`XREADGROUP GROUP g c STREAMS @:stream >`, `XPENDING @:stream g`, `[(integer) 1, "5-1", "5-1", [["c", "1"]]]`},
	{`EVAL "for i = 1, 1000 do for j, c in ipairs{'HSET', 'ZADD'} do redis.call(c, KEYS[j], i, i) end redis.call('SADD', KEYS[3], 'm' .. i) end" 3 @:h @:z @:s`,
		`EVAL "return {redis.call('HGET', KEYS[1], 777), redis.call('ZRANK', KEYS[2], 777), redis.call('SCARD', KEYS[3])}" 3 @:h @:z @:s`,
		`["777", (integer) 776, (integer) 1000]`},
	{`COPY @:string @:copy DB 15`, `EVAL "redis.call('SELECT', 15) return redis.call('STRLEN', KEYS[1])" 1 @:copy`, `(integer) 3`},
	{`SCRIPT LOAD "return 1"`, `EVALSHA e0e1f9fabfc9d4800c877a703b823ac0578ff8db 0`, `(integer) 1`},
	{`FUNCTION LOAD "#!lua name=@\nredis.register_function('@', function() return 7 end)"`, `FCALL @ 0`, `(integer) 7`},
	{`CONFIG SET slowlog-max-len 77`, `CONFIG GET slowlog-max-len`, `["slowlog-max-len", "77"]`},
	{`LOCK.ACQUIRE @:lock holder 315000000000 SHARED HOLD h NOTE golden`, `LOCK.RELEASE @:lock holder HOLD h`, `(integer) 1`},
	{`ACL SETUSER @ on >secret ~@:* +get`, `AUTH @ secret`, `OK`},
}

// goldenData2 is also in the directories of version 2. Each part is in one slot.
var goldenData2 = []goldenItem{
	{`FEED.CREATE {@}feed PREFIX {@}fed`, `EVAL "redis.call('SET', KEYS[1], 2) return 1" 1 {@}fed`, `(integer) 1`},
	{`SET {@}fed 1`, `XLEN {@}feed`, `(integer) 2`},
	{`HSETEX {@}fields PX 315000000000 FIELDS 1 a 1`, `HEXPIRE {@}fields 100 NX FIELDS 1 a`, `[(integer) 0]`},
	{`XADD {@}events IDMP producer message * f v`, `XLEN {@}events`, `(integer) 1`},
	{`EVAL "redis.call('SET', KEYS[2], 1) return redis.call('LOCK.ATTACH', KEYS[1], redis.call('LOCK.ACQUIRE', KEYS[1], 'me', 315000000000), KEYS[2])" 2 {@}l {@}attached`,
		`EXISTS {@}attached`, `(integer) 1`},
	{`PING`, `LOCK.RELEASE {@}l me`, `(integer) 1`},
	{`PING`, `EXISTS {@}attached`, `(integer) 0`},
}

func goldenDataOf(version int) []goldenItem {
	if version < 2 {
		return goldenData
	}
	return slices.Concat(goldenData, goldenData2)
}

var goldenParts = []string{"snap", "log"}

func goldenCall(node *harness.Node, line, part string) resp.Value {
	args, _ := resp.SplitInline(strings.ReplaceAll(line, "@", part))
	return node.Do(args...)
}

func TestGoldenDataDirectoriesOpenWhole(t *testing.T) {
	t.Parallel()
	for version := 1; version <= storage.Version; version++ {
		for _, store := range []storage.LogStore{storage.WAL, storage.Bolt} {
			path := filepath.Join("..", "testdata", fmt.Sprintf("data-v%d-%s.zip", version, store))
			if *writeGolden && version == storage.Version {
				writeGoldenDirectory(t, path, store)
			}
			checkGoldenDirectory(t, path, goldenDataOf(version))
		}
	}
}

// The data has come from another shard, so the log has a parcel in it.
func TestAGoldenShardOpensWhole(t *testing.T) {
	t.Parallel()
	path := filepath.Join("..", "testdata", "data-v2-shard.zip")
	if *writeGolden && storage.Version == 2 {
		shards := harness.StartClusters(t, 1, 1)
		shards.Join()
		source, target := shards[0].Nodes[0], shards[1].Nodes[0]
		for i, part := range goldenParts {
			for _, item := range goldenData2 {
				goldenCall(source, item.write, part)
			}
			shards.Must("shard", "move", fmt.Sprint(slot.Of(part)), "--to", target.Addr)
			if i == 0 {
				target.Do("RAFT.SNAPSHOT")
			}
		}
		saveGolden(t, target, path)
	}
	checkGoldenDirectory(t, path, goldenData2)
}

func checkGoldenDirectory(t *testing.T, path string, items []goldenItem) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	cluster := harness.New(t, 1)
	node := cluster.Nodes[0]
	if err := errors.Join(os.CopyFS(node.Dir, archive), archive.Close()); err != nil {
		t.Fatal(err)
	}
	cluster.Start()
	for _, part := range goldenParts {
		for _, item := range items {
			if got := goldenCall(node, item.read, part).String(); got != item.want {
				t.Errorf("%s, %s: %s gives %s, want %s", path, part, item.read, got, item.want)
			}
		}
	}
}

func writeGoldenDirectory(t *testing.T, path string, store storage.LogStore) {
	node := harness.Start(t, 1, "--log-store", string(store)).Nodes[0]
	for i, part := range goldenParts {
		for _, item := range goldenDataOf(storage.Version) {
			goldenCall(node, item.write, part)
		}
		// These leave nothing to read, but put a batch of renewals and a fence in the log.
		node.Do("LOCK.ACQUIRE", "scripted", "holder", "60000")
		node.Do("LOCK.RENEW", "scripted", "holder", "60000")
		node.Do("EVAL", "return redis.call('LOCK.RELEASE', 'scripted', 'holder')", "0")
		if i == 0 {
			node.Do("RAFT.SNAPSHOT")
		}
	}
	saveGolden(t, node, path)
}

func saveGolden(t *testing.T, node *harness.Node, path string) {
	node.Stop()
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	err := errors.Join(archive.AddFS(os.DirFS(node.Dir)), archive.Close(), os.MkdirAll(filepath.Dir(path), 0o755))
	if err := errors.Join(err, os.WriteFile(path, content.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
}
