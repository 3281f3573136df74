package scripting_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/level"
)

type runaway struct {
	name string
	// before runs once, as a script of its own. Then loop runs for ever.
	before, loop string
}

func filling(command string) string {
	return "for i = 1, 50000 do redis.call(" + command + ") end"
}

const longString = "redis.call('setrange', 'k', 2^24, 'x')"

// runaways are the ways that are known for a script to waste time or memory. The
// first few are enough for a quick test.
var runaways = []runaway{
	{name: "loop"},
	{name: "doubling", loop: "s = s .. s"},
	{name: "huge rep", loop: "s:rep(2^30)"},
	{name: "caught", loop: "pcall(function() while true do s = s .. s end end)"},
	{name: "in a coroutine", loop: "coroutine.resume(coroutine.create(function() while true do s = s .. s end end))"},
	{name: "many coroutines", loop: "coroutine.wrap(function() coroutine.yield() end)()"},
	{name: "new values", loop: "redis.call('del', 'k') redis.call('setrange', 'k', 2^22, s)"},
	{name: "union", before: filling("'sadd', 'k', 'm' .. i"), loop: "redis.call('sunionstore', 'u', 'k')"},

	{name: "arithmetic", loop: "local x = (i * 2 + 1) % 7 / 3"},
	{name: "calls", loop: "(function(...) return ... end)(i, i)"},
	{name: "tail calls", loop: "local function f() return f() end f()"},
	{name: "recursion", loop: "local function f() return 1 + f() end pcall(f)"},
	{name: "errors", loop: "pcall(error, s)"},
	{name: "switching", loop: "t.co = t.co or coroutine.wrap(function() while true do coroutine.yield() end end) t.co()"},
	{name: "short coroutines", loop: "coroutine.wrap(function() end)()"},
	{name: "array", loop: "t[i] = i"},
	{name: "hash", loop: "t[s .. i] = i"},
	{name: "tables", loop: "t = {t}"},
	{name: "shifting", loop: "table.insert(t, 1, i)"},
	{name: "sorting", loop: "t[i] = i * 7919 % 1009 table.sort(t)"},
	{name: "backtracking", loop: "s:rep(50):find(('x*'):rep(20) .. 'y')"},
	{name: "gsub", loop: "s:rep(1000):gsub('.', '%0%0')"},
	{name: "format", loop: "string.format('%.99f %g', 1e308, i / 3)"},
	{name: "numbers", loop: "tonumber('2.2250738585072011e-308') tostring(i / 3)"},
	{name: "powers", loop: "local x = math.sin(i) + i ^ 0.3"},
	{name: "compiling", loop: "loadstring(('x=x+1 '):rep(1000))"},
	{name: "sha1", loop: "redis.sha1hex(s:rep(1000))"},
	{name: "json", loop: "cjson.decode(cjson.encode({i, i / 3, {a = s}}))"},
	{name: "msgpack cycle", loop: "t = {} for j = 1, 9 do t[j] = t end cmsgpack.pack(t)"},
	{name: "log", loop: "redis.log(redis.LOG_WARNING, s)"},
	{name: "get", loop: "redis.call('get', s)"},
	{name: "refusals", loop: "redis.pcall('incrby', s, s)"},
	{name: "unknown", loop: "redis.pcall(s, s)"},
	{name: "set", loop: "redis.call('set', i, s, 'px', 1e6)"},
	{name: "zadd", loop: "redis.call('zadd', 'k', i * 7919 % 100003, i)"},
	{name: "small hash", loop: "redis.call('hset', 'k', i % 128, i)"},
	{name: "xadd", loop: "redis.call('xadd', 'k', '*', s, i)"},
	{name: "pfadd", loop: "redis.call('pfadd', 'k', i % 900)"},
	{name: "pfcount", before: "for i = 1, 5000 do redis.call('pfadd', 'k', i) end", loop: "redis.call('pfcount', 'k', 'k')"},
	{name: "floats", loop: "redis.call('set', 'k', '1e-4000') redis.call('incrbyfloat', 'k', '1e4000')"},
	{name: "locks", loop: "redis.call('lock.acquire', i, s, 1000)"},
	{name: "places", before: filling("'geoadd', 'k', i / 1e4, 1, i"), loop: "redis.call('georadius', 'k', 1, 1, 9e3, 'km', 'count', 1)"},
	{name: "restore", before: filling("'zadd', 'k', i, i"), loop: "t.dump = t.dump or redis.call('dump', 'k') redis.call('restore', 'u', 0, t.dump, 'replace')"},
	{name: "autoclaim", before: filling("'xadd', 'k', '*', 1, 1") + " redis.call('xgroup', 'create', 'k', 'g', 0) redis.call('xreadgroup', 'group', 'g', 'c', 'streams', 'k', '>')",
		loop: "redis.call('xautoclaim', 'k', 'g', 'c', 1e6, 0, 'count', 1e5)"},
	{name: "keys", before: filling("'set', i, 1"), loop: "redis.call('keys', '*[x]')"},
	{name: "scan", before: filling("'set', i, 1"), loop: "redis.call('scan', 0, 'count', 1e6, 'type', 'set')"},
	{name: "lrem", before: filling("'rpush', 'k', i"), loop: "redis.call('lrem', 'k', 0, s)"},
	{name: "lrange", before: filling("'rpush', 'k', i"), loop: "redis.call('lrange', 'k', 0, -1)"},
	{name: "sort", before: filling("'rpush', 'k', i * 7919 % 100003"), loop: "redis.call('sort', 'k', 'limit', 0, 1)"},
	{name: "zscan", before: filling("'zadd', 'k', i / 3, i"), loop: "redis.call('zscan', 'k', 0, 'count', 1e6, 'match', s)"},
	{name: "zrangestore", before: filling("'zadd', 'k', i, i"), loop: "redis.call('zrangestore', 'u', 'k', 0, -1)"},
	{name: "zinter", before: filling("'zadd', 'k', i, i"), loop: "redis.call('zinterstore', 'u', 2, 'k', 'k')"},
	{name: "copy and trim", before: filling("'zadd', 'k', i, i"), loop: "redis.call('copy', 'k', 'u') redis.call('zremrangebyrank', 'u', 0, -1)"},
	{name: "copy and edit", before: longString, loop: "redis.call('copy', 'k', 'u', 'replace') redis.call('setbit', 'u', 0, 1)"},
	{name: "bitcount", before: longString, loop: "redis.call('bitcount', 'k')"},
	{name: "bitop", before: longString, loop: "redis.call('bitop', 'not', 'u', 'k')"},
	{name: "lcs", before: "redis.call('setrange', 'k', 1000, 'x')", loop: "redis.call('lcs', 'k', 'k', 'len')"},
}

const quickRunaways = 8

func (r runaway) prepare(t testing.TB, l level.Level) *fsmtest.Cluster {
	cluster := fsmtest.NewAt(t, fsm.NoObserver{}, l)
	mustRun(t, cluster, r.before)
	return cluster
}

// run records how far the loop has got, so that at level 1 replicas differ unless both
// stop in the same turn.
func (r runaway) run(t testing.TB, cluster *fsmtest.Cluster) {
	source := `local s, t, mark = 'x', {}, 1
		for i = 1, math.huge do
			if i >= mark then redis.call('set', 'turns', i) mark = i * 1.001 end;
			` + r.loop + `
		end`
	if reply, _ := cluster.Do("EVAL", source, "0"); !strings.HasPrefix(reply, "-ERR the script exceeded the limit of") {
		t.Fatalf("got %q", reply)
	}
}

func checkRunaways(t *testing.T, runaways []runaway) {
	for _, r := range runaways {
		t.Run(r.name, func(t *testing.T) {
			cluster := r.prepare(t, level.First)
			r.run(t, cluster)
			expectReply(t, cluster, "(integer) 1", "EXISTS", "turns")
			cluster.Check()

			cluster = r.prepare(t, level.Latest)
			expectReply(t, cluster, "OK", "CONFIG", "SET", "script-budget", "5")
			r.run(t, cluster)
			expectReply(t, cluster, "(integer) 0", "EXISTS", "turns")
			cluster.Check()
		})
	}
}

func TestRunawayScriptsFailAlike(t *testing.T) { checkRunaways(t, runaways[:quickRunaways]) }

func TestLongRunawayScriptsFailAlike(t *testing.T) {
	if os.Getenv("LATCHKEY_LONG_TESTS") != "1" {
		t.Skip("set LATCHKEY_LONG_TESTS=1")
	}
	// Each takes seconds, so this is a sample. BenchmarkRunaway sees all of them stopped.
	for group := range slices.Chunk(runaways[quickRunaways:], 8) {
		checkRunaways(t, group[:1])
	}
}

// BenchmarkRunaway shows whether the costs in steps are fair. An operation is one
// whole budget spent on each of two replicas.
func BenchmarkRunaway(b *testing.B) {
	for _, r := range runaways {
		b.Run(r.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				cluster := r.prepare(b, level.Latest)
				b.StartTimer()
				r.run(b, cluster)
			}
		})
	}
}
