package resp

import (
	"math"
	"strconv"
	"strings"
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

// FormatDouble prints f as Redis 7.2 does, in digits that read back as f.
func FormatDouble(f float64) string {
	switch {
	case math.IsNaN(f):
		return "nan"
	case math.Signbit(f):
		return "-" + FormatDouble(-f)
	case math.IsInf(f, 1):
		return "inf"
	case f == math.Trunc(f) && f <= 1<<62:
		return strconv.FormatInt(int64(f), 10)
	}
	significand, exp := grisu(f)
	digits := strconv.FormatUint(significand, 10)
	point := len(digits) + exp // how many of the digits come before it
	magnitude := point - 1
	switch {
	case 0 <= exp && exp <= 7:
		return digits + strings.Repeat("0", exp)
	case exp > 0 || (exp <= -7 && max(magnitude, -magnitude) >= 4):
		return scientific(digits, magnitude)
	case point <= 0:
		return "0." + strings.Repeat("0", -point) + digits
	}
	return digits[:point] + "." + digits[point:]
}

func scientific(digits string, magnitude int) string {
	if len(digits) > 1 {
		digits = digits[:1] + "." + digits[1:]
	}
	if magnitude < 0 {
		return digits + "e" + strconv.Itoa(magnitude)
	}
	return digits + "e+" + strconv.Itoa(magnitude)
}
