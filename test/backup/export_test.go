package backup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

var exportTargets = map[string]product{"redis-7.2": redis7, "redis-8.8": redis8, "valkey-9.1": valkey9}

// load starts a server on an RDB file, which it checks in depth.
func (p product) load(t *testing.T, file string) *source {
	t.Helper()
	s := p.start(t, "--dir", filepath.Dir(file), "--dbfilename", filepath.Base(file), "--sanitize-dump-payload", "yes")
	s.await(t, "\nloading:0", "INFO", "persistence")
	return s
}

// loadLarge makes a value of each type that takes several chunks of a backup.
func loadLarge(t *testing.T, conn *realredis.Conn) {
	expect(t, conn, "(nil)", "EVAL", `for i = 1, 9000 do
		redis.call('RPUSH', 'large:list', i) redis.call('SADD', 'large:set', 'm' .. i) redis.call('HSET', 'large:hash', i, 'v')
		redis.call('ZADD', 'large:zset', i / 7, i) redis.call('XADD', 'large:stream', i .. '-1', 'f', i)
	end`, "0")
	expect(t, conn, "OK", "XGROUP CREATE large:stream g 0")
	conn.Do("XREADGROUP", "GROUP", "g", "c", "COUNT", "5000", "STREAMS", "large:stream", ">")
}

func TestExportIsTheSameInEveryServer(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 1)
	conn := cluster.Nodes[0].Dial(t)
	loadSamples(t, conn)
	loadLarge(t, conn)
	disputed := strings.Repeat("x", 16378)
	expect(t, conn, `"1-1"`, "XADD disputed 1-1", disputed, disputed, "last", "v")
	expect(t, conn, `"greetings"`, "FUNCTION LOAD", library)
	expect(t, conn, "OK", "SELECT 9")
	expect(t, conn, "OK", "SET timed v PXAT 4000000000000")
	run(t, cluster, 1, "--for redis-8.8", "export", filepath.Join(t.TempDir(), "dump.rdb"))

	for name, product := range exportTargets {
		t.Run(name, func(t *testing.T) {
			file, live := filepath.Join(t.TempDir(), "my.rdb"), product.start(t, "--sanitize-dump-payload", "yes")
			run(t, cluster, 0, "RDB version 11", "export", file, "--for", name)
			run(t, cluster, 0, "keys and 1 library", "export", live.url())
			for _, server := range []*source{product.load(t, file), live} {
				expectSame(t, conn, server.Conn, "0", "9")
				expect(t, server.Conn, `"hi"`, "FCALL hello 0")
			}
		})
	}
}

func TestExportHasTheOldestVersionThatWillDo(t *testing.T) {
	t.Parallel()
	cluster, dir := harness.Start(t, 1), t.TempDir()
	file := filepath.Join(dir, "dump.rdb")
	for _, step := range []struct {
		command []string
		magic   string
	}{
		{[]string{"PING"}, "REDIS0009"},
		{[]string{"ZADD", "z", "1", "m"}, "REDIS0009"},
		{[]string{"FUNCTION", "LOAD", library}, "REDIS0010"},
		{[]string{"XADD", "s", "*", "f", "v"}, "REDIS0011"},
	} {
		cluster.Nodes[0].Do(step.command...)
		run(t, cluster, 0, "Exported", "export", file)
		if content, _ := os.ReadFile(file); !strings.HasPrefix(string(content), step.magic) {
			t.Errorf("after %s the file is %.20q", step.command[0], content)
		}
		for _, product := range exportTargets {
			expect(t, product.load(t, file).Conn, cluster.Nodes[0].Do("DBSIZE").String(), "DBSIZE")
		}
	}
	run(t, cluster, 1, `streams (1 key, such as "s" in database 0), which need Redis 7.2`, "export", file, "--for", "Redis 7.0")
	run(t, cluster, 64, "such as redis-7.2", "export", file, "--for", "valkey")
	run(t, cluster, 64, "redis://HOST:PORT", "export", "localhost:6379", "--replace")
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the folder has %v", left)
	}
}

func TestExportSparesTheKeysThatAreThere(t *testing.T) {
	t.Parallel()
	cluster, to := harness.Start(t, 1), redis7.start(t, "--databases", "4")
	conn := cluster.Nodes[0].Dial(t)
	expect(t, conn, "OK", "SET both ours")
	expect(t, to.Conn, "OK", "MSET both theirs other theirs")
	expect(t, to.Conn, `"greetings"`, "FUNCTION LOAD", library)
	refused := func(why string, args ...string) {
		t.Helper()
		run(t, cluster, 1, why, append([]string{"export", to.url()}, args...)...)
		expect(t, to.Conn, `["theirs", "theirs"]`, "MGET both other")
	}
	refused("it has 2 keys")

	expect(t, to.Conn, "OK", "CONFIG SET proto-max-bulk-len 1mb")
	expect(t, conn, "OK", "SET wide", strings.Repeat("x", 1<<20))
	refused("proto-max-bulk-len", "--replace")
	expect(t, conn, "(integer) 1", "MOVE wide 9")
	refused("selecting database 9", "--replace")

	run(t, cluster, 0, "leaving out database 9", "export", to.url()+"/0", "--merge")
	expect(t, to.Conn, `["ours", "theirs"]`, "MGET both other")
	expect(t, conn, "OK", "SELECT 9")
	expect(t, conn, "OK", "FLUSHDB")
	run(t, cluster, 0, "Exported 1 key and 0 libraries", "export", to.url(), "--replace")
	expect(t, to.Conn, `["ours", (nil)]`, "MGET both other")
	expect(t, to.Conn, "[]", "FUNCTION LIST")

	run(t, cluster, 1, "is a Latchkey node", "export", "redis://"+cluster.Addrs()[0], "--replace")
	expect(t, to.Conn, "OK", "CONFIG SET requirepass secret")
	run(t, cluster, 64, "could be a Redis or a file", "export", to.addr)
	run(t, cluster, 1, "--target-password-file", "export", to.url(), "--merge")
	run(t, cluster, 0, "Exported 1 key", "export", "redis://:secret@"+to.addr, "--merge")
}

func TestExportFailsIfTheRedisIsTooSmall(t *testing.T) {
	t.Parallel()
	cluster, to := harness.Start(t, 1), redis7.start(t, "--maxmemory", "3mb")
	for i := range 40 {
		cluster.Nodes[0].Do("SET", strconv.Itoa(i), strings.Repeat("x", 100_000))
	}
	output := run(t, cluster, 1, "OOM", "export", to.url())
	if stored := "after " + to.Do("DBSIZE").Text + " keys"; !strings.Contains(output, stored) {
		t.Errorf("%q lacks %q", output, stored)
	}
	expect(t, to.Conn, "OK", "CONFIG SET maxmemory-policy allkeys-lru")
	run(t, cluster, 1, "evicted keys", "export", to.url(), "--replace")
}

func TestFieldDeadlinesAreExportedInEachServersForm(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 1)
	conn := cluster.Nodes[0].Dial(t)
	expect(t, conn, "(nil)", "EVAL", `for i = 1, 9000 do redis.call('HSET', 'large', i, 'v') end`, "0")
	expect(t, conn, "(integer) 2", "HSET small 1 v 2 v")
	keys := []string{"large", "small"}
	for _, key := range keys {
		expect(t, conn, "[(integer) 1]", "HPEXPIREAT "+key+" 4102444800001 FIELDS 1 2")
	}
	run(t, cluster, 1, "--for redis-8.8", "export", filepath.Join(t.TempDir(), "dump.rdb"))
	run(t, cluster, 1, "hashes with deadlines on fields (2 keys", "export", filepath.Join(t.TempDir(), "dump.rdb"), "--for", "redis-7.2")
	for name, version := range map[string]string{"redis-8.8": "12", "valkey-9.1": "80"} {
		t.Run(name, func(t *testing.T) {
			product := exportTargets[name]
			file, live := filepath.Join(t.TempDir(), "my.rdb"), product.start(t, "--sanitize-dump-payload", "yes")
			run(t, cluster, 0, "RDB version "+version, "export", file, "--for", name)
			run(t, cluster, 0, "Exported 2 keys", "export", live.url())
			for _, server := range []*source{product.load(t, file), live} {
				expectSame(t, conn, server.Conn, "0")
				for _, key := range keys {
					expect(t, server.Conn, "[(integer) -1, (integer) 4102444800001]", "HPEXPIRETIME "+key+" FIELDS 2 1 2")
				}
			}
		})
	}
}
