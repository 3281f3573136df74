package core

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// peerOffset is how far above its client port the script puts a node's peer port.
const peerOffset = 10_000

// script runs scripts/cluster.sh, on ports and in a folder of the test's own.
type script struct {
	t        *testing.T
	path     string
	from     string // the working directory, which is not the checkout
	dir      string
	basePort int
	env      []string
}

func newScript(t *testing.T, env ...string) script {
	t.Parallel()
	var offsets []int
	for n := range 5 {
		offsets = append(offsets, n, peerOffset+n, 2*peerOffset+n)
	}
	slices.Sort(offsets)
	s := script{t: t, path: filepath.Join(harness.Root(t), "scripts/cluster.sh"), from: t.TempDir(), basePort: harness.FreePorts(t, offsets...)}
	s.dir = filepath.Join(s.from, "a cluster's [files]")
	// The script must not need redis-cli, so the one that it would find is broken.
	s.must(os.WriteFile(filepath.Join(s.from, "redis-cli"), []byte("#!/bin/sh\nexit 127\n"), 0o755))
	s.env = append(harness.Environ(
		"NODES=", "BASE_PORT="+strconv.Itoa(s.basePort), "CLUSTER_DIR="+s.dir, "NODE_BINARY="+harness.NodeBinary(t),
		"PATH="+s.from+":"+os.Getenv("PATH"), "LATCHKEY_REQUEST_TIMEOUT=30s", "GORACE=atexit_sleep_ms=0",
	), env...)
	s.stopAtEnd()
	return s
}

// stopAtEnd leaves a shell waiting for its input to close. The script's nodes
// outlive their parent, and this stops them even if the test dies.
func (s script) stopAtEnd() {
	stopper := exec.Command("sh", "-c", `read -r _; exec "$0" stop`, s.path)
	stopper.Env, stopper.SysProcAttr = s.env, &syscall.SysProcAttr{Setpgid: true}
	input, err := stopper.StdinPipe()
	s.must(err)
	s.must(stopper.Start())
	s.t.Cleanup(func() {
		_ = input.Close()
		if err := stopper.Wait(); err != nil {
			s.t.Errorf("stopping the cluster: %v", err)
		}
		for n := 1; n <= 5; n++ {
			log, _ := os.ReadFile(s.file(n, "log"))
			if strings.Contains(string(log), "WARNING: DATA RACE") || (s.t.Failed() && len(log) > 0) {
				s.t.Errorf("the log of node %d:\n%s", n, log)
			}
		}
	})
}

func (s script) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// with returns the same script with more variables.
func (s script) with(env ...string) script {
	s.env = slices.Concat(s.env, env)
	return s
}

func (s script) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.path, args...)
	cmd.Dir, cmd.Env = s.from, s.env
	return cmd
}

// run expects success, and returns what was printed.
func (s script) run(args ...string) string {
	s.t.Helper()
	out, status := harness.Run(s.t, s.command(args...))
	if status != 0 {
		s.t.Fatalf("%v: status %d:\n%s", args, status, out)
	}
	return out
}

// fails expects an exit status, and a message that names the cause.
func (s script) fails(wantStatus int, cause string, args ...string) {
	s.t.Helper()
	if out, status := harness.Run(s.t, s.command(args...)); status != wantStatus || !strings.Contains(out, cause) {
		s.t.Fatalf("%v: want status %d and %q, got status %d:\n%s", args, wantStatus, cause, status, out)
	}
}

// leader returns the number of the node whose port the script prints, alone.
func (s script) leader() int {
	s.t.Helper()
	port, err := strconv.Atoi(strings.TrimSuffix(s.run("leader"), "\n"))
	s.must(err)
	return port - s.basePort + 1
}

func (s script) kill(n int) { s.t.Helper(); s.run("kill", strconv.Itoa(n)) }

func (s script) port(n int) int { return s.basePort + n - 1 }

func (s script) addr(n int) string { return harness.Address(s.port(n)) }

func (s script) file(n int, name string) string {
	return filepath.Join(s.dir, fmt.Sprint("node", n), name)
}

func (s script) pid(n int) int {
	s.t.Helper()
	text, err := os.ReadFile(s.file(n, "pid"))
	s.must(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	s.must(err)
	return pid
}
