package clients

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// site is a cluster of two nodes that clients use, and one that leads and dies.
type site struct {
	*harness.Cluster
	t         *testing.T
	survivors []*harness.Node
	doomed    *harness.Node
}

func newSite(t *testing.T) site {
	t.Parallel()
	cluster := harness.Start(t, 3)
	s := site{Cluster: cluster, t: t, survivors: cluster.Nodes[:2], doomed: cluster.Nodes[2]}
	s.Lead(s.doomed)
	return s
}

// layOutSite starts nothing. Its nodes have the default request timeout.
func layOutSite(t *testing.T) site {
	t.Parallel()
	cluster := harness.New(t, 3)
	for _, node := range cluster.Nodes {
		node.HasDefaultTimeout = true
	}
	return site{Cluster: cluster, t: t, survivors: cluster.Nodes[:2], doomed: cluster.Nodes[2]}
}

// killLeader returns as the election begins.
func (s site) killLeader() {
	s.t.Helper()
	s.Start()
	s.Lead(s.doomed)
	s.doomed.Kill()
}

func (s site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// want expects a reply, as resp.Value shows it.
func (s site) want(reply string, args ...string) {
	s.t.Helper()
	if got := s.survivors[0].Do(args...).String(); got != reply {
		s.t.Errorf("%q: got %s, want %s", args, got, reply)
	}
}

// awaitCount waits until a command's reply is at least some number.
func (s site) awaitCount(least int, args ...string) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprint(args, " to reach ", least), func() error {
		if count, _ := strconv.Atoi(s.survivors[0].Do(args...).Text); count < least && !s.t.Failed() {
			return fmt.Errorf("it is %d", count)
		}
		return nil
	})
}

// spawn starts a program whose errors are shown if the test fails.
func (s site) spawn(cmd *exec.Cmd) *harness.Process {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.t.TempDir(), "log"))
	s.must(err)
	defer log.Close()
	s.t.Cleanup(func() {
		if text, _ := os.ReadFile(log.Name()); s.t.Failed() {
			s.t.Logf("%s printed:\n%s", cmd, text)
		}
	})
	cmd.Stderr = log
	return harness.Spawn(s.t, cmd)
}

// killMaster returns before the others have noticed.
func (s site) killMaster() {
	s.t.Helper()
	master := s.master()
	s.Lead(master)
	master.Kill()
}

// oblige runs a program that checks its own results, and gives it the survivors'
// ports. It must print "kill the leader", and gets a line once that is done.
func (s site) oblige(cmd *exec.Cmd) {
	s.t.Helper()
	s.obligeBy(s.killLeader, cmd, s.survivors...)
}

// obligeBy is oblige with a choice of what is killed, and of the ports.
func (s site) obligeBy(kill func(), cmd *exec.Cmd, nodes ...*harness.Node) {
	s.t.Helper()
	cmd.Args = append(cmd.Args, ports(nodes...)...)
	answers, err := cmd.StdinPipe()
	s.must(err)
	requests, stdout, err := os.Pipe()
	s.must(err)
	defer requests.Close()
	cmd.Stdout = stdout
	program := s.spawn(cmd)
	s.must(stdout.Close())

	s.must(requests.SetReadDeadline(time.Now().Add(harness.Patience)))
	if line, err := bufio.NewReader(requests).ReadString('\n'); line != "kill the leader\n" {
		s.t.Fatalf("the program printed %q: %v", line, err)
	}
	kill()
	_, err = io.WriteString(answers, "killed\n")
	s.must(err)
	if status := program.Wait(); status != 0 {
		s.t.Fatalf("the program exited with status %d", status)
	}
	s.Start()
	s.Converge()
}
