package scripting_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func expectReply(t *testing.T, cluster *fsmtest.Cluster, prefix string, args ...string) {
	t.Helper()
	if got := cluster.Show(args...); !strings.HasPrefix(got, prefix) {
		t.Fatalf("%.80q\n got %.200s\nwant %s", args, got, prefix)
	}
}

// padded returns a script of just under some size that returns n.
func padded(n, bytes int) string {
	return fmt.Sprintf("return %d --%s", n, strings.Repeat("x", bytes-30))
}

func TestAFloodOfScriptsSparesThoseInUse(t *testing.T) {
	const size = 64 * limits.KiB
	cluster := fsmtest.New(t, fsm.NoObserver{})
	expectReply(t, cluster, `"`, "SCRIPT", "LOAD", "return -1")
	expectReply(t, cluster, "(integer) -2", "EVAL", "return -2", "0")
	for i := range 3 * limits.EvalScriptsBytes / size {
		expectReply(t, cluster, fmt.Sprint("(integer) ", i), "EVAL", padded(i, size), "0")
		expectReply(t, cluster, "(integer) -2", "EVALSHA", script.SHA("return -2"), "0")
		if i == 2*limits.EvalScriptsBytes/size {
			cluster.Check() // the restored replica must forget the same ones
		}
	}
	cluster.Check()
	if kept := cluster.Machine().State().Scripts.Bytes(); kept > limits.EvalScriptsBytes+limits.KiB {
		t.Errorf("%d bytes of scripts are kept", kept)
	}
	expectReply(t, cluster, "(integer) -1", "EVALSHA", script.SHA("return -1"), "0")
	expectReply(t, cluster, "(error) NOSCRIPT", "EVALSHA", script.SHA(padded(0, size)), "0")
}

func TestWhatIsLoadedIsBounded(t *testing.T) {
	const size = limits.ScriptSourceBytes - limits.KiB
	cluster := fsmtest.New(t, fsm.NoObserver{})
	expectReply(t, cluster, "(error) ERR the script exceeds the limit", "EVAL", padded(1, 2*size), "0")
	for i := range limits.LoadedScriptsBytes / size {
		expectReply(t, cluster, `"`, "SCRIPT", "LOAD", padded(i, size))
	}
	expectReply(t, cluster, "(error) ERR the loaded scripts would exceed", "SCRIPT", "LOAD", padded(-1, size))
	library := func(n int) string {
		return fmt.Sprintf("#!lua name=l%d\nredis.register_function('f%[1]d', function() %s\nend)", n, padded(n, size))
	}
	for i := range limits.LibrariesBytes / size {
		expectReply(t, cluster, `"l`, "FUNCTION", "LOAD", library(i))
	}
	expectReply(t, cluster, "(error) ERR the libraries would exceed", "FUNCTION", "LOAD", library(99))
	expectReply(t, cluster, `"l0"`, "FUNCTION", "LOAD", "REPLACE", library(0))
	expectReply(t, cluster, "(integer) 1", "FCALL", "f1", "0")
}

// A real Redis 7.2 crashes on some of these, or takes all its memory.
func TestScriptsThatNoTranscriptCanHold(t *testing.T) {
	cluster := fsmtest.New(t, fsm.NoObserver{})
	for source, want := range map[string]string{
		"error({})":                      "(error) ERR unknown error",
		"local t = {} t[1] = t return t": "[[[[",
		"local s, t = ('x'):rep(2^27), {} for i = 1, 99 do t[i] = s end return t": "(error) ERR the script exceeded the limit",
		"return " + strings.Repeat("{", 500_000):                                  "(error) ERR Error compiling script",
		"return 1" + strings.Repeat("+1", 100_000):                                "(error) ERR Error compiling script",
	} {
		expectReply(t, cluster, want, "EVAL", source, "0")
	}
	expectReply(t, cluster, "(error) ERR Error registering functions: the script exceeded the limit",
		"FUNCTION", "LOAD", "#!lua name=l\nlocal s = 'x' while true do s = s .. s end")
	cluster.Check()
}

func TestReplicasDrawTheSameRandomNumbers(t *testing.T) {
	cluster := fsmtest.New(t, fsm.NoObserver{})
	for range 5 {
		cluster.Do("EVAL", "redis.call('sadd', 's', math.random(), math.random()) redis.call('rpush', 'l', redis.call('srandmember', 's'))", "0")
		cluster.Check()
	}
	expectReply(t, cluster, "(integer) 10", "SCARD", "s")
}

type scriptAudience struct {
	fsm.NoObserver
	heard *[]string
}

func (a scriptAudience) Publish(_, message string) int {
	*a.heard = append(*a.heard, message)
	return 1
}

func (a scriptAudience) ScriptLogged(level int, message string) {
	*a.heard = append(*a.heard, fmt.Sprint(level, " ", message))
}

func TestAScriptPublishesAndLogs(t *testing.T) {
	var heard []string
	cluster := fsmtest.New(t, scriptAudience{heard: &heard})
	expectReply(t, cluster, "(integer) 0", "EVAL", "redis.log(redis.LOG_WARNING, 'a', 1) return redis.call('publish', 'c', 'news')", "0")
	if want := []string{"3 a 1", "news"}; !slices.Equal(heard, want) {
		t.Errorf("heard %q, want %q", heard, want)
	}
}

func TestLibrariesTravelToRedisAndBack(t *testing.T) {
	redis, cluster := realredis.Start(t).Dial(t), fsmtest.New(t, fsm.NoObserver{})
	for _, name := range []string{"one", "two"} {
		source := fmt.Sprintf("#!lua name=%s\nredis.register_function('%[1]s', function() %s\nend)", name, padded(7, 1000))
		expectReply(t, cluster, `"`+name, "FUNCTION", "LOAD", source)
	}
	before := cluster.Show("FUNCTION", "LIST", "WITHCODE")
	if reply := redis.Do("FUNCTION", "RESTORE", cluster.Value("FUNCTION", "DUMP").Text); reply.Text != "OK" {
		t.Fatalf("Redis answers %s", reply)
	}
	cluster.Do("FUNCTION", "FLUSH")
	expectReply(t, cluster, "OK", "FUNCTION", "RESTORE", redis.Do("FUNCTION", "DUMP").Text)
	expectReply(t, cluster, before, "FUNCTION", "LIST", "WITHCODE")
	cluster.Check()
}
