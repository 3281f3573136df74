package stats

import (
	"maps"
	"slices"
	"testing"
	"time"
)

func TestAHistogramIsRightToAFewPercent(t *testing.T) {
	for took := time.Microsecond; took < longest; took += took/50 + 1 {
		var h histogram
		h.add(took)
		exact := float64(took) / float64(time.Microsecond)
		if got := h.read().Percentile(50); got < exact || got > exact*(1+1.0/steps) {
			t.Fatalf("%v reads as %v microseconds", took, got)
		}
	}
}

func TestPercentilesAndDoublings(t *testing.T) {
	var h histogram
	for took, calls := range map[time.Duration]int{1: 10, time.Microsecond: 40, 1001: 40, 64 * time.Microsecond: 9, 1000 * time.Hour: 1} {
		for range calls {
			h.add(took)
		}
	}
	times := h.read()
	for percent, want := range map[float64]float64{0: 1.0 / steps, 50: 1, 99: 64, 100: 1 << doublings} {
		if got := times.Percentile(percent); got != want {
			t.Errorf("p%v is %v, want %v", percent, got, want)
		}
	}
	if got, want := maps.Collect(times.ByDoubling()), (map[int64]int64{1: 50, 2: 90, 64: 99, 1 << doublings: 100}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestASecondHasOneSpikeAndOldOnesAreForgotten(t *testing.T) {
	var l LatencyLog
	l.add("event", Spike{0, 1000})
	for second := range int64(keptSpikes) {
		for _, millis := range []int64{5, 9, 7} {
			l.add("event", Spike{1 + second, millis})
		}
	}
	got := l.All()[0]
	if len(got.Recent) != keptSpikes || got.MaxMillis != 1000 || !slices.Equal(got.Recent[:2], []Spike{{1, 9}, {2, 9}}) {
		t.Errorf("got %+v", got)
	}
}
