package logical

import (
	"math"
	"testing"
)

// XCLAIM can date a delivery before the clock began.
func TestAddSaturatesOnlyAtTheTop(t *testing.T) {
	for _, test := range []struct {
		from   Time
		millis int64
		want   Time
	}{
		{5, 7, 12},
		{5, -7, -2},
		{-5, 7, 2},
		{5, math.MaxInt64, math.MaxInt64},
		{-5, math.MaxInt64, math.MaxInt64 - 5},
	} {
		if got := test.from.Add(test.millis); got != test.want {
			t.Errorf("%d.Add(%d) = %d, want %d", test.from, test.millis, got, test.want)
		}
	}
}
