package resp_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

func TestFormatDouble(t *testing.T) {
	for _, c := range []struct {
		f    float64
		want string
	}{
		{0, "0"}, {math.Copysign(0, -1), "-0"}, {math.Inf(1), "inf"}, {math.Inf(-1), "-inf"}, {math.NaN(), "nan"},
		{-1.5, "-1.5"}, {0.1, "0.1"}, {4e18, "4000000000000000000"}, {5e18, "5e+18"},
		{1e23, "99999999999999990000000"}, {1e-6, "0.000001"}, {1e-7, "1e-7"}, {0.00001234, "1.234e-5"},
		{123456789.123456789, "1.2345678912345679e+8"}, {5e-324, "5e-324"}, {math.MaxFloat64, "1.7976931348623157e+308"},
	} {
		if got := resp.FormatDouble(c.f); got != c.want {
			t.Errorf("%g is printed as %s, not %s", c.f, got, c.want)
		}
	}
}

// doubles returns every power of two and of ten with its neighbours, and then
// any bits at all, short decimals, and long ones of everyday size.
func doubles() (all []float64) {
	around := func(f float64) { all = append(all, math.Nextafter(f, 0), f, math.Nextafter(f, math.Inf(1))) }
	for exp := -1074; exp <= 1023; exp++ {
		around(math.Ldexp(1, exp))
	}
	for exp := -323; exp <= 308; exp++ {
		around(math.Pow10(exp))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		if f := math.Float64frombits(random.Uint64()); !math.IsNaN(f) {
			all = append(all, f)
		}
		all = append(all, float64(random.IntN(1e6))*math.Pow10(random.IntN(40)-15), -random.Float64()*math.Pow10(random.IntN(35)-10))
	}
	return all
}

func TestFormatDoubleAgreesWithRedis(t *testing.T) {
	const echoDoubles = `local out = {}
		for i = 1, #ARGV[1], 8 do out[#out+1] = {double = struct.unpack('<d', ARGV[1], i)} end
		return out`
	all := doubles()
	packed, _ := binary.Append(nil, binary.LittleEndian, all)
	printed := realredis.Start(t).Dial(t).Do("EVAL", echoDoubles, "0", string(packed))
	if len(printed.Items) != len(all) {
		t.Fatalf("Redis printed %d of %d: %s", len(printed.Items), len(all), printed.Text)
	}
	for i, f := range all {
		if got, want := resp.FormatDouble(f), printed.Items[i].Text; got != want {
			t.Fatalf("%x is printed as %s, and by Redis as %s", f, got, want)
		}
	}
}

func FuzzFormatDoubleReadsBack(f *testing.F) {
	for _, seed := range []float64{0, 0.1, -1e23, 5e-324, math.MaxFloat64, 1 << 62} {
		f.Add(math.Float64bits(seed))
	}
	f.Fuzz(func(t *testing.T, bits uint64) {
		want := math.Float64frombits(bits)
		text := resp.FormatDouble(want)
		got, err := strconv.ParseFloat(text, 64)
		if err != nil || (math.Float64bits(got) != bits && !math.IsNaN(want)) {
			t.Fatalf("%x is printed as %s, which reads as %x, %v", want, text, got, err)
		}
	})
}

func FuzzParseIntTakesOnlyTheCanonicalForm(f *testing.F) {
	for _, seed := range []string{"", "0", "-0", "-", "+1", "01", " 1", "1 ", "1_0", "-12", "0x1",
		"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		canonical := err == nil && strconv.FormatInt(want, 10) == text
		if got, ok := resp.ParseInt(text); ok != canonical || (ok && got != want) {
			t.Fatalf("ParseInt(%q) = %d, %v", text, got, ok)
		}
	})
}
