package script_test

import (
	"sort"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// charges is the least budget on which a script finishes.
type charges struct {
	steps, bytes int
	// stepsWithCensuses is for a memory so small that it is reclaimed again and again.
	stepsWithCensuses int
}

// Each source is the body of a loop, and has these variables.
const chargedPrelude = `local class = {__add = function(a, b) return #('x'):rep(500) end, __lt = function() return true end}
	class.__index = class
	function class:add(x) self.total = self.total + x return self end
	local n, s, t, o = 0, '', {1, 2, 3, x = 1, y = 2, ['a long name of more than 32 bytes']= 3}, setmetatable({total = 0}, class)
	local function litter() local a, b, c, d, e = ('x'):rep(2000) return #a end
	for i = 1, 50 do litter() `

// Replicas of different releases must stop a script at the same point, so these figures never change.
var charged = []struct {
	name, source string
	want         charges
}{
	{"arithmetic", "local x = (i * 3 + t[2]) % 7 / 2 x = x - i ^ 2 n = n + x", charges{30241, 111648, 43897}},
	{"coercion", "local x, y = '12', '1.5' x = x * y + i x = (o + x) - (o + i) * tonumber('00000')", charges{435073, 162160, 458052}},
	{"conditions", "if i < 9 and not (s == 'a' or o < o) then n = 1 elseif i % 2 ~= 0 then n = s <= 'b' end if t.z then end", charges{20943, 111648, 34596}},
	{"loops", "local j = 0 while j < 3 do j = j + 1 end repeat j = j - 1 until j <= 0 for k = 3, 1, -1 do t.f = function() return k end end", charges{31015, 125536, 49391}},
	{"calls", "local function f(a, b) if a > 0 then return f(a - 1) end end local function g(...) return ... end f(g(3, i, n)) o:add(i):add(1)", charges{33879, 119392, 52255}},
	{"fields", "t.x = t.y + t['a long name of more than 32 bytes'] t['k' .. i] = t.z t[i * 7] = t[i + 0.5] t[1], t[2] = t[2], t[1]", charges{30986, 127323, 49189}},
	{"lists", "t[#t + 1] = {i, name = i} table.insert(t, i) table.remove(t, 1)", charges{31853, 122656, 53102}},
	{"pairs", "t['k' .. i % 5] = i for k, v, w in pairs(t) do n = litter() end for k in next, t do end", charges{208706, 1192786, 419883}},
	{"ipairs", "t[5], t[4] = 5, 4 for k, v in ipairs{'one', 'two', 'three'} do litter() end for k in ipairs(t) do end", charges{77540, 419408, 147585}},
	{"concatenation", "s = s .. i .. 'abc' local a, b = 'k' .. i / 3, '' .. ''", charges{25147, 114664, 39195}},
	{"patterns", "local text = 'user:12:a b' text:match('^(%a+):(%d*)x?') text:gsub('[%s:]+', string.upper) for w in text:gmatch('%w+') do end", charges{69467, 147286, 88034}},
	{"formats", "string.format('%5d %s %.2f %#g', i, 'a', i / 3, i):upper()", charges{38754, 115069, 52587}},
	{"codecs", `cmsgpack.unpack(cmsgpack.pack(cjson.decode(cjson.encode{id = i, tags = {'a\n', 0.5, true}})))`, charges{93089, 188193, 121045}},
	{"errors", "pcall(function() return t.z.y + 1 end) pcall(function() local a = {} return i * 2 + a end) pcall(cjson.decode, '[1,')", charges{124198, 146316, 142539}},
}

func TestChargesNeverChange(t *testing.T) {
	const plenty, little = 4 * limits.MiB, 40 * limits.KiB
	for _, c := range charged {
		finishes := func(steps, bytes int, reclaims bool) bool {
			reply := evalOn(t, script.Budget{Steps: int64(steps), Bytes: int64(bytes), Reclaims: reclaims}, chargedPrelude+c.source+" end")
			if reply.Type == '-' && !strings.Contains(reply.Text, "exceeded the limit") {
				t.Fatalf("%s: %s", c.name, reply.Text)
			}
			return reply.Type != '-'
		}
		got := charges{
			sort.Search(plenty, func(steps int) bool { return finishes(steps, plenty, false) }),
			sort.Search(plenty, func(bytes int) bool { return finishes(plenty, bytes, false) }),
			sort.Search(plenty, func(steps int) bool { return finishes(steps, little, true) }),
		}
		if got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}
