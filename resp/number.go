package resp

import (
	"math"
	"strconv"
)

// ParseInt reads an integer in its one canonical form: no plus sign, spaces or
// leading zeros. Only such a string counts as an integer in the protocol.
func ParseInt(s string) (int64, bool) {
	digits := s
	if len(s) > 1 && s[0] == '-' {
		digits = s[1:]
	}
	if s != "0" && (digits == "" || len(digits) > 19 || digits[0] < '1' || digits[0] > '9') {
		return 0, false
	}
	n, err := strconv.ParseInt(s, 10, 64)
	return n, err == nil
}

// longestDouble is more than the length of any double that is printed.
const longestDouble = 32

// FormatDouble prints f as Redis 7.2 does, in digits that read back as f.
func FormatDouble(f float64) string { return string(appendDouble(make([]byte, 0, longestDouble), f)) }

func appendDouble(b []byte, f float64) []byte {
	if math.IsNaN(f) {
		return append(b, "nan"...)
	}
	if math.Signbit(f) {
		b, f = append(b, '-'), -f
	}
	switch {
	case math.IsInf(f, 1):
		return append(b, "inf"...)
	case f == math.Trunc(f) && f <= 1<<62:
		return strconv.AppendInt(b, int64(f), 10)
	}
	significand, exp := grisu(f)
	digits := strconv.AppendUint(make([]byte, 0, longestDouble), significand, 10)
	point := len(digits) + exp // how many of the digits come before it
	magnitude := point - 1
	switch {
	case 0 <= exp && exp <= 7:
		return appendZeros(append(b, digits...), exp)
	case exp > 0 || (exp <= -7 && max(magnitude, -magnitude) >= 4):
		return appendScientific(b, digits, magnitude)
	case point <= 0:
		return append(appendZeros(append(b, "0."...), -point), digits...)
	}
	return append(append(append(b, digits[:point]...), '.'), digits[point:]...)
}

func appendZeros(b []byte, count int) []byte {
	for range count {
		b = append(b, '0')
	}
	return b
}

func appendScientific(b, digits []byte, magnitude int) []byte {
	b = append(b, digits[0])
	if len(digits) > 1 {
		b = append(append(b, '.'), digits[1:]...)
	}
	b = append(b, 'e')
	if magnitude >= 0 {
		b = append(b, '+')
	}
	return strconv.AppendInt(b, int64(magnitude), 10)
}
