package clients

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// converse starts a program, and returns a function that gives it a line and expects "ok".
func (s site) converse(cmd *exec.Cmd) (program *harness.Process, tell func(words ...any)) {
	s.t.Helper()
	stdin, err := cmd.StdinPipe()
	s.must(err)
	answers, stdout, err := os.Pipe()
	s.must(err)
	s.t.Cleanup(func() { answers.Close() })
	cmd.Stdout = stdout
	program, lines := s.spawn(cmd), bufio.NewReader(answers)
	s.must(stdout.Close())
	return program, func(words ...any) {
		s.t.Helper()
		_, err := fmt.Fprintln(stdin, words...)
		s.must(err)
		s.must(answers.SetReadDeadline(time.Now().Add(harness.Patience)))
		if line, err := lines.ReadString('\n'); line != "ok\n" {
			s.t.Fatalf("to %v the program said %q: %v", words, line, err)
		}
	}
}

// These are the steps of docs/migrating.md.
func TestLongBullMQMovesInFromRedisAndBack(t *testing.T) {
	harness.Long(t)
	cmd, redis := javascript(t, "bullmq_moves.js"), realredis.Start8(t).Dial(t)
	s, port := newSite(t), harness.FreePort(t)
	if reply := redis.Do("CONFIG", "SET", "bind", "127.0.0.1", "port", strconv.Itoa(port), "repl-diskless-sync-delay", "0"); reply.Text != "OK" {
		t.Fatal(reply)
	}
	tool := func(args ...string) *exec.Cmd {
		args = append(args, "redis://"+harness.Address(port), "--addr", strings.Join(s.Addrs(), ","), "--timeout", harness.Patience.String())
		return exec.Command(harness.ToolBinary(t), args...)
	}
	expectSuccess := func(what string, process *harness.Process) {
		t.Helper()
		if status := process.Wait(); status != 0 {
			t.Fatalf("%s exited with status %d", what, status)
		}
	}
	awaitWork := func(do func(...string) resp.Value) {
		t.Helper()
		completed := func() int { count, _ := strconv.Atoi(do("ZCARD", "bull:work:completed").Text); return count }
		goal := completed() + 60
		harness.Eventually(t, "more jobs to be completed", func() error {
			if count := completed(); count < goal {
				return fmt.Errorf("%d of %d are", count, goal)
			}
			return nil
		})
	}
	ours := s.survivors[0]

	application, tell := s.converse(cmd)
	tell("start", port)
	awaitWork(redis.Do)
	following := s.spawn(tool("import", "--follow"))
	awaitWork(ours.Do)
	awaitWork(ours.Do)
	s.killLeader()
	awaitWork(ours.Do)

	tell("stop")
	stopped := time.Now()
	following.Signal(syscall.SIGINT)
	expectSuccess("the import", following)
	t.Logf("the import ended %v after the writers had stopped", time.Since(stopped))
	tell("start", ours.Port)
	awaitWork(ours.Do)
	s.killLeader()
	awaitWork(ours.Do)

	tell("stop")
	expectSuccess("the export", s.spawn(tool("export", "--replace")))
	tell("start", port)
	awaitWork(redis.Do)
	tell("finish")
	expectSuccess("the application", application)
}
