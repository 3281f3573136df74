package script_test

import (
	"bufio"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// emptyStore answers every command with a null.
type emptyStore struct{}

func (emptyStore) Call(_ []string, reply *resp.Writer, _ script.Meter) { reply.Null() }
func (emptyStore) Permits([]string) (bool, error)                      { return true, nil }
func (emptyStore) Undo()                                               {}
func (emptyStore) Spent(int64)                                         {}
func (emptyStore) CanUndo() bool                                       { return false }
func (emptyStore) Log(int, string)                                     {}

func eval(t testing.TB, source string, args ...string) resp.Value {
	t.Helper()
	return evalOn(t, script.FixedBudget, source, args...)
}

func evalOn(t testing.TB, budget script.Budget, source string, args ...string) resp.Value {
	t.Helper()
	reply := resp.NewWriter(resp.RESP2)
	compiled, err := script.Compile(script.SHA(source), source)
	if err == nil {
		err = compiled.Run(script.Invocation{Host: emptyStore{}, Args: args, Budget: budget, Reply: reply})
	}
	if err != nil {
		reply.Truncate(0)
		reply.Error(err.Error())
	}
	value, err := resp.ReadValue(bufio.NewReader(bytes.NewReader(reply.Bytes())))
	if err != nil {
		t.Fatalf("the reply %q is malformed: %v", reply.Bytes(), err)
	}
	return value
}

func skipUnlessLong(t *testing.T) {
	if os.Getenv("LATCHKEY_LONG_TESTS") != "1" {
		t.Skip("set LATCHKEY_LONG_TESTS=1")
	}
}

func TestGeneratedScriptsAgreeWithRedis(t *testing.T) { compareWithRedis(t, 0, 500) }

func TestLongGeneratedScriptsAgreeWithRedis(t *testing.T) {
	skipUnlessLong(t)
	compareWithRedis(t, 500, 4000)
}

func compareWithRedis(t *testing.T, firstSeed, lastSeed uint64) {
	redis, failures := realredis.Start(t).Dial(t), 0
	for seed := firstSeed; seed < lastSeed && failures < 12; seed++ {
		source := generate(seed)
		got, want := eval(t, source), redis.Do("EVAL", source, "0")
		if want.Type != '*' {
			t.Fatalf("seed %d: Redis gives %s for\n%s", seed, want, source)
		}
		if got.String() == want.String() {
			continue
		}
		for len(got.Items) > 1 && len(want.Items) > 1 && got.Items[0].Text == want.Items[0].Text {
			got.Items, want.Items = got.Items[1:], want.Items[1:]
		}
		failures++
		t.Errorf("seed %d, from the first difference:\n got %.200s\nwant %.200s\n%s", seed, got, want, strings.TrimPrefix(source, preamble))
	}
}

// Budgets are spent alike whether or not the script and its sandbox were used before.
func TestEarlierRunsLeaveNoTrace(t *testing.T) {
	const probe = `local t = {} for i = 1, 50 do t[{}], t['k' .. i] = i, ARGV[1] .. i end
		local order = {} for _, v in pairs(t) do order[#order + 1] = v end
		return {order, tostring(t), tostring(type), tostring(collectgarbage('count')), cjson.encode(math.random())}`
	first := eval(t, probe, "x")
	if first.Type != '*' {
		t.Fatal(first)
	}
	for seed := range uint64(20) {
		eval(t, generate(seed))
		eval(t, "cjson.encode_number_precision(2) redis.setresp(3) math.randomseed(5) error(coroutine.wrap(function() coroutine.yield() end)())")
		if again := eval(t, probe, "x"); again.String() != first.String() {
			t.Fatalf("got %s\nat first %s", again, first)
		}
	}
}

// Any source is refused or runs within its budget, and gives the same again.
func FuzzSource(f *testing.F) {
	for seed := range uint64(10) {
		f.Add(generate(seed))
	}
	for _, source := range []string{"#!lua flags=no-writes\nreturn 1", `return '\1\n', [=[a]=], 0x1p4 --[[`, "return " + strings.Repeat("(", 300)} {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if first, second := eval(t, source).String(), eval(t, source).String(); first != second {
			t.Fatalf("first %.200s\nthen  %.200s", first, second)
		}
	})
}

// The parsers that scripts hand their users' data to fail cleanly, and what they
// accept survives being written and read again.
func FuzzDecoders(f *testing.F) {
	const source = `local data, format = ARGV[1], ARGV[2]
		local function same(a, b)
			if type(a) ~= 'table' or type(b) ~= 'table' then return a == b or a ~= a end
			for key, value in pairs(a) do if type(key) ~= 'table' and not same(value, b[key]) then return false end end
			return true
		end
		local ok, value = pcall(cmsgpack.unpack, data:sub(1, 16)) -- too short to nest past what pack writes
		assert(not ok or same(value, cmsgpack.unpack(cmsgpack.pack(value))), 'cmsgpack')
		assert(cjson.decode(cjson.encode(data)) == data, 'cjson')
		assert(loadstring(string.format('return %q', data))() == data, 'quoting')
		pcall(cmsgpack.unpack, data)
		pcall(function() cjson.encode(cjson.decode(data)) end)
		pcall(struct.unpack, format, data)
		pcall(string.format, format, data, 1.5, -2)
		pcall(string.gsub, data:sub(1, 12), format:sub(1, 16), data)
		return 1`
	f.Add(`{"a":[1,-2.5e3,null,"\ud83d\ude00"]}`, "(%w+)[^,]-%b[]")
	f.Add("\x82\xa1a\x92\x01\xcd\x01\x00\xa1b\xca\x3f\xc0\x00\x00", ">!4Bc0i3sd")
	f.Add("\xdd\xff\xff\xff\xff", "%5s %-8.3f %#x")
	f.Fuzz(func(t *testing.T, data, format string) {
		if got := eval(t, source, data, format); got.Type != ':' && !strings.Contains(got.Text, "exceeded the limit") {
			t.Fatal(got)
		}
	})
}
