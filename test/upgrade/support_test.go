package upgrade

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// mixed starts three founders, of which the first runs the release.
func mixed(t *testing.T) *harness.Cluster {
	c := harness.New(t, 3)
	c.Nodes[0].Binary = harness.ReleasedNode(t)
	c.Start()
	return c
}

// exchange sends a pipeline on a connection of its own, and returns the replies that
// come in time.
func exchange(t *testing.T, node *harness.Node, patience time.Duration, commands ...[]string) (replies []resp.Value) {
	t.Helper()
	conn, err := net.Dial("tcp", node.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	request := resp.NewWriter(resp.RESP2)
	for _, args := range commands {
		request.Bulks(args)
	}
	if _, err := conn.Write(request.Bytes()); err != nil {
		t.Fatal(err)
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	for reader := bufio.NewReader(conn); len(replies) < len(commands); {
		reply, err := resp.ReadValue(reader)
		if err != nil {
			break
		}
		replies = append(replies, reply)
	}
	return replies
}

// compare returns an error unless the nodes that are up have the same state at one entry.
func compare(c *harness.Cluster) error {
	up, mark := c.Up(), rand.Text()
	if _, err := up[0].Try("RAFT.MARK", mark); err != nil {
		return err
	}
	var first string
	for i, node := range up {
		digest, err := node.Try("RAFT.DIGEST", mark)
		switch {
		case err != nil:
			return err
		case i == 0:
			first = digest.String()
		case digest.String() != first:
			return splitError{up[0].ID, node.ID}
		}
	}
	return nil
}

func compareOrFail(t *testing.T, c *harness.Cluster) {
	t.Helper()
	if err := compare(c); err != nil {
		t.Fatal(err)
	}
}

type splitError struct{ one, other string }

func (e splitError) Error() string { return fmt.Sprintf("%s and %s have split", e.one, e.other) }

func levelOf(node *harness.Node) level.Level { return level.Level(node.InfoInt("raft_level")) }

func expectLevel(t *testing.T, c *harness.Cluster, want level.Level) {
	t.Helper()
	for _, node := range c.Up() {
		if got := levelOf(node); got != want {
			t.Fatalf("%s is at level %d, want %d", node.ID, got, want)
		}
	}
}

func awaitLatestLevel(t *testing.T, c *harness.Cluster) {
	t.Helper()
	harness.Eventually(t, "the level to rise", func() error {
		for _, node := range c.Up() {
			if got := levelOf(node); got != level.Latest {
				return fmt.Errorf("%s is at level %d", node.ID, got)
			}
		}
		return nil
	})
}

// refusesToRun starts a node that must exit, and must not blame its data.
func refusesToRun(t *testing.T, node *harness.Node, reason string) {
	t.Helper()
	before := len(node.Log())
	node.Launch()
	status, log := node.Wait(), node.Log()[before:]
	if status != 1 || !strings.Contains(log, reason) || strings.Contains(log, "damaged") {
		t.Fatalf("%s exited with %d; want 1, and %q in its log:\n%s", node.ID, status, reason, log)
	}
}

func runTool(t *testing.T, tool string, via *harness.Node, args ...string) {
	t.Helper()
	cmd := exec.Command(tool, append([]string{"--addr", via.Addr, "--timeout", "60s"}, args...)...)
	cmd.Env = harness.Environ()
	if output, status := harness.Run(t, cmd); status != 0 {
		t.Fatalf("latchkey %q: status %d: %s", args, status, output)
	}
}

func split(line string) []string {
	args, _ := resp.SplitInline(line)
	return args
}
