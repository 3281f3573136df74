package stats

import (
	"iter"
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// A histogram splits each doubling of time into steps buckets, so it is right to about 3%.
// It counts in ticks, of which steps make a microsecond.
const (
	stepBits = 5
	steps    = 1 << stepBits
	// doublings from a microsecond make over two minutes, and a longer time counts as that.
	doublings = 27
	buckets   = (1 + doublings) * steps
	longest   = time.Microsecond << doublings
)

// histogram counts durations. It takes no lock.
type histogram [buckets]atomic.Int64

func (h *histogram) add(took time.Duration) {
	below := uint64((min(took, longest)*steps - 1) / time.Microsecond) // the whole ticks that are less than took
	shift := max(bits.Len64(below)-1-stepBits, 0)
	h[shift*steps+int(below>>shift)].Add(1)
}

// upperMicros returns the longest time that a bucket counts.
func upperMicros(bucket int) float64 {
	shift := max(bucket/steps-1, 0)
	return float64((bucket-shift*steps+1)<<shift) / steps
}

func (h *histogram) read() (times Times) {
	if h == nil {
		return times
	}
	times.cumulative = make([]int64, buckets)
	for i := range h {
		times.Count += h[i].Load()
		times.cumulative[i] = times.Count
	}
	return times
}

// Times is how long some calls have taken.
type Times struct {
	Count      int64
	cumulative []int64
}

// Percentile returns the microseconds within which a percentage of the calls have ended.
func (t Times) Percentile(percent float64) float64 {
	rank := max(int64(math.Ceil(percent*float64(t.Count)/100)), 1)
	for bucket, count := range t.cumulative {
		if count >= rank {
			return upperMicros(bucket)
		}
	}
	return 0
}

// ByDoubling yields 1, 2, 4 and so on microseconds, with how many calls took no longer. It skips those that add no call.
func (t Times) ByDoubling() iter.Seq2[int64, int64] {
	return func(yield func(micros, calls int64) bool) {
		var before int64
		for bucket := steps - 1; before < t.Count; bucket += steps {
			calls := t.cumulative[bucket]
			if calls > before && !yield(int64(upperMicros(bucket)), calls) {
				return
			}
			before = calls
		}
	}
}
