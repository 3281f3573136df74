package core

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func (s script) dial(n int) *realredis.Conn { return realredis.Dial(s.t, "tcp", s.addr(n)) }

// wantStatus expects a line for each node, and the ones named to be down.
func (s script) wantStatus(nodes int, down ...int) {
	s.t.Helper()
	var want string
	for n := 1; n <= nodes; n++ {
		state := `(leader|follower|candidate) +term [1-9]\d* +applied \d+`
		if slices.Contains(down, n) {
			state = "down"
		}
		want += fmt.Sprintf(`n%d +port %d +%s\n`, n, s.port(n), state)
	}
	harness.Eventually(s.t, "the status", func() error { // on a loaded machine a node may be shown as silent
		if got := s.run("status"); !regexp.MustCompile("^" + want + "$").MatchString(got) {
			return fmt.Errorf("got:\n%swant:\n%s", got, want)
		}
		return nil
	})
}

// wantPortsFree shows that a node's process is gone.
func (s script) wantPortsFree(nodes ...int) {
	s.t.Helper()
	for _, n := range nodes {
		for _, port := range []int{s.port(n), s.port(n) + peerOffset} {
			if conn, err := net.Dial("tcp", harness.Address(port)); err == nil {
				_ = conn.Close()
				s.t.Fatalf("node %d still listens on port %d", n, port)
			}
		}
	}
}

func TestScriptStartsKillsStopsAndCleans(t *testing.T) {
	s := newScript(t)
	s.wantStatus(3, 1, 2, 3)
	s.run("stop")
	if out := s.run("start"); !strings.Contains(out, "redis-cli -p "+strconv.Itoa(s.basePort)) {
		t.Errorf("start does not say what to try:\n%s", out)
	}
	s.wantStatus(3)
	expect(t, s.dial(3), "OK", "SET", "k", "kept")
	harness.Eventually(t, "leader to name the leader", func() error {
		if role := harness.ParseInfo(s.dial(s.leader()).Do("INFO", "raft").Text)["raft_role"]; role != "leader" {
			return fmt.Errorf("it names a %s", role)
		}
		return nil
	})

	first, third := s.pid(1), s.pid(3)
	s.run("start")
	s.kill(2)
	s.wantPortsFree(2)
	s.wantStatus(3, 2)
	s.kill(2)
	s.run("start")
	if s.pid(1) != first || s.pid(3) != third {
		t.Error("start replaced a node that was running")
	}
	expect(t, s.dial(2), `"kept"`, "GET", "k")

	s.must(syscall.Kill(first, syscall.SIGSTOP))
	s.run("stop")
	s.wantPortsFree(1, 2, 3)
	s.fails(1, "0 of 3 nodes are running", "leader")
	s.run("start")
	expect(t, s.dial(1), `"kept"`, "GET", "k")

	bystanders := []string{"node1.bak", "node_modules", "notes"}
	for _, name := range bystanders {
		s.must(os.Mkdir(filepath.Join(s.dir, name), 0o755))
	}
	s.run("clean")
	s.wantPortsFree(1, 2, 3)
	entries, err := os.ReadDir(s.dir)
	s.must(err)
	if !slices.EqualFunc(entries, bystanders, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
		t.Errorf("clean left %v, want %v", entries, bystanders)
	}
}

func TestScriptStopsGracefully(t *testing.T) {
	s := newScript(t, "NODES=1", "LATCHKEY_LOG_JSON=true")
	s.run("start")
	s.run("stop")
	log, err := os.ReadFile(s.file(1, "log"))
	s.must(err)
	// The log is JSON only if the variable reached the node.
	if !regexp.MustCompile(`"@message":"(?i:stopp|shut)`).Match(log) {
		t.Errorf("the node did not log, as JSON, that it stopped:\n%s", log)
	}
}

func TestLongScriptBuildsAndWorksThroughALinkWithARelativeFolder(t *testing.T) {
	harness.Long(t)
	s := newScript(t, "NODES=1", "NODE_BINARY=")
	linked := s.with("CLUSTER_DIR=" + filepath.Base(s.dir) + "/")
	linked.path = filepath.Join(s.from, "link")
	s.must(os.Symlink(s.path, linked.path))
	if out, err := linked.command("start").CombinedOutput(); err != nil { // a build may outlast harness.Patience
		t.Fatalf("%v:\n%s", err, out)
	}
	s.wantStatus(1)
	expect(t, s.dial(1), "OK", "SET", "k", "v")
}

func TestScriptKeepsAClustersLayout(t *testing.T) {
	s := newScript(t)
	s.with("NODES=5").run("start")
	s.with("NODES=3").fails(1, "has NODES=5", "start")
	s.with("BASE_PORT="+strconv.Itoa(s.port(2))).fails(1, "has BASE_PORT="+strconv.Itoa(s.basePort), "start")
	s.with("BASE_PORT=").wantStatus(5)
	s.with("NODES=3").run("clean")
	s.wantPortsFree(1, 2, 3, 4, 5)
	s.with("NODES=1").run("start")
	s.wantStatus(1)
}

func TestScriptNamesATakenPort(t *testing.T) {
	s := newScript(t)
	for _, port := range []int{s.port(2), s.port(3) + peerOffset} {
		squatter, err := net.Listen("tcp", harness.Address(port))
		s.must(err)
		s.fails(1, fmt.Sprintf("port %d, which is in use", port), "start")
		s.must(squatter.Close())
	}
	s.wantPortsFree(1)
}

func TestScriptNamesANodeThatDiesAndLeavesTheOthersUp(t *testing.T) {
	s := newScript(t)
	s.run("start")
	s.run("stop")
	data := s.file(2, "data")
	s.must(os.Rename(data, data+".aside"))
	s.must(os.WriteFile(data, nil, 0o644))
	s.fails(1, "node 2 died at start", "start")
	s.fails(1, "not a directory", "start")
	s.wantStatus(3, 2)
	expect(t, s.dial(1), "OK", "SET", "k", "v")
}

func TestScriptKeepsTheToolsAuthorityFromTheNodes(t *testing.T) {
	s := newScript(t, "NODES=1", "LATCHKEY_TLS_CA=absent")
	s.run("start")
	expect(t, s.dial(1), "OK", "SET", "k", "v")
}

func TestLongScriptGivesUpOnASilentNode(t *testing.T) {
	harness.Long(t)
	s := newScript(t)
	s.run("start")
	s.must(syscall.Kill(s.pid(3), syscall.SIGSTOP))
	s.fails(1, "node 3 does not serve after 30 s", "start")
	expect(t, s.dial(1), "OK", "SET", "k", "v")
}

func TestScriptTakesNeitherAZombieNorAStrangerForANode(t *testing.T) {
	s := newScript(t, "NODES=2")
	stranger := harness.Spawn(t, exec.Command("sleep", "600"))
	zombie := exec.Command("sleep", "600")
	zombie.Args = []string{"latchkey-node --id n2 --dir " + s.file(2, "data"), "600"}
	s.must(zombie.Start())
	s.must(zombie.Process.Kill())
	defer func() { _ = zombie.Wait() }()
	plant := func() {
		for n, pid := range []int{stranger.Pid(), zombie.Process.Pid} {
			s.must(os.MkdirAll(s.file(n+1, ""), 0o755))
			s.must(os.WriteFile(s.file(n+1, "pid"), []byte(strconv.Itoa(pid)), 0o644))
		}
	}
	for _, args := range [][]string{{"kill", "1"}, {"kill", "2"}, {"stop"}} {
		plant()
		s.wantStatus(2, 1, 2)
		s.run(args...)
	}
	plant()
	s.run("start")
	s.wantStatus(2)
	if !stranger.Running() {
		t.Error("the script killed a process that was no node")
	}
}

func TestScriptStopsANodeThatHasLostItsPidFile(t *testing.T) {
	s := newScript(t, "NODES=1")
	s.run("start")
	s.must(os.Remove(s.file(1, "pid")))
	s.run("stop")
	s.wantPortsFree(1)
}

func TestScriptStartedTwiceAtOnceStartsEachNodeOnce(t *testing.T) {
	s := newScript(t)
	other := harness.Spawn(t, s.command("start"))
	s.run("start")
	if status := other.Wait(); status != 0 {
		t.Errorf("the other start exited with status %d", status)
	}
	s.run("stop")
	s.wantPortsFree(1, 2, 3)
}

func TestScriptWorksWithAPassword(t *testing.T) {
	const password = `pä$$ "word\n' %s`
	open := newScript(t)
	open.must(os.WriteFile(filepath.Join(open.from, "password"), []byte("\uFEFF"+password+"\r\n"), 0o600))
	open.with("LATCHKEY_PASSWORD_FILE=absent").fails(1, "cannot read LATCHKEY_PASSWORD_FILE", "start")
	s := open.with("LATCHKEY_PASSWORD_FILE=password")
	s.run("start")
	s.wantStatus(3)
	conn := s.dial(s.leader())
	expect(t, conn, "(error) NOAUTH Authentication required.", "GET", "k")
	expect(t, conn, "OK", "AUTH", password)
	open.fails(1, "Set LATCHKEY_PASSWORD_FILE", "leader")
}

func TestScriptRefusesBadArguments(t *testing.T) {
	s := newScript(t)
	for _, args := range [][]string{{}, {"begin"}, {"kill"}, {"stop", "2"}} {
		s.fails(2, "Usage:", args...)
	}
	for _, n := range []string{"0", "4", "-1", "one", "1+1"} {
		s.fails(2, "must be a number from 1 to 3", "kill", n)
	}
	s.with("NODES=three").fails(2, "NODES must be a number", "start")
	s.with("BASE_PORT=60000").fails(2, "BASE_PORT must be a number", "start")
}

func TestScriptStartsShards(t *testing.T) {
	s := newScript(t, "SHARDS=2", "NODES=2", "TOOL_BINARY="+harness.ToolBinary(t))
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{harness.Address(s.basePort)}})
	defer client.Close()
	for _, step := range []string{"start", "stop", "start"} {
		s.run(step)
	}
	shards, err := client.ClusterShards(t.Context()).Result()
	if err != nil || len(shards) != 2 || len(shards[0].Slots) != 1 || shards[0].Slots[0].End-shards[0].Slots[0].Start != 8191 {
		t.Errorf("the shards are %v: %v", shards, err)
	}
	s.must(client.Set(t.Context(), "foo", "on the second shard", 0).Err())
}
