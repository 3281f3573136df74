package portable

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestFunctionsAgreeWithPackageMath(t *testing.T) {
	inputs := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, 700, -700, 1e-300, math.Inf(1), math.Inf(-1), math.NaN()}
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		inputs = append(inputs, random.NormFloat64()*math.Pow(10, float64(random.IntN(5)-3)))
	}
	for name, pair := range map[string][2]func(float64) float64{
		"Exp": {Exp, math.Exp}, "Log": {Log, math.Log}, "Log10": {Log10, math.Log10},
		"Sin": {Sin, math.Sin}, "Cos": {Cos, math.Cos}, "Tan": {Tan, math.Tan},
		"Asin": {Asin, math.Asin}, "Acos": {Acos, math.Acos}, "Atan": {Atan, math.Atan},
		"Sinh": {Sinh, math.Sinh}, "Cosh": {Cosh, math.Cosh}, "Tanh": {Tanh, math.Tanh},
		"Pow(2.5, x)":  {func(x float64) float64 { return Pow(2.5, x) }, func(x float64) float64 { return math.Pow(2.5, x) }},
		"Pow(x, -3)":   {func(x float64) float64 { return Pow(x, -3) }, func(x float64) float64 { return math.Pow(x, -3) }},
		"Atan2(x, -2)": {func(x float64) float64 { return Atan2(x, -2) }, func(x float64) float64 { return math.Atan2(x, -2) }},
	} {
		for _, x := range inputs {
			got, want := pair[0](x), pair[1](x)
			if got != want && !(math.IsNaN(got) && math.IsNaN(want)) && !(math.Abs(got/want-1) < 1e-12) {
				t.Errorf("%s at %v: got %v, want %v", name, x, got, want)
			}
		}
	}
}

func TestExactResultsAreExact(t *testing.T) {
	for n := -1074; n <= 1023; n++ {
		if got := Pow(2, float64(n)); got != math.Ldexp(1, n) {
			t.Errorf("2^%d = %v", n, got)
		}
	}
	for n := range 23 {
		if power := math.Pow10(n); Pow(10, float64(n)) != power || Log10(power) != float64(n) {
			t.Errorf("10^%d = %v, whose logarithm is %v", n, Pow(10, float64(n)), Log10(power))
		}
	}
}
