package core

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func toolAt(t *testing.T, addrs []string, args ...string) *exec.Cmd {
	cmd := exec.Command(harness.ToolBinary(t), args...)
	cmd.Env = harness.Environ("LATCHKEY_ADDR="+strings.Join(addrs, ","), "LATCHKEY_TIMEOUT="+harness.Patience.String())
	return cmd
}

func TestCallPrintsRepliesAndTellsOutcomesApart(t *testing.T) {
	t.Parallel()
	cluster, down := harness.Start(t, 1), harness.Address(harness.FreePort(t))
	addrs := append([]string{down}, cluster.Addrs()...)
	for _, call := range []struct {
		args   string
		status int
		output string
	}{
		{"RPUSH list a \x1b[2J\xff --raw", 0, "3\n"},
		{"lrange list 0 -1", 0, "a\n\"\\x1b[2J\\xff\"\n--raw\n"},
		{"--raw LINDEX list 1", 0, "\x1b[2J\xff\n"},
		{"--db 3 -- LLEN list", 0, "0\n"},
		{"GET missing", 0, "\n"},
		{"INFO cluster", 0, "# Cluster\ncluster_enabled:0\n"},
		{"GET list", 1, "latchkey: WRONGTYPE Operation against a key holding the wrong kind of value\n"},
		{"EVAL return{err='E\\32\x1b'} 0", 1, `latchkey: "E \x1b"` + "\n"},
	} {
		output, status := harness.Run(t, toolAt(t, addrs, append([]string{"call"}, strings.Split(call.args, " ")...)...))
		if status != call.status || output != call.output {
			t.Errorf("%q: status %d and %q, want %d and %q", call.args, status, output, call.status, call.output)
		}
	}
	if output, status := harness.Run(t, toolAt(t, []string{down}, "call", "PING")); status != 69 {
		t.Errorf("with no node: status %d and %s", status, output)
	}

	blocked := harness.Spawn(t, toolAt(t, addrs, "call", "BLPOP", "jobs", "0"))
	harness.Eventually(t, "the pop to block", func() error {
		if cluster.Nodes[0].InfoInt("blocked_clients") == 0 {
			return errors.New("no client is blocked")
		}
		return nil
	})
	cluster.Kill()
	if status := blocked.Wait(); status != 70 {
		t.Errorf("a command whose node died: status %d", status)
	}
}

func TestClientsAndSlowlogPutTheWorstOfAllNodesFirst(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	quiet, noisy := cluster.Nodes[0].Dial(t), cluster.Nodes[2].Dial(t)
	quiet.Do("CLIENT", "SETNAME", "quiet")
	noisy.Do("CLIENT", "SETNAME", "noisy")
	noisy.Do("CONFIG", "SET", "slowlog-log-slower-than", "500")
	noisy.Do("EVAL", "for i = 1, 1e6 do end redis.call('SET', 'k', ARGV[1])", "0", "\x1b[2J")
	cluster.Converge()

	output, status := harness.Run(t, toolAt(t, cluster.Addrs(), "slowlog", "-n", "0"))
	if status != 0 || strings.Count(output, "EVAL") != 1 || !strings.Contains(output, `noisy`) || !strings.Contains(output, `0 "\x1b[2J"`) {
		t.Errorf("status %d and\n%s", status, output)
	}
	var slow []struct{ Micros int64 }
	content, _ := toolAt(t, cluster.Addrs(), "slowlog", "--json").Output()
	if err := json.Unmarshal(content, &slow); err != nil || len(slow) == 0 || slow[0].Micros < slow[len(slow)-1].Micros {
		t.Errorf("%s (%v)", content, err)
	}

	for range 2000 { // more in all, but none while the tool watches
		quiet.Do("PING")
	}
	cluster.Nodes[1].Kill()
	var printed, complaint strings.Builder
	cmd := toolAt(t, cluster.Addrs(), "clients", "--json", "--interval", "500ms")
	cmd.Stdout, cmd.Stderr = &printed, &complaint
	watcher := harness.Spawn(t, cmd)
	for watcher.Running() {
		noisy.Do("PING")
	}
	var clients []struct{ Name, Node string }
	if err := json.Unmarshal([]byte(printed.String()), &clients); err != nil || len(clients) < 2 || clients[0].Name != "noisy" || clients[1].Name != "quiet" {
		t.Errorf("%s (%v)", &printed, err)
	}
	if status := watcher.Wait(); status != 1 || !strings.Contains(complaint.String(), "lacks") {
		t.Errorf("with a node down: status %d and %s", status, &complaint)
	}
}
