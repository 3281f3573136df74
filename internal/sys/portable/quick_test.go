package portable

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestEstimatesAreWellWithinTheirErrorAndChangeNoResult(t *testing.T) {
	for _, f := range []struct {
		name     string
		whole    func(float64) float64
		estimate func(float64) estimate
		series   func(float64) wide
	}{
		{"Sin", Sin, quickSin, func(x float64) wide { sin, _ := sinCos(x); return sin }},
		{"Cos", Cos, quickCos, func(x float64) wide { _, cos := sinCos(x); return cos }},
		{"Asin", Asin, quickAsin, func(x float64) wide { return angle(widen(x), otherLeg(x)) }},
	} {
		random, worst := rand.New(rand.NewPCG(1, 2)), 0.0
		for range 200_000 {
			halfStep := float64(random.IntN(200)) / (2 * stepsARadian)
			nudge := math.Ldexp(random.NormFloat64(), -random.IntN(60))
			x := math.Abs([...]float64{1.6 * random.Float64(), nudge, halfStep + nudge, math.Sin(halfStep) + nudge}[random.IntN(4)])
			want := f.series(x)
			if got := f.whole(x); got != want.hi && !math.IsNaN(want.hi) {
				t.Fatalf("%s(%v) = %v, not %v", f.name, x, got, want.hi)
			}
			if e := f.estimate(x); e.hi > 0 {
				worst = max(worst, math.Abs(wide(e).sub(want).hi/want.hi))
			}
		}
		t.Logf("%s: the worst error is 2^%.1f", f.name, math.Log2(worst))
		if worst > estimateError/4 {
			t.Errorf("%s comes too near to the bound", f.name)
		}
	}
}
