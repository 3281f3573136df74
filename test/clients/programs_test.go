package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// python is the interpreter that Debian's python3-* packages are installed for.
func python(args ...string) *exec.Cmd {
	cmd := exec.Command("/usr/bin/python3", append([]string{"-B"}, args...)...)
	cmd.Dir = "testdata"
	return cmd
}

// need ends the test unless a command that tries what it needs succeeds.
func need(t *testing.T, what string, try *exec.Cmd) {
	t.Helper()
	if try.Run() != nil {
		realredis.Missing(t, what)
	}
}

func TestRedisPyLockOutlivesTheLeader(t *testing.T) {
	need(t, "Debian's python3-redis", python("-c", "import redis"))
	newSite(t).oblige(python("redis_py_lock.py"))
}

func TestRQRunsJobsThroughALeaderKill(t *testing.T) {
	need(t, "Debian's python3-rq", python("-c", "import rq"))
	s := newSite(t)
	worker := s.spawn(python("rq_jobs.py", "work", strconv.Itoa(s.survivors[1].Port)))
	s.oblige(python("rq_jobs.py", "submit"))
	worker.Signal(syscall.SIGTERM)
	if status := worker.Wait(); status != 0 {
		t.Errorf("the worker exited with status %d", status)
	}
}

func TestRedisPySentinelFindsTheNewMaster(t *testing.T) {
	need(t, "Debian's python3-redis", python("-c", "import redis"))
	s := newSite(t)
	s.obligeBy(s.killMaster, python("redis_py_sentinel.py"), s.Nodes...)
}

func javascript(t *testing.T, program string) *exec.Cmd {
	t.Helper()
	need(t, "Node.js", exec.Command("node", "--version"))
	if _, err := os.Stat("testdata/node_modules/bullmq"); err != nil {
		realredis.Missing(t, "what `npm ci --prefix test/clients/testdata` installs")
	}
	return exec.Command("node", filepath.Join("testdata", program))
}

func TestBullMQRunsJobsThroughALeaderKill(t *testing.T) {
	program := javascript(t, "bullmq_jobs.js")
	newSite(t).oblige(program)
}

func TestIORedisSentinelFindsTheNewMaster(t *testing.T) {
	program := javascript(t, "ioredis_sentinel.js")
	s := newSite(t)
	s.obligeBy(s.killMaster, program, s.Nodes...)
}

func TestHiredisExampleExcludesThroughLeaderKills(t *testing.T) {
	t.Parallel()
	preprocess := exec.Command("cc", "-E", "-x", "c", "-")
	preprocess.Stdin = strings.NewReader("#include <hiredis/hiredis.h>\n")
	need(t, "a C compiler with libhiredis-dev", preprocess)
	program := filepath.Join(t.TempDir(), "lock")
	source := filepath.Join(harness.Root(t), "examples/hiredis-lock/lock.c")
	if out, status := harness.Run(t, exec.Command("cc", "-Wall", "-Wextra", "-Werror", "-o", program, source, "-lhiredis")); status != 0 {
		t.Fatal(out)
	}
	for kind, hold := range map[string][]string{
		"plain":     {"SET", "counter-lock", "the test"},
		"reentrant": {"HSET", "counter-lock", "the test", "1"},
	} {
		t.Run(kind, func(t *testing.T) {
			const copies, rounds = 4, 25
			s := newSite(t)
			s.doomed.Do(hold...)
			var running []*harness.Process
			for i := range copies {
				port := strconv.Itoa(s.survivors[i%2].Port)
				running = append(running, s.spawn(exec.Command(program, "127.0.0.1", port, kind, strconv.Itoa(rounds))))
			}
			s.killLeader() // while they all retry
			s.Start()
			s.Lead(s.doomed)
			s.want("(nil)", "GET", "counter")

			s.want("(integer) 1", "DEL", "counter-lock")
			s.awaitCount(5, "GET", "counter")
			s.killLeader() // while they take turns
			for _, process := range running {
				if status := process.Wait(); status != 0 {
					t.Errorf("a copy exited with status %d", status)
				}
			}
			s.want(fmt.Sprintf(`"%d"`, copies*rounds), "GET", "counter")
			s.want("(integer) 0", "EXISTS", "counter-lock")
		})
	}
}
