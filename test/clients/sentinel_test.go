package clients

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// master waits until the nodes that are up all name one of themselves.
func (s site) master() (master *harness.Node) {
	s.t.Helper()
	harness.Eventually(s.t, "the Sentinels to agree", func() error {
		var named []string
		for _, node := range s.Up() {
			reply, err := node.Try("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster")
			if err != nil || len(reply.Items) != 2 {
				return errors.Join(fmt.Errorf("%s answers %s", node.ID, reply), err)
			}
			named = append(named, net.JoinHostPort(reply.Items[0].Text, reply.Items[1].Text))
		}
		i := slices.IndexFunc(s.Up(), func(n *harness.Node) bool { return n.Addr == named[0] })
		if i < 0 || len(slices.Compact(slices.Clone(named))) > 1 {
			return fmt.Errorf("they name %v", named)
		}
		master = s.Up()[i]
		return nil
	})
	return master
}

func ports(nodes ...*harness.Node) (all []string) {
	for _, node := range nodes {
		all = append(all, strconv.Itoa(node.Port))
	}
	return all
}

// redisPyFinds runs a new client, which does not retry.
func (s site) redisPyFinds(name, user, password string, sentinels ...*harness.Node) error {
	if out, status := harness.Run(s.t, python(append([]string{"redis_py_finds.py", name, user, password}, ports(sentinels...)...)...)); status != 0 {
		return errors.New(out)
	}
	return nil
}

// The harness's request timeout is so long that only its death can explain a quick change.
func TestAKilledMasterIsReplacedWithoutWaitingOutItsTimeout(t *testing.T) {
	s := newSite(t)
	for _, alsoLeads := range []bool{false, true} {
		old := s.master()
		witness := s.Others(old)[0]
		if alsoLeads {
			s.Lead(old)
		} else {
			s.Lead(witness)
		}
		listener := witness.Dial(t)
		listener.Do("SUBSCRIBE", "+switch-master")
		killed := time.Now()
		old.Kill()
		reply := witness.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "mymaster")
		if len(reply.Items) != 2 || reply.Items[1].Text == strconv.Itoa(old.Port) {
			t.Fatalf("after the death of %s, the master is %s", old.Addr, reply)
		}
		t.Logf("replaced after %v", time.Since(killed))
		want := fmt.Sprintf("mymaster 127.0.0.1 %d 127.0.0.1 %s", old.Port, reply.Items[1].Text)
		if got := listener.Receive().Items[2].Text; got != want {
			t.Errorf("the announcement is %q, want %q", got, want)
		}
		s.Start()
	}
}

func TestMasterNamesAreASetting(t *testing.T) {
	need(t, "Debian's python3-redis", python("-c", "import redis"))
	s := newSite(t)
	s.want("OK", "CONFIG", "SET", "sentinel-master-names", " prod-sessions  cache prod-sessions")
	s.want(`["sentinel-master-names", "prod-sessions cache"]`, "CONFIG", "GET", "sentinel-master-names")
	s.must(s.redisPyFinds("prod-sessions", "", "", s.doomed))
	for _, bad := range []string{"", " ", "a,b", "a\r\nb", "é", strings.Repeat("x", 2000)} {
		if _, err := s.doomed.Try("CONFIG", "SET", "sentinel-master-names", bad); err == nil {
			t.Errorf("%.20q was taken", bad)
		}
	}
}

func TestSentinelsAnswerOperators(t *testing.T) {
	s := newSite(t)
	node := s.survivors[0]
	id := s.doomed.Do("SENTINEL", "MYID").Text
	if !regexp.MustCompile(`^[0-9a-f]{40}$`).MatchString(id) || id == node.Do("SENTINEL", "MYID").Text {
		t.Errorf("the id is %q", id)
	}
	await := func(want string, args ...string) {
		t.Helper()
		harness.Eventually(t, want, func() error {
			if reply, _ := node.Try(args...); !strings.Contains(reply.String(), want) {
				return fmt.Errorf("%q gives %s", args, reply)
			}
			return nil
		})
	}
	await(id, "SENTINEL", "SENTINELS", "mymaster")
	await("RAFT.TRANSFER", "SENTINEL", "FAILOVER", "mymaster")
	await("OK 3 usable", "SENTINEL", "CKQUORUM", "mymaster")
	s.doomed.Kill()
	await("OK 2 usable", "SENTINEL", "CKQUORUM", "mymaster")
	s.survivors[1].Kill()
	await("NOQUORUM 1 usable", "SENTINEL", "CKQUORUM", "mymaster")
}

func TestNodesOnAWildcardAddressNameOneThatWorks(t *testing.T) {
	t.Parallel()
	need(t, "Debian's python3-redis", python("-c", "import redis"))
	container := func(args ...string) *exec.Cmd {
		return exec.Command("unshare", append([]string{"--map-root-user", "--net", "--uts", "--pid", "--kill-child"}, args...)...)
	}
	need(t, "iproute2, with the right to make namespaces,", container("ip", "link", "set", "lo", "up"))
	cmd := container("/usr/bin/python3", "-B", "testdata/redis_py_container.py", harness.NodeBinary(t), t.TempDir())
	cmd.Env = harness.Environ()
	if out, status := harness.Run(t, cmd); status != 0 {
		t.Fatal(out)
	}
}

const password = "open sesame"

// writer runs a program that takes the password and the Sentinels' ports. It returns a
// function that has the program write, and waits until that has worked.
func (s site) writer(cmd *exec.Cmd, sentinels []*harness.Node) func() error {
	cmd.Args = slices.Concat(cmd.Args, []string{password}, ports(sentinels...))
	requests, err := cmd.StdinPipe()
	s.must(err)
	answers, stdout, err := os.Pipe()
	s.must(err)
	s.t.Cleanup(func() { _ = answers.Close() })
	cmd.Stdout = stdout
	s.spawn(cmd)
	s.must(stdout.Close())
	lines := bufio.NewReader(answers)
	return func() error {
		_, err := io.WriteString(requests, "write\n")
		err = errors.Join(err, answers.SetReadDeadline(time.Now().Add(harness.Patience)))
		_, readErr := lines.ReadString('\n')
		return errors.Join(err, readErr)
	}
}

// haproxy runs the configuration in deploy/, and returns its address.
func (s site) haproxy(variables ...string) string {
	address := harness.Address(harness.FreePort(s.t))
	cmd := exec.Command(haproxyProgram, "-db", "-f", filepath.Join(harness.Root(s.t), "deploy/haproxy.cfg"))
	cmd.Env = harness.Environ(append(variables, "LATCHKEY_PROXY="+address)...)
	for i, node := range s.Nodes {
		cmd.Env = append(cmd.Env, fmt.Sprintf("LATCHKEY_N%d=%s", i+1, node.Addr))
	}
	s.spawn(cmd)
	return address
}

const haproxyProgram = "/usr/sbin/haproxy"

// writeByNewConnections succeeds once a proxy has given several connections in a row to nodes that serve.
func writeByNewConnections(t *testing.T, options redis.Options) (err error) {
	for began := time.Now(); time.Since(began) < harness.Patience; time.Sleep(50 * time.Millisecond) {
		client := redis.NewClient(&options)
		conns := make([]*redis.Conn, 6)
		for i := range conns {
			conns[i] = client.Conn()
			if err = conns[i].Set(t.Context(), "haproxy", "here", 0).Err(); err != nil {
				break
			}
		}
		if _ = client.Close(); err == nil {
			break
		}
	}
	return err
}

func TestLongClientsLeaveAMasterThatIsCutOff(t *testing.T) {
	harness.Long(t)
	ioredis := javascript(t, "ioredis_moves.js")
	need(t, "Debian's python3-redis", python("-c", "import redis"))
	need(t, "Debian's ruby-redis", exec.Command("ruby", "-e", "require 'redis'"))
	need(t, "Debian's haproxy", exec.Command(haproxyProgram, "-v"))
	s := layOutSite(t)
	between := newNetwork(t, s.Nodes)
	s.RequirePassword(password)
	s.Start()
	master := s.master()
	s.Lead(master)
	master.Do("ACL", "SETUSER", "app", "on", ">secret", "~*", "+@all")
	masterFirst := append([]*harness.Node{master}, s.Others(master)...)
	proxy := redis.Options{Addr: s.haproxy("LATCHKEY_PASSWORD=" + password), Password: password, MaxRetries: -1}
	clients := map[string]func() error{
		"redis-py":       s.writer(python("redis_py_moves.py"), masterFirst),
		"ioredis":        s.writer(ioredis, masterFirst),
		"redis-rb":       s.writer(exec.Command("ruby", "testdata/redis_rb_moves.rb"), masterFirst),
		"a new redis-py": func() error { return s.redisPyFinds("mymaster", "", password, masterFirst...) },
		"HAProxy":        func() error { return writeByNewConnections(t, proxy) },
	}
	writeAll := func(when string) {
		var running sync.WaitGroup
		began := time.Now()
		for name, write := range clients {
			running.Go(func() {
				if err := write(); err != nil {
					t.Errorf("%s, %s: %v", name, when, err)
				}
				t.Logf("%s, %s: %v", name, when, time.Since(began))
			})
		}
		running.Wait()
	}
	writeAll("at first")
	idle, busy, blocked, monitor := master.Dial(t), master.Dial(t), master.Dial(t), master.Dial(t)
	idle.Do("GET", "k")
	blocked.Send("BLPOP", "q", "0")

	between.around(master).each((*relay).silence)
	busy.Send("INCR", "n")
	writeAll("after the cut")
	for name, conn := range map[string]io.Reader{"busy": busy, "blocked": blocked, "idle": idle} {
		want := regexp.MustCompile(`^-(UNCERTAIN|TRYAGAIN) .*\r\n$`)
		if name == "idle" {
			want = regexp.MustCompile(`^$`)
		}
		if last, err := io.ReadAll(conn); err != nil || !want.Match(last) {
			t.Errorf("the %s connection ended with %q, %v", name, last, err)
		}
	}
	if reply := monitor.Do("ROLE"); reply.Items[0].Text != "slave" {
		t.Errorf("ROLE gives %s", reply)
	}
	monitor.Send("INFO", "replication")
	if answer, err := io.ReadAll(monitor); err != nil || !strings.Contains(string(answer), "role:slave") {
		t.Errorf("a check of the role ended with %q, %v", answer, err)
	}
	if err := s.redisPyFinds("mymaster", "app", "secret", masterFirst...); err != nil {
		t.Errorf("a new redis-py with a user of its own: %v", err)
	}

	between.around(master).each((*relay).restore)
	harness.Eventually(t, "the old master to serve again", func() error {
		if role := master.Info("replication")["role"]; role != "master" {
			return fmt.Errorf("it is a %s", role)
		}
		return nil
	})
}

func TestHAProxyChecksNodesThatNeedTLS(t *testing.T) {
	need(t, "Debian's haproxy", exec.Command(haproxyProgram, "-v"))
	s := layOutSite(t)
	authority := filepath.Join(s.RequireTLS(), "ca.crt")
	s.Start()
	address := s.haproxy("LATCHKEY_TLS_CA=" + authority)
	client := redis.NewClient(&redis.Options{Addr: address, TLSConfig: s.TLS})
	defer client.Close()
	write := func() error { return client.Set(t.Context(), "k", "v", 0).Err() }
	harness.Eventually(t, "a write", write)
	// HAProxy takes a server to be up until a check has failed.
	harness.Eventually(t, "several checks", func() error {
		if !regexp.MustCompile(`^calls=([3-9]|\d\d)`).MatchString(s.doomed.Info("commandstats")["cmdstat_quit"]) {
			return errors.New("too few have got to their end")
		}
		return nil
	})
	s.doomed.Kill()
	harness.Eventually(t, "a write after a node has died", write)
}
