// Package portable has the elementary functions, with the same result on every
// processor. Those of package math differ in the last bit: some are in assembly,
// and in the rest the compiler may fuse a product with a sum.
//
// They work in double precision twice over, so a result is nearly always the
// nearest float64, and none takes much more than half a microsecond.
package portable

import "math"

var (
	ln2  = wide{0.6931471805599453, 2.3190468138462996e-17}
	ln10 = wide{2.302585092994046, -2.1707562233822494e-16}

	// expSeries is (exp(x)-1)/x.
	expSeries = reciprocals(18, func(n float64, previous wide) wide { return previous.mul(widen(n + 1)) })
)

// expParts returns exp(x) as (1+fraction) * 2^power.
func expParts(x wide) (fraction wide, power int) {
	const pastAnyFloat = 800
	if math.Abs(x.hi) > pastAnyFloat {
		x = widen(math.Copysign(pastAnyFloat, x.hi))
	}
	k := math.Round(x.hi / ln2.hi)
	rest := x.sub(ln2.mul(widen(k)))
	return expSeries.at(rest).mul(rest), int(k)
}

// scaledExp returns exp(x) * 2^shift.
func scaledExp(x wide, shift int) float64 {
	fraction, power := expParts(x)
	return math.Ldexp(fraction.add(one).hi, power+shift)
}

// Exp returns e to the power x.
func Exp(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	return scaledExp(widen(x), 0)
}

func log(x float64) wide {
	m, power := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, power = m+m, power-1
	}
	z := sum(m, -1).div(sum(m, 1))
	return odd.at(z.mul(z)).mul(z.add(z)).add(ln2.mul(widen(float64(power))))
}

func isPositive(x float64) bool { return x > 0 && !math.IsInf(x, 1) }

// Log returns the natural logarithm of x.
func Log(x float64) float64 {
	if !isPositive(x) {
		return math.Log(x) // an infinity or NaN
	}
	return log(x).hi
}

// Log10 returns the decimal logarithm of x.
func Log10(x float64) float64 {
	if !isPositive(x) {
		return math.Log(x)
	}
	return log(x).div(ln10).hi
}

// Pow returns x to the power y, with the special cases of math.Pow.
func Pow(x, y float64) float64 {
	isWhole := y == math.Trunc(y)
	if !isPositive(math.Abs(x)) || !isPositive(math.Abs(y)) || (x < 0 && !isWhole) {
		return math.Pow(x, y) // zero, one, an infinity or NaN
	}
	if x < 0 {
		if half := float64(y / 2); half == math.Trunc(half) {
			return Pow(-x, y)
		}
		return -Pow(-x, y)
	}
	// Whole powers are multiplied out, so that the exact ones are exact.
	if _, power := math.Frexp(x); isWhole && math.Abs(y)*(math.Abs(float64(power))+1) < 900 {
		return wholePower(widen(x), int(y)).hi
	}
	const pastAnyExponent = 1e30
	return scaledExp(log(x).mul(widen(max(-pastAnyExponent, min(y, pastAnyExponent)))), 0)
}

func wholePower(x wide, n int) wide {
	if n < 0 {
		return one.div(wholePower(x, -n))
	}
	result := one
	for ; n > 0; n, x = n/2, x.mul(x) {
		if n%2 == 1 {
			result = result.mul(x)
		}
	}
	return result
}

// Beyond hyperbolicEdge, exp(-x) is nothing beside exp(x).
const hyperbolicEdge = 40

// hyperbolic returns twice sinh(x) and twice cosh(x), for x up to the edge.
func hyperbolic(x float64) (sinh, cosh wide) {
	grown, power := expParts(widen(x)) // exp(x)-1, which keeps the digits of a small x
	if power != 0 {
		grown = grown.add(one).mul(widen(math.Ldexp(1, power))).sub(one)
	}
	exp := grown.add(one)
	return grown.add(grown.div(exp)), exp.add(one.div(exp))
}

// Sinh returns the hyperbolic sine of x.
func Sinh(x float64) float64 {
	if math.IsNaN(x) {
		return x
	} else if math.Abs(x) > hyperbolicEdge {
		return math.Copysign(scaledExp(widen(math.Abs(x)), -1), x)
	}
	sinh, _ := hyperbolic(math.Abs(x))
	return math.Copysign(sinh.hi/2, x)
}

// Cosh returns the hyperbolic cosine of x.
func Cosh(x float64) float64 {
	if x = math.Abs(x); math.IsNaN(x) || x > hyperbolicEdge {
		return Sinh(x)
	}
	_, cosh := hyperbolic(x)
	return cosh.hi / 2
}

// Tanh returns the hyperbolic tangent of x.
func Tanh(x float64) float64 {
	if math.IsNaN(x) {
		return x
	}
	sinh, cosh := hyperbolic(min(math.Abs(x), hyperbolicEdge))
	return math.Copysign(sinh.div(cosh).hi, x)
}
