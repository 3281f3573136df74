package shards

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/redis/slot"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// startRedis starts a real Redis on a port of its own.
func startRedis(t *testing.T, flags ...string) (_ *realredis.Conn, port int) {
	if !realredis.IsInstalled() {
		realredis.Missing(t, "Redis 7.2")
	}
	port = harness.FreePort(t)
	flags = append(flags, "--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", t.TempDir(), "--save", "")
	harness.Spawn(t, exec.Command(cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"), flags...))
	return realredis.Dial(t, "tcp", harness.Address(port)), port
}

func urlOf(port int) string { return "redis://" + harness.Address(port) }

// startRedisCluster starts three primaries, and runs each command on the one that takes it.
func startRedisCluster(t *testing.T, commands [][]string) (primaries []*realredis.Conn, url string) {
	const each = slot.Count/3 + 1
	for first := 0; first < slot.Count; first += each {
		bus := strconv.Itoa(harness.FreePort(t))
		conn, port := startRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		sendAll(t, conn, []string{"CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(first), strconv.Itoa(min(first+each, slot.Count) - 1)},
			[]string{"FUNCTION", "LOAD", libraryOf("hello", "hi")})
		for _, other := range primaries {
			other.Do("CLUSTER", "MEET", "127.0.0.1", strconv.Itoa(port), bus)
		}
		primaries, url = append(primaries, conn), urlOf(port)
	}
	for _, conn := range primaries {
		harness.Eventually(t, "the Redis Cluster", func() error {
			if info := conn.Do("CLUSTER", "INFO").Text; !strings.Contains(info, "cluster_state:ok") {
				return errors.New(info)
			}
			return nil
		})
	}
	for _, args := range commands {
		reply := primaries[0].Do(args...)
		for i := 1; i < len(primaries) && strings.HasPrefix(reply.Text, "MOVED"); i++ {
			reply = primaries[i].Do(args...)
		}
		if reply.Type == '-' {
			t.Fatalf("%.60q: %s", args, reply)
		}
	}
	return primaries, url
}

func TestLongARedisClusterMovesIntoShardsAndOutAgain(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	primaries, url := startRedisCluster(t, append(variety(), bulk(300)...))
	want, d := keysOf(t, primaries...), startShards(t, 1, 1)
	d.says(fmt.Sprintf("Would import %d keys", len(want)), "import", "--dry-run", url)
	d.says(fmt.Sprintf("Imported %d keys and 1 library from the 3 shards", len(want)), "import", url)
	expectKeys(t, d.keys(), want)
	d.refuses(fmt.Sprintf("the cluster has %d keys", len(want)), "import", url)
	d.node(1).Do("SET", "{foo}stale", "1")
	d.must("import", "--replace", url)
	expectKeys(t, d.keys(), want)

	target, port := startRedis(t)
	dump := filepath.Join(t.TempDir(), "dump.rdb")
	d.says("from 2 shards", "export", urlOf(port))
	expectKeys(t, keysOf(t, target), want)
	d.must("export", "--for", "redis-7.2", dump, "--addr", d.addr(1)+","+d.addr(0))
	for _, flag := range []string{"--merge", "--replace"} {
		for i := range d.clusters {
			sendAll(t, d.node(i).Dial(t), []string{"FLUSHALL"}, []string{"FUNCTION", "FLUSH"})
		}
		d.must("import", flag, dump)
		expectKeys(t, d.keys(), want)
		for i := range d.clusters {
			d.node(i).Do("FCALL", "hello", "0")
		}
	}

	sendAll(t, target, []string{"SET", "only there", "1"}, []string{"SELECT", "2"}, []string{"SET", "k", "v"})
	d.refuses("only database 0", "import", "--merge", urlOf(port))
	d.refuses("only database 0", "import", "--dry-run", urlOf(port))
	d.refuses("'latchkey shard init'", "import", "--follow", "--replace", urlOf(port)+"/0")
	expectKeys(t, d.keys(), want)
	d.says("leaving out database 2", "import", "--merge", urlOf(port)+"/0")
}

func TestLongAMergeFollowsSlotsThatMove(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	source, port := startRedis(t)
	commands := bulk(3000)
	for i := range 8 {
		commands = append(commands, []string{"SETRANGE", fmt.Sprint("large:", i), "600000", "x"})
	}
	sendAll(t, source, commands...)
	want, d := keysOf(t, source), startShards(t, 1, 1)
	for pass := range 2 {
		for i := range d.clusters {
			d.node(i).Do("FLUSHALL")
		}
		var output bytes.Buffer
		cmd := d.command("shard", "move", "0-16383", "--to", d.addr(pass))
		cmd.Stdout, cmd.Stderr = &output, &output
		mover := harness.Spawn(t, cmd)
		d.says(fmt.Sprintf("Imported %d keys", len(want)), "import", urlOf(port))
		if mover.Wait() != 0 {
			t.Fatalf("the move has failed: %s", &output)
		}
		expectKeys(t, d.keys(), want)
	}
}
