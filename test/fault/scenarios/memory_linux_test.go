package scenarios

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// underUlimit has nodes start under a limit, given as the options of the shell's ulimit.
func underUlimit(t *testing.T, options string, nodes ...*harness.Node) {
	script := filepath.Join(t.TempDir(), "limited")
	text := fmt.Sprintf("#!/bin/sh\nulimit %s && exec '%s' \"$@\"\n", options, harness.NodeBinary(t))
	// A child that is forked while the script is open would make it too busy to run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(t, os.WriteFile(script, []byte(text), 0o700))
	for _, node := range nodes {
		node.Binary = script
	}
}

// smallNodes starts a cluster whose nodes die if they take more than 400 MiB.
func smallNodes(t *testing.T, size int) *harness.Cluster {
	cluster := harness.New(t, size)
	underUlimit(t, "-d 409600", cluster.Nodes...)
	cluster.Start()
	return cluster
}

func TestLongFullNodesRefuseWritesAndRestart(t *testing.T) {
	harness.Long(t)
	cluster := smallNodes(t, 3)
	conn := cluster.Nodes[0].Dial(t)
	for i := range 12 {
		if reply := conn.Do("SETRANGE", "k"+strconv.Itoa(i), "40000000", "x"); i < 4 {
			is(t, reply, "(integer) 40000001")
		} else {
			fails(t, reply, "OOM")
		}
	}
	cluster.Kill()
	cluster.Start()
	conn = cluster.Nodes[1].Dial(t)
	fails(t, conn.Do("SET", "k", "v"), "OOM")
	is(t, conn.Do("DEL", "k0"), "(integer) 1")
	is(t, conn.Do("SETRANGE", "k0", "40000000", "x"), "(integer) 40000001")
	fails(t, conn.Do("SET", "k", "v"), "OOM")
	is(t, conn.Do("FLUSHALL"), "OK")
	is(t, conn.Do("SET", "k", "v"), "OK")
	cluster.Converge()
}

func awaitMaxMemory(t *testing.T, node *harness.Node, mebibytes int64) {
	t.Helper()
	harness.Eventually(t, "maxmemory_effective", func() error {
		if got := node.InfoInt("maxmemory_effective"); got != mebibytes*limits.MiB {
			return fmt.Errorf("it is %d, want %d MiB", got, mebibytes)
		}
		return nil
	})
}

func TestMaxmemoryFollowsTheSmallestMember(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t, 3)
	first, second, third := cluster.Nodes[0], cluster.Nodes[1], cluster.Nodes[2]
	third.Env = []string{"LATCHKEY_MEMORY_LIMIT=300MB"}
	cluster.Start()
	if got := first.InfoInt("maxmemory_effective"); got != 100*limits.MiB {
		t.Fatalf("at the first answer maxmemory_effective is %d", got)
	}
	is(t, first.Do("CONFIG", "GET", "maxmemory"), `["maxmemory", "0"]`)

	// A member that is down still counts, also for a leader that has never met it.
	first.Do("RAFT.SNAPSHOT")
	cluster.Kill()
	first.Launch()
	second.Launch()
	cluster.Ready()
	awaitMaxMemory(t, first, 100)

	third.Env = []string{"LATCHKEY_MEMORY_LIMIT=600MB"}
	third.Start()
	awaitMaxMemory(t, first, 200)

	joiner := cluster.Add("--join", first.PeerAddr, "--memory-limit", "150MB")
	joiner.Start()
	awaitMaxMemory(t, first, 50)
	joiner.Kill()
	harness.Eventually(t, "the removal", func() error {
		_, err := first.Try("RAFT.REMOVE", joiner.ID)
		return err
	})
	awaitMaxMemory(t, first, 200)

	first.Do("CONFIG", "SET", "maxmemory", "1gb")
	awaitMaxMemory(t, first, 1024)
	cluster.Converge()
}

func TestTheDefaultMaxmemoryBeginsAtLevel2(t *testing.T) {
	t.Parallel()
	web := harness.Address(harness.FreePort(t))
	cluster := harness.New(t, 1, "--memory-limit", "300MB", "--http-listen", web)
	node := cluster.Nodes[0]
	node.Env = []string{"LATCHKEY_MAX_LEVEL=1"}
	cluster.Start()
	awaitMaxMemory(t, node, 0)
	node.Stop()
	node.Env = nil
	cluster.Start()
	awaitMaxMemory(t, node, 100)

	// The alert on memory divides by this metric.
	response, err := (&http.Client{Timeout: harness.Patience}).Get("http://" + web + "/metrics")
	must(t, err)
	defer response.Body.Close()
	if metrics, err := io.ReadAll(response.Body); !strings.Contains(string(metrics), "latchkey_memory_max_bytes 1.048576e+08") {
		t.Errorf("the metrics lack the limit: %v", err)
	}
}

func TestLongNoOneStepOutgrowsANode(t *testing.T) {
	harness.Long(t)
	cluster := smallNodes(t, 1)
	conn := cluster.Nodes[0].Dial(t)
	conn.Do("MULTI")
	for i := range 20 {
		conn.Do("SETRANGE", "k"+strconv.Itoa(i), "40000000", "x")
	}
	fails(t, conn.Do("EXEC"), "OOM")
	fails(t, conn.Do("EVAL", "for i = 1, 20 do redis.call('SETRANGE', i, 40000000, 'x') end", "0"), "")
	is(t, conn.Do("DBSIZE"), "(integer) 0")

	const largest = 400 * limits.MiB / 24
	fails(t, cluster.Nodes[0].Dial(t).Do("SET", "k", strings.Repeat("x", largest)), "the limit is")
	value := strings.Repeat("x", largest-len("SETk0"))
	for i := range 8 {
		is(t, conn.Do("SET", "k"+strconv.Itoa(i), value), "OK")
	}
	fails(t, conn.Do("SET", "k8", value), "OOM")
	cluster.Kill()
	cluster.Start()
	is(t, cluster.Nodes[0].Do("DBSIZE"), "(integer) 8")
}

// These are logged, so a node that died of one would die again at each replay.
func TestLongNoWorkOutgrowsANode(t *testing.T) {
	harness.Long(t)
	cluster := smallNodes(t, 1)
	node := cluster.Nodes[0]
	conn := node.Dial(t)
	conn.Do("SETRANGE", "text", "20000000", "x")
	fails(t, conn.Do(slices.Concat([]string{"EVAL", "return #redis.call('MGET', unpack(ARGV))", "0"}, slices.Repeat([]string{"text"}, 12))...), "the limit of")

	// A small set of integers takes 8 bytes for each, and far more in a union.
	const sets, members = 8000, 500
	var keys []string
	for i := range sets {
		keys = append(keys, "set"+strconv.Itoa(i))
		add := []string{"SADD", keys[i]}
		for j := range members {
			add = append(add, strconv.Itoa(i*members+j))
		}
		conn.Send(add...)
	}
	for range sets {
		is(t, conn.Receive(), "(integer) 500")
	}
	fails(t, conn.Do(slices.Concat([]string{"ZUNIONSTORE", "all", strconv.Itoa(sets)}, keys)...), "OOM")
	cluster.Kill()
	cluster.Start()
	is(t, node.Do("DBSIZE"), "(integer) 8001")
}
