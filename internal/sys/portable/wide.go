package portable

import "math"

// wide is a number of about 106 bits, as the sum of two float64s of which the
// first is that sum, rounded.
//
// Every product here is either converted to float64, which keeps the compiler
// from fusing it with a sum, or is an explicit FMA, which is exact everywhere.
type wide struct{ hi, lo float64 }

var one = wide{hi: 1}

func widen(x float64) wide { return wide{hi: x} }

// sum returns a+b exactly.
func sum(a, b float64) wide {
	s := a + b
	fromB := s - a
	return wide{s, (a - (s - fromB)) + (b - fromB)}
}

// product returns a*b exactly.
func product(a, b float64) wide {
	p := float64(a * b)
	return wide{p, math.FMA(a, b, -p)}
}

// normal returns hi+lo, where lo is the smaller.
func normal(hi, lo float64) wide {
	s := hi + lo
	return wide{s, lo - (s - hi)}
}

func (a wide) neg() wide { return wide{-a.hi, -a.lo} }

func (a wide) add(b wide) wide {
	s := sum(a.hi, b.hi)
	return normal(s.hi, s.lo+(a.lo+b.lo))
}

func (a wide) sub(b wide) wide { return a.add(b.neg()) }

func (a wide) mul(b wide) wide {
	p := product(a.hi, b.hi)
	return normal(p.hi, math.FMA(a.hi, b.lo, math.FMA(a.lo, b.hi, p.lo)))
}

func (a wide) div(b wide) wide {
	q := a.hi / b.hi
	return normal(q, a.sub(b.mul(widen(q))).hi/b.hi)
}

func (a wide) sqrt() wide {
	if a.hi == 0 {
		return a
	}
	root := math.Sqrt(a.hi)
	return normal(root, a.sub(product(root, root)).hi/(root+root))
}

// series is the coefficients of a polynomial, from the constant up.
type series []wide

// reciprocals returns the series whose term n is 1/denominator(n), for the
// previous term's denominator.
func reciprocals(terms int, denominator func(n float64, previous wide) wide) series {
	s, previous := make(series, terms), one
	for n := range s {
		previous = denominator(float64(n), previous)
		s[n] = one.div(previous)
	}
	return s
}

func (s series) at(x wide) (y wide) {
	for i := len(s) - 1; i >= 0; i-- {
		y = y.mul(x).add(s[i])
	}
	return y
}

// odd is 1 + x/3 + x²/5 …, which logarithms and arc tangents share.
var odd = reciprocals(16, func(n float64, _ wide) wide { return widen(n + n + 1) })
