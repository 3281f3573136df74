package script_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
)

// grammar gives the forms of each «symbol». The first form of each ends recursion.
var grammar = map[string][]string{
	"int": {"2", "0", "1", "3", "-1", "-2", "5", "8", "31", "100", "i", "#s", "#t"},
	"num": {"«int»", "«int»", "n", "0.5", "-7.25", "1e15", "123456789.125", "0x7fffffff", "2^53", "1e-7", "'10'", "' 0x1f '", "255",
		"(«num» + «num»)", "«num» - «num» * «num»", "(«num» / 7)", "(«num» % 3)", "(«num» % -2.5)", "(- «num»)", "(«int» ^ 2)", "#(«str»)",
		"math.floor(«num»)", "math.ceil(«num»)", "math.abs(«num»)", "math.max(«num», «num»)", "math.fmod(«num», 7)", "math.sqrt(math.abs(«num»))",
		"bit.band(«num», «num»)", "bit.bxor(«num», «int»)", "bit.lshift(«num», «int»)", "bit.arshift(«num», «int»)", "bit.rol(«num», «int»)"},
	"str": {"s", "''", "'a'", "'hello world'", `'k1=v1;k2=v2'`, `'A\0\255\n"'`, "'(a(b)c) 12.5'", "([[x]])", "'1e2'",
		"(«str» .. «str»)", "(«num» .. «str»)", "tostring(«num»)", "type(«any»)", "(«str»):sub(«int», «int»)", "(«str»):upper()", "(«str»):rep(«int» % 4)",
		"(«str»):reverse()", "string.format('«directive»|%s', «num», «str»)", "string.format('%q %5.2s', «str», «str»)", "bit.tohex(«num», «int»)",
		"((«str»):gsub('«pattern»', «with»))", "table.concat({«str», «num»}, «str»)", "cjson.encode(«table»)", "cmsgpack.pack(«any», «table»)",
		"struct.pack('«layout»«layout»s', «num», «num», «str»)", "redis.sha1hex(«str»)"},
	"directive": {"%d", "%5d", "%-6i", "%+.3d", "%x", "%#o", "%08.3f", "%e", "%g", "%.10g", "%#.3g", "% G", "%s", "%10s", "%.0f", "%#X"},
	"layout":    {"b", "B", ">h", "<H", "i3", ">I", "l", "d", ">f", "!4i", "xB"},
	"with":      {"'-'", "'%0%0'", "'<%1>'", "'%%'", "string.upper", "{a = 1, l = false}", "function(x, y) return y end"},
	"pattern": {"«class»", "«class»*", "«class»+", "«class»-", "«class»?", "«pattern»«pattern»", "«pattern»«pattern»", "(«pattern»)",
		"()", "^«pattern»", "«pattern»$", "%b()", "%f[%w]", "(.)%1"},
	"class": {".", "a", "l", "%a", "%d", "%s", "%W", "%p", "%z", "[a-k]", "[^%s=]", "[]x]", "%.", "="},
	"key":   {"1", "2", "3", "4", "7", "'a'", "'b'", "'name'", "'id'", "1.5", "«int»", "«str»"},
	"table": {"t", "{}", "{«any»}", "{«any», «any», «any»}", "{a = «any», name = «any»}", "{«any», [«key»] = «any»; «any»}", "{«many»}",
		"cjson.decode(cjson.encode(«table»))", "cmsgpack.unpack(cmsgpack.pack(«table»))"},
	// A leaf never holds t, since cmsgpack takes exponential time on cycles.
	"leaf": {"n", "«num»", "«str»", "«bool»", "{«num», a = «str»}"},
	"bool": {"true", "false", "(«num» < «num»)", "(«num» >= n)", "(«any» == «any»)", "(«any» ~= nil)", "(not «any»)", "(«str» <= s)"},
	"any":  {"v", "nil", "«num»", "«num»", "«str»", "«str»", "«bool»", "«table»", "t[«key»]", "(«any» and «any» or «any»)", "(«many»)", "tonumber(«str»)"},
	"many": {"f()", "f(«any», «any»)", "f(«any», «many»)", "unpack(«table»)", "select(«int», «any», «many»)", "select('#', «many»)", "next(«table»)",
		"(«str»):find('«pattern»', «int»)", "(«str»):match('«pattern»')", "(«str»):byte(«int», «int»)", "math.modf(«num»)", "table.remove(t)",
		"struct.unpack('«layout»', «str»)", "pcall(error, «str»)", "coroutine.wrap(function(...) coroutine.yield(...) end)(«many»)"},
	"statement": {"see(«any»)", "see(«any»)", "see(«many»)", "n = «num»", "s = («str»):sub(1, 60)", "v = «any»", "t[«key»] = «leaf»", "t[«key»] = nil",
		"n, v = «num», n", "t[1], t[2] = t[2], t[1]", "table.insert(t, «leaf»)", "table.insert(t, 1, «num»)", "see(table.remove(t, «int»))",
		"do local n, s, v = «num», «str», «many» «block» end", "if «any» then «block» elseif «bool» then «block» else «block» end",
		"for i = «int» % 3, 3 do «block» end", "for i = 2, 0, -1.5 do «block» if «bool» then break end end",
		"for k, v in pairs(«table») do see(k, v) end", "for i, v in ipairs{«any», «any»} do «block» end",
		"for v in («str»):gmatch('«pattern»') do see(v) end", "do local i = 0 repeat local done = i > 0 i = i + 1 «block» until done end",
		"do local function g(v, ...) «block» return ... end see(g(«many»)) end", "try(function() «block» error('stop') end)",
		"do local list = {«num», «num», «int», «int», «int»} table.sort(list, function(a, b) return a % 2 < b % 2 end) see(list) end",
		"see(v + 1)", "see(v.a .. s)", "see(#v)", "v()"},
	"block": {"«statement»", "«statement»;\n«statement»"},
}

// preamble records all that a script sees, in a form that shows any difference.
const preamble = `local seen, i, n, s, t, v = {}, 1, 4, 'abc', {1, 'two'}
local function show(x, depth)
  if x ~= x then return 'nan' elseif x == 0 then return '0' end
  if type(x) == 'number' then return string.format('%.17g', x) end
  if type(x) == 'string' then return '"' .. x:sub(1, 300) end
  if type(x) ~= 'table' or depth > 2 then return x == true and 'true' or type(x) end
  local parts = {#x}
  for key, value in pairs(x) do parts[#parts + 1] = show(key, 9) .. '=' .. show(value, depth + 1) end
  return '{' .. table.concat(parts, ' ') .. '}'
end
local function see(...) seen[#seen + 1] = select('#', ...) .. show({...}, 0) end
local function try(body) local ok, problem = pcall(body) if not ok then see(problem) end end
local function f(...) return ... end
`

var symbol = regexp.MustCompile(`«\w+»`)

func expand(random *rand.Rand, form string, depth int) string {
	return symbol.ReplaceAllStringFunc(form, func(name string) string {
		forms := grammar[strings.Trim(name, "«»")]
		if depth <= 0 {
			return expand(random, forms[0], depth)
		}
		return expand(random, forms[random.IntN(len(forms))], depth-1)
	})
}

// generate returns a script that does a few random things, and returns what it saw.
func generate(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, seed))
	var source strings.Builder
	for range 8 {
		fmt.Fprintf(&source, "try(function() %s end)\n", expand(random, "«statement»", 3+random.IntN(3)))
	}
	return preamble + source.String() + "see(n, s, t, v) return seen"
}
