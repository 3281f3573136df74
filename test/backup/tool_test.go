package backup

import (
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

const library = "#!lua name=greetings\nredis.register_function('hello', function() return 'hi' end)"

func tool(t *testing.T, cluster *harness.Cluster, args ...string) *exec.Cmd {
	cmd := exec.Command(harness.ToolBinary(t), args...)
	cmd.Env = harness.Environ("LATCHKEY_ADDR="+strings.Join(cluster.Addrs(), ","), "LATCHKEY_TIMEOUT="+harness.Patience.String())
	return cmd
}

// run checks the tool's exit status, and that its output has a text in it.
func run(t *testing.T, cluster *harness.Cluster, status int, text string, args ...string) string {
	t.Helper()
	output, got := harness.Run(t, tool(t, cluster, args...))
	if got != status || !strings.Contains(output, text) {
		t.Fatalf("latchkey %q: status %d and\n%s\nwant %d and %q", args, got, output, status, text)
	}
	return output
}

// expect checks the reply to a command.
func expect(t *testing.T, conn *realredis.Conn, want, line string, more ...string) {
	t.Helper()
	args, _ := resp.SplitInline(line)
	if got := conn.Do(append(args, more...)...).String(); got != want {
		t.Fatalf("%s: got %.300s, want %s", line, got, want)
	}
}

func loadSamples(t *testing.T, conn *realredis.Conn) {
	samples := fsmtest.Samples()
	for _, args := range samples {
		conn.Send(args...)
	}
	for _, args := range samples {
		if reply := conn.Receive(); reply.Type == '-' {
			t.Fatalf("%.60q: %s", args, reply)
		}
	}
}

// pushNumbers makes a list that takes many chunks.
func pushNumbers(t *testing.T, conn *realredis.Conn, key string, count int) {
	args := make([]string, count)
	for i := range args {
		args[i] = strconv.Itoa(i)
	}
	expect(t, conn, "(integer) "+strconv.Itoa(count), "RPUSH "+key, args...)
}

// expectSame compares every key, with its deadline, in some databases.
func expectSame(t *testing.T, got, want *realredis.Conn, dbs ...string) {
	t.Helper()
	for _, db := range dbs {
		expect(t, got, "OK", "SELECT", db)
		expect(t, want, "OK", "SELECT", db)
		expect(t, got, want.Do("DBSIZE").String(), "DBSIZE")
		for _, key := range want.Do("KEYS", "*").Items {
			expect(t, got, want.Do("PEXPIRETIME", key.Text).String(), "PEXPIRETIME", key.Text)
			if a, b := fsmtest.Show(got.Do, key.Text), fsmtest.Show(want.Do, key.Text); a != b {
				t.Errorf("%s in database %s is\n%.500s\nnot\n%.500s", key, db, a, b)
			}
		}
	}
}

// keepWriting raises a counter until it is stopped. It returns once it has begun.
func keepWriting(t *testing.T, node *harness.Node) (stop func()) {
	var stopped atomic.Bool
	var writer sync.WaitGroup
	raise := []string{"INCR", "counter"}
	node.Do(raise...)
	writer.Go(func() {
		for !stopped.Load() {
			if _, err := node.Try(raise...); err != nil {
				t.Errorf("a write failed: %v", err)
				return
			}
		}
	})
	stop = func() { stopped.Store(true); writer.Wait() }
	t.Cleanup(stop)
	return stop
}
