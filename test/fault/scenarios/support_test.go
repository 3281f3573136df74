package scenarios

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is(t testing.TB, got resp.Value, want string) {
	t.Helper()
	if got.String() != want {
		t.Fatalf("got %.300s, want %s", got, want)
	}
}

func fails(t testing.TB, got resp.Value, want string) {
	t.Helper()
	if got.Type != '-' || !strings.Contains(got.Text, want) {
		t.Fatalf("got %.300s, want an error with %q", got, want)
	}
}

func number(t testing.TB, reply resp.Value) int64 {
	t.Helper()
	n, err := strconv.ParseInt(reply.Text, 10, 64)
	if err != nil {
		t.Fatalf("got %s, want a number", reply)
	}
	return n
}

func exits(t testing.TB, node *harness.Node, messages ...string) {
	t.Helper()
	status := node.Wait()
	for _, message := range messages {
		if status != 1 || !strings.Contains(node.Log(), message) {
			t.Fatalf("%s exited with %d; want 1, and %q in its log", node.ID, status, message)
		}
	}
}

func logs(t testing.TB, node *harness.Node, message string) {
	t.Helper()
	harness.Eventually(t, "a line in the log of "+node.ID, func() error {
		if !strings.Contains(node.Log(), message) {
			return fmt.Errorf("it lacks %q", message)
		}
		return nil
	})
}

func copyDir(t testing.TB, from string) string {
	t.Helper()
	to := t.TempDir()
	must(t, os.CopyFS(to, os.DirFS(from)))
	return to
}

// lease is a deadline that was set at some moment between two others.
type lease struct {
	length         time.Duration
	sent, answered time.Time
}

func begin(length time.Duration, set func(millis string)) lease {
	l := lease{length: length, sent: time.Now()}
	set(strconv.FormatInt(length.Milliseconds(), 10))
	l.answered = time.Now()
	return l
}

// check compares what a node says is left with the test's own clock. It must never
// be less, and may be more only by late.
func (l lease) check(t testing.TB, late time.Duration, ask func() resp.Value) {
	t.Helper()
	const rounding = 2 * time.Millisecond
	most := l.length - time.Since(l.answered) + late
	left := time.Duration(max(number(t, ask()), 0)) * time.Millisecond
	if least := l.length - time.Since(l.sent); left < least-rounding || left > max(most, 0)+rounding {
		t.Fatalf("%v is left, want from %v to %v", left, least, most)
	}
}

func pttl(node *harness.Node, key string) func() resp.Value {
	return func() resp.Value { return node.Do("PTTL", key) }
}

// fill sets the keys "0" to count-1, by scripts that each set many.
func fill(node *harness.Node, count int, options ...string) {
	const script = "for i = ARGV[1], ARGV[2] do redis.call('SET', i, 'value', unpack(ARGV, 3)) end"
	const page = 10_000
	for from := 0; from < count; from += page {
		node.Do(append([]string{"EVAL", script, "0", strconv.Itoa(from), strconv.Itoa(min(from+page, count) - 1)}, options...)...)
	}
}
