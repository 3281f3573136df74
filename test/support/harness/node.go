package harness

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// logTailLines is how much of each node's log a failed test shows.
const logTailLines = 60

// Node is one member of a cluster, running or not. Its methods that start, stop
// or signal it are for one goroutine at a time.
type Node struct {
	ID string
	// Port is the client port, and Addr its address.
	Port     int
	Addr     string
	PeerAddr string
	// Dir is the data directory.
	Dir string
	// Flags follow the id, directory and addresses at each start, and Env is added
	// to the environment. A test may change them while the node is down.
	Flags []string
	Env   []string
	// HasDefaultTimeout leaves the node its own request timeout, in place of a long one.
	HasDefaultTimeout bool
	// Binary is the program to run, if not latchkey-node.
	Binary string

	cluster *Cluster
	logPath string
	process *Process // nil while the node is meant to be down
	paused  bool
}

// Start starts the node and waits until it answers, which needs no leader.
func (n *Node) Start() {
	n.cluster.t.Helper()
	n.Launch()
	Eventually(n.cluster.t, n.ID+" to listen", func() error {
		n.mustBeAlive()
		_, err := n.Try("PING")
		return err
	})
}

// Launch starts the node and does not wait.
func (n *Node) Launch() {
	t := n.cluster.t
	t.Helper()
	if n.process != nil {
		t.Fatalf("%s is already running", n.ID)
	}
	log, err := os.OpenFile(n.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer log.Close()
	identity := []string{"--id", n.ID, "--dir", n.Dir, "--listen", n.Addr, "--peer-listen", n.PeerAddr}
	if n.Binary == "" {
		n.Binary = NodeBinary(t)
	}
	cmd := exec.Command(n.Binary, slices.Concat(identity, n.Flags)...)
	// The race detector's default is to sleep at exit. Its reports are read from the log.
	cmd.Env = Environ("GORACE=atexit_sleep_ms=0 exitcode=0")
	// On a loaded machine an election can outlast the default timeout. A flag
	// overrides the variable.
	if !n.HasDefaultTimeout {
		cmd.Env = append(cmd.Env, "LATCHKEY_REQUEST_TIMEOUT=30s")
	}
	cmd.Env = append(cmd.Env, n.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	n.process = spawn(t, cmd)
}

// Kill ends the node with SIGKILL and waits for its death.
func (n *Node) Kill() {
	n.cluster.t.Helper()
	n.mustBeAlive()
	n.process.Kill()
	n.process, n.paused = nil, false
}

// Stop ends the node with SIGTERM, and expects it to exit with status 0.
func (n *Node) Stop() {
	n.cluster.t.Helper()
	n.signal(syscall.SIGTERM)
	if status := n.Wait(); status != 0 {
		n.cluster.t.Errorf("%s exited with status %d after SIGTERM", n.ID, status)
	}
}

// Wait waits for a node that is expected to exit by itself, and returns its status.
func (n *Node) Wait() int {
	n.cluster.t.Helper()
	status := n.process.Wait()
	n.process, n.paused = nil, false
	return status
}

// Pause freezes the node with SIGSTOP. It returns once every thread has stopped.
func (n *Node) Pause() {
	n.cluster.t.Helper()
	n.signal(syscall.SIGSTOP)
	n.paused = true
	var status syscall.WaitStatus
	_, err := syscall.Wait4(n.Pid(), &status, syscall.WUNTRACED, nil)
	if err != nil {
		n.cluster.t.Fatalf("pausing %s: %v", n.ID, err)
	}
}

// Resume lets a paused node go on.
func (n *Node) Resume() {
	n.cluster.t.Helper()
	n.signal(syscall.SIGCONT)
	n.paused = false
}

// Up reports whether the node has been started, and not ended or paused since.
func (n *Node) Up() bool { return n.process != nil && !n.paused }

// Launched reports whether the node has been started, and not ended or waited for since.
func (n *Node) Launched() bool { return n.process != nil }

// Exited reports whether the node has exited by itself, and is yet to be waited for.
func (n *Node) Exited() bool { return n.process != nil && !n.process.Running() }

// Abort sends SIGKILL to a node that may have exited already. Wait must follow.
func (n *Node) Abort() { n.process.Signal(syscall.SIGKILL) }

// Pid returns the running node's process id.
func (n *Node) Pid() int { return n.process.Pid() }

// Log returns all that the node has printed, over all its starts.
func (n *Node) Log() string {
	log, _ := os.ReadFile(n.logPath) // absent until the first start
	return string(log)
}

func (n *Node) signal(signal syscall.Signal) {
	n.cluster.t.Helper()
	n.mustBeAlive()
	n.process.Signal(signal)
}

func (n *Node) mustBeAlive() {
	n.cluster.t.Helper()
	if n.process == nil || !n.process.Running() {
		n.cluster.t.Fatalf("%s is not running", n.ID)
	}
}

// finish ends the node, and fails the test for what the test may not have seen.
func (n *Node) finish() {
	t := n.cluster.t
	if n.process != nil {
		if !n.process.Running() {
			t.Errorf("%s exited unasked, with status %d", n.ID, n.process.Wait())
		}
		n.process.Kill()
	}
	if reports := dataRaces(n.Log()); len(reports) > 0 {
		t.Errorf("%s has a data race:%s", n.ID, reports[0])
	}
}

// logExcerpt returns the end of the log, or the start of a crash's long report.
func (n *Node) logExcerpt() string {
	lines := strings.Split(strings.TrimSpace(n.Log()), "\n")
	from := max(0, len(lines)-logTailLines)
	if crash := slices.IndexFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") || strings.HasPrefix(line, "SIGQUIT")
	}); crash >= 0 {
		return strings.Join(lines[max(0, crash-10):min(len(lines), crash+5*logTailLines)], "\n")
	}
	return strings.Join(lines[from:], "\n")
}
