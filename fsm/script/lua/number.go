package lua

import (
	"math"
	"strconv"
	"strings"
)

const (
	// Spaces are the bytes that C takes for white space.
	Spaces = " \t\n\v\f\r"

	// What it costs to print or read a number. A fraction can take strconv's
	// slow path, which works on hundreds of digits.
	integerTextSteps  = 10
	fractionTextSteps = 50
	extremeTextSteps  = 8000
)

// FormatNumber prints a number as C's %.14g does. The sign of a NaN depends on
// the processor, so every NaN prints as 0/0 does on amd64.
func FormatNumber(f float64) string {
	switch {
	case isSmallInteger(f) && f != 0:
		return strconv.FormatInt(int64(f), 10)
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case math.IsNaN(f):
		return "-nan"
	}
	return strconv.FormatFloat(f, 'g', 14, 64)
}

func isSmallInteger(f float64) bool { return math.Abs(f) < 1e14 && f == math.Trunc(f) }

// ToInt64 drops a number's fraction. Go leaves the result to the processor when
// it is out of range, so this gives what amd64 gives.
func ToInt64(f float64) int64 {
	if f >= -(1<<63) && f < 1<<63 {
		return int64(f)
	}
	return math.MinInt64
}

// ToUint64 is ToInt64 for an unsigned result. Negative numbers wrap.
func ToUint64(f float64) uint64 {
	if f >= 1<<63 {
		return uint64(ToInt64(f-1<<63)) ^ 1<<63
	}
	return uint64(ToInt64(f))
}

// Bits returns a number's IEEE 754 form, with one form for every NaN.
func Bits(f float64) uint64 {
	if math.IsNaN(f) {
		return 0xfff8 << 48
	}
	return math.Float64bits(f)
}

// CString returns what C sees of a string: the bytes before the first zero.
func CString(s string) string {
	s, _, _ = strings.Cut(s, "\x00")
	return s
}

// parseNumber reads all of text as C's strtod does, and says what that cost.
func parseNumber(text string) (f float64, steps int, ok bool) {
	steps = integerTextSteps + 2*len(text)
	if n, isPlain := parsePlainInteger(text); isPlain {
		return float64(n), steps, true
	}
	if !isDecimal(text) {
		text = inGoSyntax(text)
	}
	f, err := strconv.ParseFloat(text, 64)
	ok = (err == nil || math.IsInf(f, 0)) && !strings.Contains(text, "_")
	switch size := math.Abs(f); {
	case err != nil && !ok:
		steps += fractionTextSteps
	case size > 1e30 || (size < 1e-30 && len(text) > len("-0.0")):
		steps += extremeTextSteps
	case len(text) > len("-1.2345678901234567e-10"):
		steps += extremeTextSteps / 8
	}
	return f, steps, ok
}

// isDecimal reports whether a text has only digits, points and minus signs.
func isDecimal(text string) bool {
	for i := range len(text) {
		if b := text[i]; (b < '0' || b > '9') && b != '.' && b != '-' {
			return false
		}
	}
	return true
}

// inGoSyntax rewrites a number that C reads and Go would not.
func inGoSyntax(text string) string {
	text = strings.Trim(CString(text), Spaces)
	if strings.ContainsAny(text, "xX") && !strings.ContainsAny(text, "pP") {
		return text + "p0" // Go wants an exponent on a hexadecimal number
	}
	if strings.EqualFold(text, "-nan") || strings.EqualFold(text, "+nan") {
		return "nan"
	}
	return text
}

// parsePlainInteger reads the commonest numbers, which are a few digits with no zero before them.
func parsePlainInteger(text string) (n int64, ok bool) {
	const exactDigits = 15
	if text == "" || len(text) > exactDigits || (text[0] == '0' && len(text) > 1) {
		return 0, false
	}
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = 10*n + int64(digit)
	}
	return n, true
}

// ToNumber returns the number that v is, or that it spells.
func (s *State) ToNumber(v Value) (float64, bool) {
	if v.kind != KindString {
		return v.Float(), v.kind == KindNumber
	}
	f, steps, ok := parseNumber(v.Text())
	s.Step(steps)
	return f, ok
}

// ToText returns the string that v is, or that a number prints as.
func (s *State) ToText(v Value) (string, bool) {
	if v.kind != KindNumber {
		return v.Text(), v.kind == KindString
	}
	return s.numberText(v.Float()), true
}

func (s *State) numberText(f float64) string {
	if isSmallInteger(f) {
		s.Step(integerTextSteps)
	} else {
		s.Step(fractionTextSteps)
	}
	text := FormatNumber(f)
	s.Alloc(len(text))
	return text
}
