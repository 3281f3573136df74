package backup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
	"github.com/latchkey-kv/latchkey/test/support/relay"
)

// promptly has a source begin a diskless copy at once, and not wait for more replicas.
var promptly = []string{"--repl-diskless-sync", "yes", "--repl-diskless-sync-delay", "0"}

// following is a run of import --follow.
type following struct {
	*harness.Process
	t   *testing.T
	log string
}

func launchFollowing(t *testing.T, cluster *harness.Cluster, args ...string) *following {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := tool(t, cluster, append([]string{"import", "--follow"}, args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	return &following{harness.Spawn(t, cmd), t, log.Name()}
}

// follow returns once the first copy is in place.
func follow(t *testing.T, cluster *harness.Cluster, args ...string) *following {
	t.Helper()
	f := launchFollowing(t, cluster, args...)
	f.await("Copied", 1)
	return f
}

func (f *following) output() string {
	text, _ := os.ReadFile(f.log)
	return string(text)
}

// await waits for the tool to have printed a text some number of times.
func (f *following) await(text string, times int) {
	f.t.Helper()
	f.until(fmt.Sprintf("%q", text), func() error {
		if output := f.output(); strings.Count(output, text) < times {
			return errors.New(output)
		}
		return nil
	})
}

func (f *following) until(what string, check func() error) {
	f.t.Helper()
	harness.Eventually(f.t, what, func() error {
		wasRunning, err := f.Running(), check()
		if err != nil && !wasRunning {
			f.t.Fatalf("the tool ended before %s:\n%s", what, f.output())
		}
		return err
	})
}

func (f *following) awaitReply(conn *realredis.Conn, want string, command ...string) {
	f.t.Helper()
	f.until(fmt.Sprint(command, " to give ", want), func() error {
		if got := conn.Do(command...).String(); got != want {
			return errors.New(got)
		}
		return nil
	})
}

func (f *following) finish() {
	f.t.Helper()
	f.Signal(syscall.SIGINT)
	f.expectExit(0, "takes writes")
}

func (f *following) expectExit(status int, text string) {
	f.t.Helper()
	if got := f.Wait(); got != status || !strings.Contains(f.output(), text) {
		f.t.Fatalf("status %d and\n%s\nwant %d and %q", got, f.output(), status, text)
	}
}

// transfer makes changes that show if they are lost, repeated or split.
func transfer(t *testing.T, s *source, times int) {
	t.Helper()
	for range times {
		for _, line := range []string{"MULTI", "DECR from", "SELECT 2", "RPUSH log x", "SELECT 0", "INCR to", "EXEC"} {
			s.Send(strings.Fields(line)...)
		}
		for range 7 {
			s.Receive()
		}
	}
}

func TestFollowCopiesAndStaysInStep(t *testing.T) {
	t.Parallel()
	for name, p := range map[string]product{"Redis 7": redis7, "Redis 8": redis8, "Valkey 9": valkey9} {
		for _, isDiskless := range []string{"yes", "no"} {
			t.Run(name+", diskless "+isDiskless, func(t *testing.T) {
				s, cluster := p.start(t, "--repl-diskless-sync", isDiskless, "--repl-diskless-sync-delay", "0"), harness.Start(t, 1)
				ours := cluster.Nodes[0].Dial(t)
				loadSamples(t, s.Conn)
				expect(t, s.Conn, `"greetings"`, "FUNCTION LOAD", library)
				f := follow(t, cluster, s.url())
				if reply := ours.Do("SET", "k", "v").String(); !strings.Contains(reply, "READONLY") {
					t.Errorf("a client's write got %s", reply)
				}
				run(t, cluster, 0, "refused with READONLY", "status")
				transfer(t, s, 50)
				expect(t, s.Conn, "OK", "SET timed v EX 9999")
				f.finish()
				expectSame(t, ours, s.Conn, "2", "0")
				expect(t, ours, `"hi"`, "FCALL hello 0")
				expect(t, ours, "OK", "SET k v")
			})
		}
	}
}

func TestFollowIsExactThroughFaultsOnBothSides(t *testing.T) {
	t.Parallel()
	s, cluster := redis8.start(t, promptly...), harness.Start(t, 3)
	f := follow(t, cluster, s.url())
	f.await("In step: lag", 1)
	for round, node := range cluster.Nodes {
		transfer(t, s, 100)
		cluster.Lead(node)
		s.Do("EVAL", "for i = 1, 20000 do redis.call('INCR', 'in flight') end", "0")
		node.Kill()
		transfer(t, s, 100)
		expect(t, s.Conn, "(integer) 1", "CLIENT KILL TYPE replica")
		transfer(t, s, 100)
		f.await("nothing was missed", round+1)
		if sum := cluster.Others(node)[0].Do("EVAL", "return redis.call('GET', 'from') + redis.call('GET', 'to')", "0"); sum.Text != "0" {
			t.Errorf("a transaction was split: %s", sum)
		}
		node.Start()
	}
	transfer(t, s, 100)
	f.finish()
	expectSame(t, cluster.Nodes[0].Dial(t), s.Conn, "2", "0")
	s.await(t, "sync_full:1\r", "INFO", "stats")
	cluster.Converge()
}

func TestFollowRepeatsNoChangeWhoseReplyWasLost(t *testing.T) {
	t.Parallel()
	s, cluster := redis7.start(t, promptly...), harness.Start(t, 1)
	network, ours := relay.Start(t, cluster.Nodes[0].Addr, nil), cluster.Nodes[0].Dial(t)
	network.LoseReplyTo("FOLLOW\r\n$5\r\nBEGIN")
	f := follow(t, cluster, s.url(), "--addr", network.Addr)
	for i := range 3 {
		came := network.LoseReplyTo("INCR")
		s.Do("INCR", "n")
		f.awaitReply(s.Conn, "(integer) 1", "WAIT", "1", "100")
		if expect(t, ours, strconv.Quote(strconv.Itoa(i+1)), "GET n"); !came() {
			t.Fatal("no reply was lost")
		}
	}
	f.finish()
}

func TestAKeyThatTheSourceKeepsAliveOutlastsAnyLag(t *testing.T) {
	t.Parallel()
	s, cluster := redis8.start(t, promptly...), harness.Start(t, 1)
	ours := cluster.Nodes[0].Dial(t)
	f := follow(t, cluster, s.url())
	expect(t, s.Conn, "OK", "MSET session ann brief v")

	// Each deadline is met there, and is long past when it arrives here.
	f.Signal(syscall.SIGSTOP)
	expect(t, s.Conn, "(nil)", "EVAL", `
		redis.call('PEXPIRE', 'session', 50) redis.call('APPEND', 'session', '!') redis.call('EXPIRE', 'session', 9999)
		redis.call('SET', 'lock', 'ann', 'PX', 50) redis.call('PERSIST', 'lock')
		redis.call('HSETEX', 'cart', 'PX', 50, 'FIELDS', 2, 'kept', 1, 'brief', 1) redis.call('HINCRBY', 'cart', 'kept', 1)
		redis.call('HPEXPIREAT', 'cart', 4000000000000, 'FIELDS', 1, 'kept')
		redis.call('MSETEX', 1, 'token', 't', 'PX', 50) redis.call('INCREX', 'hits', 'PX', 50) redis.call('INCR', 'hits')
		redis.call('PERSIST', 'token') redis.call('PERSIST', 'hits')
		redis.call('PEXPIRE', 'brief', 50)`, "0")
	time.Sleep(100 * time.Millisecond)
	f.Signal(syscall.SIGCONT)
	f.finish()
	expect(t, ours, `["ann!", "ann", "t", "2", (nil)]`, "MGET session lock token hits brief")
	expect(t, ours, `["kept", "2"]`, "HGETALL cart")
	expect(t, ours, "[(integer) 4000000000000]", "HPEXPIRETIME cart FIELDS 1 kept")
	expect(t, ours, s.Do("PEXPIRETIME", "session").String(), "PEXPIRETIME session")
}

func TestFollowCopiesAfreshWhenItMust(t *testing.T) {
	t.Parallel()
	s, cluster := redis7.start(t, promptly...), harness.Start(t, 1)
	ours := cluster.Nodes[0].Dial(t)
	expect(t, ours, "OK", "CONFIG SET client-query-buffer-limit 1mb")
	expect(t, ours, "OK", "SET stale 1")
	expect(t, s.Conn, "OK", "MSET gone 1 kept 1")
	run(t, cluster, 1, "Give --replace to end with exactly the source's\n", "import", "--follow", s.url())
	f := follow(t, cluster, s.url()+"/0", "--replace")
	copies := 1
	awaitCopy := func() {
		t.Helper()
		copies++
		f.await("Copied", copies)
		f.await("In step", copies)
	}
	f.await("In step", 1)

	f.Signal(syscall.SIGSTOP) // the source comes back with another history
	s.process.Kill()
	s.launch(t)
	expect(t, s.Conn, "OK", "SET kept 2")
	f.Signal(syscall.SIGCONT)
	awaitCopy()

	expect(t, s.Conn, "(nil)", "EVAL", "for i = 1, 3 do redis.call('SET', i, string.rep('x', 500000)) end", "0")
	awaitCopy()

	expect(t, s.Conn, "OK", "SELECT 1")
	expect(t, s.Conn, "OK", "MSET moved 1 unwanted 1")
	expect(t, s.Conn, "(integer) 1", "MOVE moved 0")
	awaitCopy()
	expect(t, s.Conn, "(integer) 2", "INCR unwanted")
	f.finish()
	expectSame(t, ours, s.Conn, "0")
	expect(t, ours, "OK", "SELECT 1")
	expect(t, ours, "(integer) 0", "DBSIZE")
}

func TestFollowGoesOnThroughAFailoverOfTheSource(t *testing.T) {
	t.Parallel()
	master, cluster := redis7.start(t, promptly...), harness.Start(t, 1)
	s := redis7.start(t, append(promptly, "--replicaof", "127.0.0.1", strconv.Itoa(master.port))...)
	s.await(t, "master_link_status:up", "INFO", "replication")
	expect(t, master.Conn, "OK", "SELECT 3")
	master.Do("INCR", "n")
	expect(t, master.Conn, "(integer) 1", "WAIT 1 0")
	f := follow(t, cluster, s.url())
	master.Do("INCR", "n") // with no SELECT before it
	expect(t, master.Conn, "(integer) 1", "WAIT 1 0")
	expect(t, s.Conn, "OK", "REPLICAOF NO ONE")
	transfer(t, s, 10)
	f.finish()
	expectSame(t, cluster.Nodes[0].Dial(t), s.Conn, "3", "2", "0")
}

func TestFollowFailsAloudAndFreesTheCluster(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 1)
	ours := cluster.Nodes[0].Dial(t)
	for text, event := range map[string]func(*source, *following){
		`unknown command 'ARSET'`: func(s *source, _ *following) {
			s.Do("EVAL", "redis.call('SET', 'half', 1) redis.call('ARSET', 'a', 0, 'x')", "0")
		},
		"written to database 20": func(s *source, _ *following) { s.Do("SELECT", "20"); s.Do("SET", "half", "1") },
		"NOTFOLLOWING":           func(s *source, _ *following) { ours.Do("RAFT.FOLLOW", "END"); s.Do("SET", "half", "1") },
		"OOM":                    func(s *source, _ *following) { ours.Do("CONFIG", "SET", "maxmemory", "1"); s.Do("SET", "half", "1") },
		"interrupted twice": func(s *source, f *following) {
			s.process.Kill()
			f.Signal(syscall.SIGINT)
			f.await("Another signal gives up", 1)
			f.Signal(syscall.SIGINT)
		},
	} {
		t.Run(text, func(t *testing.T) {
			s := redis8.start(t, append(promptly, "--databases", "32")...)
			f := follow(t, cluster, s.url(), "--replace")
			event(s, f)
			f.expectExit(1, text)
			f.expectExit(1, "NOT in step")
			expect(t, ours, "OK", "CONFIG SET maxmemory 0")
			expect(t, ours, "OK", "SET half mine NX")
		})
	}
}

func TestFollowSaysWhyItCannotBegin(t *testing.T) {
	t.Parallel()
	cluster, s := harness.Start(t, 1), redis8.start(t, promptly...)
	const advice = "run a plain latchkey import, without --follow"
	run(t, cluster, 1, advice, "import", "--follow", redis7.start(t, "--rename-command", "PSYNC", "").url())
	expect(t, s.Conn, "OK", "ACL SETUSER reader on >s3cret ~* +@all -@admin")
	run(t, cluster, 1, advice, "import", "--follow", "redis://reader:s3cret@"+s.addr)
	run(t, cluster, 1, advice, "import", "--follow", "--dry-run", "redis://reader:s3cret@"+s.addr)
	run(t, cluster, 64, "together", "import", "--follow", "--merge", s.url())
	run(t, cluster, 64, "needs a live server", "import", "--follow", "dump.rdb")
	run(t, harness.Start(t, 1, "--max-level", "1"), 1, "needs a cluster at level 2", "import", "--follow", s.url())

	// These are the rights that the guide lists.
	expect(t, s.Conn, "OK", "ACL SETUSER copier on >s3cret +info +time +psync +replconf")
	expect(t, cluster.Nodes[0].Dial(t), "OK", "ACL SETUSER mover on >s3cret +info +time +raft.members +raft.restore +raft.follow +@write +publish +spublish ~* &*")
	f := follow(t, cluster, "redis://copier:s3cret@"+s.addr, "--addr=redis://mover:s3cret@"+cluster.Nodes[0].Addr)
	transfer(t, s, 1)
	expect(t, s.Conn, `"greetings"`, "FUNCTION LOAD", library)
	s.Do("PUBLISH", "news", "hello")
	f.finish()

	expect(t, s.Conn, "(integer) 1", "ARSET array 0 x")
	run(t, cluster, 1, `could not take "array" in database 0: Latchkey does not support arrays`, "import", "--follow", "--replace", s.url())
	expect(t, cluster.Nodes[0].Dial(t), "(integer) 2", "INCR to")
}

func TestImportFromRedis6(t *testing.T) {
	t.Parallel()
	s, cluster := redis6.start(t), harness.Start(t, 1)
	ours := cluster.Nodes[0].Dial(t)
	expectTTL := func(key string, slack time.Duration) {
		t.Helper()
		began := time.Now()
		theirs, _ := strconv.ParseInt(s.Do("PTTL", key).Text, 10, 64)
		left, _ := strconv.ParseInt(ours.Do("PTTL", key).Text, 10, 64)
		if late := time.Duration(left-theirs) * time.Millisecond; late < -time.Since(began)-time.Second || late > slack {
			t.Errorf("%s has %d ms there and %d ms here", key, theirs, left)
		}
	}
	expect(t, s.Conn, "OK", "SET old v EX 9999")
	transfer(t, s, 3)
	began := time.Now()
	run(t, cluster, 0, "Imported 4 keys", "import", s.url())
	expectTTL("old", time.Since(began)+time.Second)

	f := follow(t, cluster, s.url(), "--replace")
	for _, line := range []string{"SET a v NX EX 5000", "SETEX b 6000 v", "PSETEX c 7000000 v", "EXPIRE old 8000", "SCRIPT FLUSH"} {
		s.Do(strings.Fields(line)...)
	}
	s.Do("RESTORE", "d", "9000000", s.Do("DUMP", "a").Text)
	f.finish()
	for _, key := range []string{"a", "b", "c", "d", "old"} {
		expectTTL(key, time.Since(began)+time.Second)
	}

	f = follow(t, cluster, s.url(), "--replace")
	expect(t, s.Conn, "OK", "DEBUG LUA-ALWAYS-REPLICATE-COMMANDS 0")
	s.Do("EVAL", "redis.call('INCR', 'n')", "0")
	f.expectExit(1, "sends whole scripts")
}
