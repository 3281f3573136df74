package members

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// tool runs latchkey against a node.
func tool(t *testing.T, via *harness.Node, args ...string) (output string, status int) {
	t.Helper()
	cmd := exec.Command(harness.ToolBinary(t), append([]string{"--addr", via.Addr, "--timeout", "60s"}, args...)...)
	cmd.Env = harness.Environ()
	return harness.Run(t, cmd)
}

func succeeds(t *testing.T, via *harness.Node, args ...string) string {
	t.Helper()
	output, status := tool(t, via, args...)
	if status != 0 {
		t.Fatalf("latchkey %q: status %d: %s", args, status, output)
	}
	return output
}

func refused(t *testing.T, via *harness.Node, reason string, args ...string) {
	t.Helper()
	if output, status := tool(t, via, args...); status != 1 || !strings.Contains(output, reason) {
		t.Fatalf("latchkey %q: status %d, %q; want a refusal with %q", args, status, output, reason)
	}
}

func exits(t *testing.T, node *harness.Node, status int, message string) {
	t.Helper()
	if got := node.Wait(); got != status || !strings.Contains(node.Log(), message) {
		t.Fatalf("%s exited with %d; want %d, and %q in its log", node.ID, got, status, message)
	}
}

func awaitVoters(t *testing.T, c *harness.Cluster, want int64) {
	t.Helper()
	harness.Eventually(t, "the voters", func() error {
		for _, node := range c.Up() {
			if got := node.InfoInt("raft_voters"); got != want {
				return fmt.Errorf("%s knows of %d, want %d", node.ID, got, want)
			}
		}
		return nil
	})
}

func expect(t *testing.T, node *harness.Node, key, want string) {
	t.Helper()
	if got := node.Do("GET", key).Text; got != want {
		t.Fatalf("%s has %s = %q, want %q", node.ID, key, got, want)
	}
}

// count increments a counter through a node until stop is called, and fails the
// test at any error, gap or double.
func count(t *testing.T, node *harness.Node, key string) (stop func() string) {
	client := node.Client(t)
	var stopped atomic.Bool
	var running sync.WaitGroup
	var last int64
	running.Go(func() {
		for ; last == 0 || !stopped.Load(); last++ {
			if got, err := client.Incr(context.Background(), key).Result(); err != nil || got != last+1 {
				t.Errorf("INCR on %s after %d: %d, %v", node.ID, last, got, err)
				return
			}
		}
	})
	stop = func() string {
		stopped.Store(true)
		running.Wait()
		return strconv.FormatInt(last, 10)
	}
	t.Cleanup(func() { stop() })
	return stop
}
