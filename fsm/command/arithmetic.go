package command

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// INCRBYFLOAT and HINCRBYFLOAT compute in the 80-bit long double of amd64, as
// Redis does there: that is why 0.1 and 0.2 make 0.3. Package big gives the same
// digits on any machine.
const (
	longDoubleBits     = 64
	longDoubleDecimals = 17

	// The range of exponents, as big.Float.MantExp counts them.
	longDoubleMaxExp = 16384
	longDoubleMinExp = -16444

	// longDoubleTextBytes is the longest text that is read as a number. The
	// largest long double, written out, is shorter.
	longDoubleTextBytes = 5*1024 - 1
	// No digits within that length bring a larger written exponent back in range.
	longDoubleMaxWrittenExp = 4*longDoubleTextBytes - longDoubleMinExp
)

// NewLongDouble returns 0 as a long double.
func NewLongDouble() *big.Float { return new(big.Float).SetPrec(longDoubleBits) }

// ParseLongDouble parses a number, which may be infinite.
func ParseLongDouble(c *Call, text string, err Error) *big.Float {
	f, ok := readLongDouble(text)
	if !ok {
		c.Spend(2 * longDoubleMaxWrittenExp) // it may be out of range, which is slow to find
		c.Fail(err)
	}
	exp := f.MantExp(nil)
	c.Spend(4*writeSteps + 4*len(text) + 2*max(exp, -exp))
	return f
}

// readLongDouble is ParseFloat with the range and precision of a long double.
func readLongDouble(s string) (*big.Float, bool) {
	if len(s) > longDoubleTextBytes || strings.Contains(s, "_") {
		return nil, false
	}
	s, digits, exponent := splitFloat(s)
	rough, err := strconv.ParseFloat(s, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax) || math.IsNaN(rough):
		return nil, false
	case err == nil && (math.IsInf(rough, 0) || isAllZeros(digits)):
		return NewLongDouble().SetFloat64(rough), true
	}
	if n, _ := strconv.Atoi(exponent); n < -longDoubleMaxWrittenExp || n > longDoubleMaxWrittenExp {
		return nil, false
	}
	exact, ok := new(big.Rat).SetString(s)
	if !ok {
		return nil, false
	}
	f := NewLongDouble().SetRat(exact)
	exp := f.MantExp(nil)
	return f, longDoubleMinExp-1 <= exp && exp <= longDoubleMaxExp
}

// MaxLongDouble returns the greatest long double that is finite.
func MaxLongDouble() *big.Float {
	f := NewLongDouble().SetUint64(math.MaxUint64)
	return f.SetMantExp(f, longDoubleMaxExp-longDoubleBits)
}

// IsFiniteLongDouble reports whether a number is within a long double's range.
func IsFiniteLongDouble(f *big.Float) bool { return !f.IsInf() && f.MantExp(nil) <= longDoubleMaxExp }

// AddLongDoubles returns a sum, as FormatLongDouble writes it.
func AddLongDoubles(c *Call, a, b *big.Float) string {
	if a.IsInf() || b.IsInf() || !IsFiniteLongDouble(a.Add(a, b)) {
		c.Fail("ERR increment would produce NaN or Infinity")
	}
	return FormatLongDouble(a)
}

// FormatLongDouble writes a finite number in decimals, with no exponent and no needless zeros.
func FormatLongDouble(a *big.Float) string {
	if a.MantExp(nil) < -4*longDoubleDecimals {
		return "0" // Text would take milliseconds to give the same
	}
	text := strings.TrimSuffix(strings.TrimRight(a.Text('f', longDoubleDecimals), "0"), ".")
	if text == "-0" {
		return "0"
	}
	return text
}

// Add returns a+b, unless that overflows.
func Add(c *Call, a, b int64) int64 {
	if (b > 0 && a > math.MaxInt64-b) || (b < 0 && a < math.MinInt64-b) {
		c.Fail(ErrOverflow)
	}
	return a + b
}
