package script_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
)

var smallMemory = script.Budget{Steps: 50_000_000, Bytes: 2 * limits.MiB, Reclaims: true}

// Each of these would hold 10 MB.
func TestACensusFindsAllThatIsHeld(t *testing.T) {
	const prelude = "local function big() return ('x'):rep(1e5) end local t = {} "
	recursing := func(body string) string {
		return "local function f(n) if n == 0 then return 1 end " + body + " return 1 end f(100)"
	}
	looping := func(body string) string { return "for i = 1, 100 do " + body + " end" }
	for name, source := range map[string]string{
		"items":                 looping("t[i] = big()"),
		"keys":                  looping("t[big() .. i] = 1"),
		"metatables":            looping("t = setmetatable({}, {t, big()})"),
		"upvalues":              looping("local s = big() t[i] = function() return s end"),
		"arguments":             looping("ARGV[i] = big()"),
		"iterators":             looping("t[i] = big():gmatch('x')"),
		"new coroutines":        looping("local s = big() t[i] = coroutine.wrap(function() return s end)"),
		"suspended coroutines":  looping("coroutine.wrap(function(s) coroutine.yield() end)(big())"),
		"resuming coroutines":   recursing("local s = big() coroutine.wrap(f)(n - 1)"),
		"locals":                recursing("local s = big() f(n - 1)"),
		"operands":              recursing("local same = big() == f(n - 1)"),
		"indexed tables":        recursing("local v = ({big()})[f(n - 1)]"),
		"assigned tables":       recursing("t[1] = 1; ({big()}).x = f(n - 1)"),
		"unfinished tables":     recursing("local v = {a = big(), b = f(n - 1)}"),
		"callees":               recursing("local v = big():gmatch('x')(f(n - 1))"),
		"loops":                 recursing("for _ in ipairs({1, big()}) do f(n - 1) break end"),
		"unfinished strings":    "(('x'):rep(100)):gsub('x', big)",
		"unfinished decodings":  "cjson.decode('[' .. ('{},'):rep(1e5) .. '1]')",
		"the unfinished answer": "local s = big() " + looping("t[i] = s") + " return t",
	} {
		if got := evalOn(t, smallMemory, prelude+source); !strings.Contains(got.Text, "exceeded the limit of 2 MiB of memory") {
			t.Errorf("%s: got %.200s", name, got)
		}
	}
}

func TestACensusChangesNoResult(t *testing.T) {
	const litter = "for i = 1, 30 do local s = ('x'):rep(1e5) end "
	const source = `local long, t = ('ab'):rep(500), {}
		local next = coroutine.wrap(function() for i = 1, 10 do local s = long .. i ` + litter + ` coroutine.yield(s) end end)
		for i = 1, 10 do t[i], t[long .. i], t['k' .. i] = next(), long, long:sub(i, 2 * i) ` + litter + ` end
		for i = 1, 10 do assert(t[t[i]] == long) end
		return {cjson.encode(t), long}`
	if got, want := evalOn(t, smallMemory, source), eval(t, source); got.Type != '*' || got.String() != want.String() {
		t.Errorf("got %.200s\nwant %.200s", got, want)
	}
}

// heapProbe notes the size of the heap at each command.
type heapProbe struct {
	emptyStore
	sizes *[]uint64
}

func (p heapProbe) Call(_ []string, reply *resp.Writer, _ script.Meter) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	*p.sizes = append(*p.sizes, stats.HeapAlloc)
	reply.Null()
}

func TestSlicesDoNotKeepTheirStringsInMemory(t *testing.T) {
	const source = "redis.call('ping') local t = {} for i = 1, 500 do t[i] = ('x'):rep(1e5):sub(1, i) end redis.call('ping')"
	var sizes []uint64
	compiled, err := script.Compile(script.SHA(source), source)
	if err == nil {
		err = compiled.Run(script.Invocation{Host: heapProbe{sizes: &sizes}, Budget: smallMemory})
	}
	if err != nil {
		t.Fatal(err)
	}
	if grown := int64(sizes[1] - sizes[0]); grown > 2*smallMemory.Bytes {
		t.Errorf("the heap has grown by %d bytes", grown)
	}
}

// Keys and arguments that fill the budget between them cause a census before the run has its globals.
func TestACensusSeesNothingOfAnEarlierRun(t *testing.T) {
	const source = "return tostring(collectgarbage('count'))"
	compiled, err := script.Compile(script.SHA(source), source)
	if err != nil {
		t.Fatal(err)
	}
	many := make([]string, 50_000)
	count := func() string {
		reply := resp.NewWriter(resp.RESP2)
		if err := compiled.Run(script.Invocation{Host: emptyStore{}, Keys: many, Args: many, Budget: smallMemory, Reply: reply}); err != nil {
			t.Fatal(err)
		}
		return string(reply.Bytes())
	}
	eval(t, "return 1")
	afterScript := count()
	if _, err := script.ReadLibraries("#!lua name=l\nredis.register_function('f', function() end)"); err != nil {
		t.Fatal(err)
	}
	if afterLibrary := count(); afterLibrary != afterScript {
		t.Errorf("the count is %q after a script, and %q after a library", afterScript, afterLibrary)
	}
}
