package scripting_test

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

const debit = "redis.call('decr', 'from') "

func TestEachLimitUndoesAScript(t *testing.T) {
	for _, test := range []struct{ limit, source, reply string }{
		{"steps", "while true do end", "ERR the script exceeded the limit of 40 million instructions, and was stopped. It has changed nothing."},
		{"memory", "string.rep('x', 2^30)", "ERR the script exceeded the limit of 512 MiB of memory"},
		{"coroutines", "while true do coroutine.wrap(function() coroutine.yield() end)() end", "ERR the script exceeded the limit of 1000 coroutines"},
		{"depth", "local function f() return 1 + f() end f()", "ERR user_script:1: stack overflow"},
		{"depth, thrown again", "local function f() return 1 + f() end error(select(2, pcall(f)))", "ERR user_script:1: user_script:1: stack overflow"},
		{"nested calls", "local function f() string.gsub('x', 'x', f) end f()", "ERR C stack overflow"},
		{"its own reply", "local t = {} for i = 1, 40 do t = {t, t} end return t", "ERR the script exceeded the limit"},
		{"a string's length", "redis.call('setrange', 'k', 1e8, 'x')", "ERR string exceeds maximum allowed size"},
		{"a bitmap's length", "redis.call('setbit', 'k', 1e9, 1)", "ERR bit offset is not"},
		{"a pattern", "redis.call('keys', ('x'):rep(2000))", "ERR the pattern exceeds"},
		{"a command's reply", "redis.call('sadd', 'k', 'm') redis.call('srandmember', 'k', -1e9)", "ERR the reply would exceed"},
		{"a guarded command's work", "redis.call('setrange', 'k', 2e4, 'x') " +
			"redis.call('lock.guard', 'l', redis.call('lock.acquire', 'l', 'me', 1000), 'lcs', 'k', 'k')", "ERR the product of the two lengths"},
	} {
		t.Run(test.limit, func(t *testing.T) {
			cluster := fsmtest.New(t, fsm.NoObserver{})
			expectReply(t, cluster, "OK", "CONFIG", "SET", "script-budget", "40")
			expectReply(t, cluster, "(error) "+test.reply, "EVAL", debit+test.source, "0")
			expectReply(t, cluster, "(integer) 0", "DBSIZE")
			cluster.Check()
		})
	}
}

func TestAScriptsOwnErrorsUndoNothing(t *testing.T) {
	for _, source := range []string{
		"error('mine')",
		"redis.call('lpush', 'from', 1)",
		"redis.call('setrange', 'k', 2^40, 'x')",
		"return redis.pcall('keys', ('x'):rep(2000))",
		"redis.pcall('keys', ('x'):rep(2000)) error('mine')",
	} {
		cluster := fsmtest.New(t, fsm.NoObserver{})
		expectReply(t, cluster, "(error)", "EVAL", debit+source, "0")
		expectReply(t, cluster, `"-1"`, "GET", "from")
		cluster.Check()
	}
}

func TestAGuardedFunctionIsUndoneWithItsGrants(t *testing.T) {
	cluster := fsmtest.New(t, fsm.NoObserver{})
	expectReply(t, cluster, `"l"`, "FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('f', function() "+debit+
		"redis.call('lock.release', 'a', 'ann') redis.call('lock.acquire', 'b', 'ann', 1000) string.rep('x', 2^30) end)")
	token, _ := strconv.Atoi(cluster.Value("LOCK.ACQUIRE", "a", "ann", "1000").Text)
	expectReply(t, cluster, "(error) ERR the script exceeded", "LOCK.GUARD", "a", fmt.Sprint(token), "FCALL", "f", "0")
	expectReply(t, cluster, "(integer) 0", "DBSIZE")
	expectReply(t, cluster, "(integer) 1", "LOCK.CHECK", "a", fmt.Sprint(token))
	expectReply(t, cluster, fmt.Sprint("(integer) ", token+1), "LOCK.ACQUIRE", "b", "bob", "1000")
	cluster.Check()
}

// Past some size the journal leaves out what repeats, and gives objects up for their clones.
func TestManyEditsAreUndone(t *testing.T) {
	const edits = `redis.call('hset', 'hash', i % 700, i) redis.call('zadd', 'zset', i, i % 900) redis.call('setrange', 'text', i, 'abc')
		redis.call('sadd', 'set', i) redis.call('srem', 'set', i - 600) redis.call('set', i % 50, i, 'ex', i)
		redis.call('rpush', 'list', i) if i % 100 == 0 then redis.call('ltrim', 'list', 40, -1) end
		redis.call('xadd', 'stream', 'maxlen', 500, '*', 'n', i)`
	digestAfter := func(turns string) string {
		cluster := fsmtest.New(t, fsm.NoObserver{})
		mustRun(t, cluster, repeating(1000, edits))
		expectReply(t, cluster, "(error) ERR the script exceeded", "EVAL", "for i = 1, ARGV[1] do "+edits+" end string.rep('x', 2^30)", "0", turns)
		cluster.Check()
		return cluster.Machine().Snapshot().Digest()
	}
	if digestAfter("3000") != digestAfter("0") {
		t.Error("the script has left something")
	}
}

// heapProbe notes the size of the heap at each redis.log.
type heapProbe struct {
	fsm.NoObserver
	sizes []int64
}

func (p *heapProbe) ScriptLogged(int, string) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	p.sizes = append(p.sizes, int64(stats.HeapAlloc))
}

// A script is not charged for a write that leaves the keys as large as they were. Each of
// these replaces 40 MB in all.
func TestTheUndoLogDoesNotGrowWithWritesThatRepeat(t *testing.T) {
	for name, turn := range map[string]string{
		"set":           "redis.call('set', 'text', big)",
		"edit":          "redis.call('lset', 'a', 0, big)",
		"edit and move": "redis.call('lset', 'a', 0, big) redis.call('rename', 'a', 'b') redis.call('rename', 'b', 'a')",
		"copy and edit": "redis.call('copy', 'a', 'b', 'replace') redis.call('lset', 'b', 0, big)",
	} {
		probe := new(heapProbe)
		cluster := fsmtest.New(t, probe)
		mustRun(t, cluster, "local big = ('x'):rep(1e5) redis.call('rpush', 'a', big) redis.log(3, 'before') "+
			"for i = 1, 400 do "+turn+" end redis.log(3, 'after')")
		if grown := probe.sizes[1] - probe.sizes[0]; grown > 10*limits.MiB {
			t.Errorf("%s: the heap has grown by %d bytes", name, grown)
		}
	}
}

// countingTracker counts the commands whose turn has come.
type countingTracker struct{ calls int }

func (*countingTracker) SetWriting(bool) {}

func (c *countingTracker) Track(part *command.Call) {
	part.State.InTurn(func(string) { c.calls++ }, part.Args[1])
}

func TestWhatWaitsForItsTurnIsBounded(t *testing.T) {
	probe, tracker := new(heapProbe), new(countingTracker)
	cluster := fsmtest.New(t, probe)
	cluster.Hooks.Tracker = tracker
	mustRun(t, cluster, debit+"local long = ('x'):rep(1e5) redis.log(3, 'before') "+
		"for i = 1, 400 do redis.call('get', i .. long) end redis.log(3, 'after')")
	if grown := probe.sizes[1] - probe.sizes[0]; grown > 10*limits.MiB || tracker.calls != 401 {
		t.Errorf("the heap has grown by %d bytes, and there were %d calls", grown, tracker.calls)
	}
}

// BenchmarkShortScript shows what it costs that scripts can be undone, which at level 1 they
// cannot. An operation is 100 scripts in one entry, on each of two replicas.
func BenchmarkShortScript(b *testing.B) {
	for _, test := range []struct{ name, before, first, second string }{
		{"unlock", "", "return redis.call('set', KEYS[1], ARGV[1], 'nx', 'px', 30000)",
			"if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) else return 0 end"},
		{"reentrant", "", "redis.call('hincrby', KEYS[1], ARGV[1], 1) redis.call('pexpire', KEYS[1], 30000)",
			"if redis.call('hincrby', KEYS[1], ARGV[1], -1) == 0 then redis.call('del', KEYS[1]) redis.call('publish', KEYS[1], 0) end"},
		{"lock", "", "return redis.call('lock.acquire', KEYS[1], ARGV[1], 30000)", "return redis.call('lock.release', KEYS[1], ARGV[1])"},
		{"large hash", repeating(20_000, "redis.call('hset', 'k', i, i)"),
			"return redis.call('hset', KEYS[1], ARGV[1], 1)", "return redis.call('hdel', KEYS[1], ARGV[1])"},
		{"large zset", repeating(20_000, "redis.call('zadd', 'k', i, i)"),
			"return redis.call('zadd', KEYS[1], 5000, ARGV[1])", "return redis.call('zrem', KEYS[1], ARGV[1])"},
		{"large list", repeating(20_000, "redis.call('rpush', 'k', i)"),
			"return redis.call('rpush', KEYS[1], ARGV[1])", "return redis.call('lpop', KEYS[1])"},
		{"large stream", repeating(20_000, "redis.call('xadd', 'k', '*', 'n', i)"),
			"return redis.call('xadd', KEYS[1], '*', 'n', ARGV[1])", "return redis.call('xadd', KEYS[1], 'maxlen', '~', 20000, '*', 'n', 1)"},
		{"large string", "redis.call('setrange', 'k', 2^24, 'x')",
			"return redis.call('setbit', KEYS[1], 5000, 1)", "return redis.call('setbit', KEYS[1], 5000, 0)"},
	} {
		for l := level.First; l <= level.Latest; l++ {
			b.Run(fmt.Sprint(test.name, "/level ", l), func(b *testing.B) {
				cluster := fsmtest.NewAt(b, fsm.NoObserver{}, l)
				mustRun(b, cluster, test.before)
				cluster.Do("SCRIPT", "LOAD", test.first)
				cluster.Do("SCRIPT", "LOAD", test.second)
				apply := cluster.Pipeline(slices.Repeat([][]string{
					{"EVALSHA", script.SHA(test.first), "1", "k", "owner"}, {"EVALSHA", script.SHA(test.second), "1", "k", "owner"},
				}, 50)...)
				for b.Loop() {
					apply()
				}
			})
		}
	}
}
