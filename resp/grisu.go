package resp

import (
	"math"
	"math/big"
	"math/bits"
)

// This file is Florian Loitsch's Grisu2. Its digits always read back as the
// same number, but for about one number in a thousand they are not the shortest
// or the closest that do. Redis prints those digits, so strconv will not serve.

// binary is the number frac × 2^exp.
type binary struct {
	frac uint64
	exp  int
}

func (b binary) normalized() binary {
	shift := bits.LeadingZeros64(b.frac)
	return binary{b.frac << shift, b.exp - shift}
}

func (b binary) times(other binary) binary {
	high, low := bits.Mul64(b.frac, other.frac)
	return binary{high + low>>63, b.exp + other.exp + 64}
}

const (
	firstPower = -348
	powerStep  = 8
	powerCount = 87

	// A number is scaled until its exponent is in this range, where its whole
	// part fits 32 bits and its fraction can be multiplied by ten.
	scaledMinExp, scaledMaxExp = -60, -32
)

// powersOfTen holds every eighth one, rounded to 64 bits.
var powersOfTen = func() (powers [powerCount]binary) {
	for i := range powers {
		k := int64(firstPower + i*powerStep)
		exact := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(max(k, -k)), nil))
		if k < 0 {
			exact.Inv(exact)
		}
		f := new(big.Float).SetPrec(64).SetRat(exact)
		powers[i].exp = f.MantExp(f) - 64
		powers[i].frac, _ = f.SetMantExp(f, 64).Uint64()
	}
	return powers
}()

// scaleFor returns 10^k for a k that brings an exponent into range. Sometimes
// two would, and then the first guess decides.
func scaleFor(exp int) (scale binary, k int) {
	i := (int(float64(-exp-powerCount)*(math.Ln2/math.Ln10)) - firstPower) / powerStep
	for exp+powersOfTen[i].exp+64 < scaledMinExp {
		i++
	}
	for exp+powersOfTen[i].exp+64 > scaledMaxExp {
		i--
	}
	return powersOfTen[i], firstPower + i*powerStep
}

// neighbourhood returns a positive number, and the points halfway to the
// float64s below and above it, all with one exponent.
func neighbourhood(f float64) (low, middle, high binary) {
	const fracBits, bias = 52, 1075
	raw := math.Float64bits(f)
	middle = binary{raw & (1<<fracBits - 1), 1 - bias}
	if exp := int(raw >> fracBits); exp > 0 {
		middle = binary{middle.frac | 1<<fracBits, exp - bias}
	}
	high = binary{middle.frac<<1 + 1, middle.exp - 1}.normalized()
	low = binary{middle.frac<<1 - 1, middle.exp - 1}
	if middle.frac == 1<<fracBits { // below a power of two, numbers lie twice as close
		low = binary{middle.frac<<2 - 1, middle.exp - 2}
	}
	return binary{low.frac << (low.exp - high.exp), high.exp}, middle.normalized(), high
}

// grisu returns a positive, finite number as digits × 10^exp.
func grisu(f float64) (digits uint64, exp int) {
	low, middle, high := neighbourhood(f)
	scale, k := scaleFor(high.exp)
	high = high.times(scale)
	top := high.frac - 1 // the products are rounded, so the bounds move in by one
	width, toMiddle := top-(low.times(scale).frac+1), top-middle.times(scale).frac

	// Take the digits of top until what is left of it is within the width.
	point := uint(-high.exp)
	one := uint64(1) << point
	whole, fraction := top>>point, top&(one-1)
	for place, unit := 9, uint64(1e9); unit > 0; place, unit = place-1, unit/10 {
		if rest := whole%unit<<point + fraction; rest <= width {
			return whole/unit - stepsDown(rest, unit<<point, width, toMiddle), place - k
		}
	}
	for digits, exp = whole, -k-1; ; exp-- {
		fraction, width, toMiddle = fraction*10, width*10, toMiddle*10
		digits, fraction = digits*10+fraction>>point, fraction&(one-1)
		if fraction < width {
			return digits - stepsDown(fraction, one, width, toMiddle), exp
		}
	}
}

// stepsDown counts the units by which digits that lie rest below the top can be
// lowered, to come closer to the middle while they stay within the width.
func stepsDown(rest, unit, width, toMiddle uint64) (steps uint64) {
	for rest < toMiddle && width-rest >= unit && (rest+unit < toMiddle || toMiddle-rest > rest+unit-toMiddle) {
		rest += unit
		steps++
	}
	return steps
}
