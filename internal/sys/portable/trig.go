package portable

import "math"

const (
	halfPiTail = -1.4973849048591698e-33 // what halfPi lacks

	// Below tiny, x is its own sine, tangent and arc tangent.
	tiny = 0x1p-40
	// LargeAngle is where angles stop being reduced exactly. A larger one is first
	// taken modulo 2π as a float64 has it, which is slow, and changes the result.
	LargeAngle = 0x1p50
)

var (
	halfPi = wide{1.5707963267948966, 6.123233995736766e-17}

	// sineSeries is sin(x)/x, in -x².
	sineSeries = reciprocals(12, func(n float64, previous wide) wide {
		return previous.mul(widen(max(1, (n+n)*(n+n+1))))
	})
)

func sinCos(x float64) (sin, cos wide) {
	if math.Abs(x) > LargeAngle {
		x = math.Mod(x, 2*math.Pi)
	}
	if math.IsNaN(x) || math.Abs(x) < tiny {
		return widen(x), widen(1 + (x - x))
	}
	k := math.Round(x / halfPi.hi)
	rest := widen(x).sub(product(k, halfPi.hi)).sub(product(k, halfPi.lo)).sub(product(k, halfPiTail))
	sin = sineSeries.at(rest.mul(rest).neg()).mul(rest)
	cos = one.sub(sin.mul(sin)).sqrt()
	for range int64(k) & 3 {
		sin, cos = cos, sin.neg()
	}
	return sin, cos
}

// Sin returns the sine of x radians.
func Sin(x float64) float64 {
	if sin, isSure := quickSin(math.Abs(x)).rounded(); isSure {
		return math.Copysign(sin, x)
	}
	sin, _ := sinCos(x)
	return sin.hi
}

// Cos returns the cosine of x radians.
func Cos(x float64) float64 {
	if cos, isSure := quickCos(math.Abs(x)).rounded(); isSure {
		return cos
	}
	_, cos := sinCos(x)
	return cos.hi
}

// Tan returns the tangent of x radians.
func Tan(x float64) float64 {
	if math.Abs(x) < tiny {
		return x
	}
	sin, cos := sinCos(x)
	return sin.div(cos).hi
}

// angle returns that of the point (x, y), from 0 to π. y is not negative, and the
// larger of the two is near 1.
func angle(y, x wide) wide {
	if x.hi < 0 {
		return halfPi.add(halfPi).sub(angle(y, x.neg()))
	} else if y.hi > x.hi {
		return halfPi.sub(angle(x, y))
	}
	t := y.div(x)
	if t.hi < tiny {
		return t
	}
	for range 2 { // each halves the angle
		t = t.div(one.add(one.add(t.mul(t)).sqrt()))
	}
	return odd.at(t.mul(t).neg()).mul(t).mul(widen(4))
}

// Atan2 returns the angle of the point (x, y), with the special cases of math.Atan2.
func Atan2(y, x float64) float64 {
	if !isPositive(math.Abs(x)) || !isPositive(math.Abs(y)) {
		return math.Atan2(y, x) // a constant
	}
	_, power := math.Frexp(max(math.Abs(x), math.Abs(y)))
	return math.Copysign(angle(widen(math.Ldexp(math.Abs(y), -power)), widen(math.Ldexp(x, -power))).hi, y)
}

// Atan returns the arc tangent of x.
func Atan(x float64) float64 { return Atan2(x, 1) }

// otherLeg returns the square root of 1-x², which is NaN if x is beyond ±1.
func otherLeg(x float64) wide { return sum(1, x).mul(sum(1, -x)).sqrt() }

// Asin returns the arc sine of x.
func Asin(x float64) float64 {
	asin, isSure := quickAsin(math.Abs(x)).rounded()
	if !isSure {
		asin = angle(widen(math.Abs(x)), otherLeg(x)).hi
	}
	return math.Copysign(asin, x)
}

// Acos returns the arc cosine of x.
func Acos(x float64) float64 { return angle(otherLeg(x), widen(x)).hi }
