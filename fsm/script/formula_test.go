package script_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// randomFormula returns arithmetic on variables, numbers and items, with each leaf between « and ».
func randomFormula(random *rand.Rand, depth int) string {
	if depth == 0 {
		return "«" + pick(random, "a", "b", "c", "up", "shared", "0", "2", "0.5", "t[a]", "t[b + 1]", "t[t[1]]", "c[1]") + "»"
	}
	return "(" + randomFormula(random, random.IntN(depth)) + pick(random, "+", "-", "*", "/", "%", "^") + randomFormula(random, random.IntN(depth)) + ")"
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// A leaf that passes through a function keeps its expression from being evaluated as a formula.
func TestFormulasAgreeWithPlainArithmetic(t *testing.T) {
	const source = `local function same(x) return x end
		local o = setmetatable({3}, {__add = function() return 7 end, __mul = function() return 'text' end})
		local up = %s
		local ok, x, y, z = pcall(function(a, b, c, shared)
			local t, f = {2, 0 / 0, '4', nil, 5, [0] = 6}, function() return shared end
			local x = %s
			return x, %s, %s
		end, %s, %s, %s, %s)
		return ok and {tostring(x), tostring(y), tostring(z)}`
	fast, plain := strings.NewReplacer("«", "", "»", ""), strings.NewReplacer("«", "same(", "»", ")")
	random := rand.New(rand.NewPCG(1, 1))
	value := func() string {
		if random.IntN(8) == 0 {
			return pick(random, "nil", "true", "'2'", "'x'", "o", "0 / 0", "1 / 0", "2^63")
		}
		return pick(random, "0", "-0", "1", "2", "3", "5", "-1", "1.5")
	}
	for range 3000 {
		comparison := randomFormula(random, random.IntN(2)) + pick(random, "<", "<=", ">", ">=", "==", "~=") + randomFormula(random, random.IntN(2))
		marked := fmt.Sprintf(source, value(), randomFormula(random, 2), randomFormula(random, 2), comparison, value(), value(), value(), value())
		got, want := eval(t, fast.Replace(marked)), eval(t, plain.Replace(marked))
		if got.Type == '-' || got.String() != want.String() {
			t.Fatalf("got %s, want %s, for\n%s", got, want, fast.Replace(marked))
		}
	}
}
