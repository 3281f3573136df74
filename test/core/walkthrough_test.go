package core

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// A sender gives one line to the node on a port, and returns the reply's words.
type sender func(port int, line string) string

func TestWalkthroughWithTheTool(t *testing.T) {
	walkthrough(t, func(port int, line string) string {
		out, _ := harness.Run(t, toolAt(t, []string{harness.Address(port)}, strings.Fields("call "+line)...))
		return strings.Join(strings.Fields(strings.TrimPrefix(out, "latchkey:")), " ")
	})
}

func TestWalkthroughWithRedisCLI(t *testing.T) {
	if _, err := exec.LookPath("redis-cli"); err != nil {
		realredis.Missing(t, "redis-cli")
	}
	walkthrough(t, func(port int, line string) string {
		cmd := exec.Command("redis-cli", "-p", strconv.Itoa(port))
		cmd.Stdin = strings.NewReader(line + "\n")
		out, _ := harness.Run(t, cmd)
		return strings.Join(strings.Fields(out), " ")
	})
}

func TestWalkthroughWithGoRedis(t *testing.T) {
	walkthrough(t, func(port int, line string) string {
		client := redis.NewClient(&redis.Options{Addr: harness.Address(port), ReadTimeout: harness.Patience, MaxRetries: -1})
		defer client.Close()
		var args []any
		for word := range strings.FieldsSeq(line) {
			args = append(args, word)
		}
		reply, err := client.Do(t.Context(), args...).Result()
		if errors.Is(err, redis.Nil) {
			return ""
		} else if err != nil {
			return err.Error()
		}
		return strings.Trim(fmt.Sprint(reply), "[]")
	})
}

// walkthrough is the README's first session, with longer times.
func walkthrough(t *testing.T, send sender) {
	const ttl = 10 * time.Minute
	s := newScript(t)
	want := func(n int, line, reply string) {
		t.Helper()
		if got := send(s.port(n), line); got != reply && (reply != "FENCED" || !strings.HasPrefix(got, "FENCED ")) {
			t.Fatalf("node %d: %s: got %q, want %q", n, line, got, reply)
		}
	}
	number := func(n int, line string) int64 {
		t.Helper()
		value, err := strconv.ParseInt(send(s.port(n), line), 10, 64)
		s.must(err)
		return value
	}

	s.run("start")
	leader := s.leader()
	want(leader, "ZADD board 10 ada 20 lin", "2")
	setAt := time.Now()
	want(leader, fmt.Sprint("SET session abc PX ", ttl.Milliseconds()), "OK")
	stale := number(leader, "LOCK.ACQUIRE nightly worker-0 300000")
	want(leader, "LOCK.RELEASE nightly worker-0", "1")
	token := number(leader, "LOCK.ACQUIRE nightly worker-1 300000")
	want(leader, fmt.Sprintf("LOCK.GUARD nightly %d HSET report state done", token), "1")

	allIsThere := func(n int) {
		t.Helper()
		want(n, "ZRANGE board 0 -1", "ada lin")
		want(n, "ZSCORE board lin", "20")
		want(n, "GET session", "abc")
		left := time.Duration(number(n, "PTTL session")) * time.Millisecond
		if least := ttl - time.Since(setAt) - clockTolerance; left < least || left >= ttl {
			t.Fatalf("node %d: the TTL is %v, want from %v to under %v", n, left, least, ttl)
		}
		want(n, "LOCK.ACQUIRE nightly worker-2 300000", "")
		want(n, fmt.Sprintf("LOCK.GUARD nightly %d HSET report state stale", stale), "FENCED")
		want(n, fmt.Sprintf("LOCK.GUARD nightly %d HGET report state", token), "done")
	}

	s.kill(leader)
	if s.leader() == leader {
		t.Fatal("the dead node is still called the leader")
	}
	for _, n := range []int{leader%3 + 1, (leader+1)%3 + 1} {
		allIsThere(n)
	}

	for n := 1; n <= 3; n++ {
		s.kill(n)
	}
	s.run("start")
	for n := 1; n <= 3; n++ {
		allIsThere(n)
	}
	want(1, "LOCK.RELEASE nightly worker-1", "1")
	if next := number(2, "LOCK.ACQUIRE nightly worker-2 300000"); next <= token || token <= stale {
		t.Errorf("the tokens were %d, %d, %d", stale, token, next)
	}
	want(3, fmt.Sprintf("LOCK.GUARD nightly %d HSET report state stale", token), "FENCED")
}
