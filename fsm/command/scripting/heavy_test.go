package scripting_test

import (
	"fmt"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
)

type heavyScript struct {
	name string
	// before runs first, as a script of its own.
	before, source string
}

func repeating(times int, body string) string {
	return fmt.Sprintf("local n, s, t = 0, '', {} for i = 1, %d do %s end ", times, body)
}

const (
	megabyte = "redis.call('set', 'k', ('x'):rep(1e6))"
	document = "local d = {} for i = 1, 100 do d[i] = {id = i, name = 'user' .. i, tags = {'a', 'b'}, score = i / 3} end "
)

// heavyScripts each take Redis 7.2 up to about a second, on the machine of docs/performance.md.
var heavyScripts = []heavyScript{
	{"moving jobs", repeating(200_000, "redis.call('zadd', 'z', i, 'job:' .. i)"),
		"for _, job in ipairs(redis.call('zrange', 'z', 0, -1)) do redis.call('zrem', 'z', job) redis.call('lpush', 'l', job) end"},
	{"deleting keys", repeating(300_000, "redis.call('set', 'key:' .. i, i)"),
		"for _, key in ipairs(redis.call('keys', 'key:*')) do redis.call('del', key) end"},
	{"arithmetic", "", repeating(10_000_000, "n = n + i % 7")},
	{"large values", megabyte, repeating(1000, "n = n + #redis.call('get', 'k')")},
	{"large values kept", megabyte, repeating(300, "t[i] = redis.call('get', 'k')")},
	{"large values cut", megabyte, repeating(1000, "t[i] = redis.call('get', 'k'):sub(i, i + 300)")},
	{"large values written", "", "local v = ('x'):rep(1e6) " + repeating(1000, "redis.call('set', 'k', v)")},
	{"large fields written", "", "local v = ('x'):rep(1e6) " + repeating(1000, "redis.call('hset', 'k', 'f', v)")},
	{"gets", "redis.call('set', 'k', 1)", repeating(1_000_000, "redis.call('get', 'k')")},
	{"increments", "", repeating(1_000_000, "redis.call('incr', 'k')")},
	{"sets", "", repeating(400_000, "redis.call('set', 'key:' .. i, i, 'ex', 1000)")},
	{"fields", "", repeating(400_000, "redis.call('hset', 'k', 'field:' .. i, i)")},
	{"entries", "", repeating(400_000, "redis.call('xadd', 'k', '*', 'n', i)")},
	{"ranges", repeating(10_000, "redis.call('rpush', 'k', 'item:' .. i)"), repeating(500, "n = n + #redis.call('lrange', 'k', 0, -1)")},
	{"appending", "", repeating(20_000, "s = s .. 'abcdefghij'")},
	{"prepending", "", repeating(20_000, "s = 'abcdefghij' .. s")},
	{"joining", "", repeating(1_000_000, "t[#t + 1] = 'item:' .. i") + "table.concat(t, ',')"},
	{"formatting", "", repeating(1_000_000, "s = string.format('%s:%d:%.2f', 'a', i, i / 3)")},
	{"matching", "", "local text = ('some words here '):rep(1e4) " + repeating(100, "for word in text:gmatch('%a+') do n = n + 1 end")},
	{"replacing", "", "local text = ('some words here '):rep(1e4) " + repeating(100, "s = text:gsub('%s', '_')")},
	{"bytes", "", "local text = ('x'):rep(100) " + repeating(5_000_000, "n = n + text:byte(i % 100 + 1)")},
	{"calls", "", "local function f(n) if n < 2 then return n end return f(n - 1) + f(n - 2) end f(32)"},
	{"json", "", document + repeating(3000, "t = cjson.decode(cjson.encode(d))")},
	{"msgpack", "", document + repeating(3000, "t = cmsgpack.unpack(cmsgpack.pack(d))")},
	{"small tables", "", repeating(3_000_000, "t = {id = i, next = n}")},
	{"large array", "", repeating(5_000_000, "t[i] = i")},
	{"large table", "", repeating(1_000_000, "t['key:' .. i] = i")},
	{"records", "", repeating(1_000_000, "t[i] = {id = i, name = 'x'}")},
	{"sorting", "", repeating(1_000_000, "t[i] = i * 7919 % 1000003") + "table.sort(t)"},
	{"sorting by a function", "", repeating(300_000, "t[i] = i * 7919 % 1000003") + "table.sort(t, function(a, b) return a > b end)"},
	{"digests", "", repeating(500_000, "s = redis.sha1hex(s)")},
	{"large reply", "", repeating(2_000_000, "t[i] = 'item'") + "return t"},
}

func (h heavyScript) prepare(t testing.TB) *fsmtest.Cluster {
	cluster := fsmtest.New(t, fsm.NoObserver{})
	mustRun(t, cluster, h.before)
	return cluster
}

func mustRun(t testing.TB, cluster *fsmtest.Cluster, source string) {
	t.Helper()
	if reply, _ := cluster.Do("EVAL", source, "0"); reply[0] == '-' {
		t.Fatal(reply)
	}
}

// BenchmarkHeavyScript shows that each of them finishes on the default budget. An operation
// is one run on each of two replicas.
func BenchmarkHeavyScript(b *testing.B) {
	for _, h := range heavyScripts {
		b.Run(h.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				cluster := h.prepare(b)
				b.StartTimer()
				mustRun(b, cluster, h.source)
			}
		})
	}
}
