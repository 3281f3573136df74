package reclaim

import (
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"
)

func collections() uint64 {
	sample := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// running gives a test a Reclaimer, and a way to ask how often it collects in
// the next minute of a simulated clock.
func running(t *testing.T, test func(r *Reclaimer, collects func() uint64)) {
	synctest.Test(t, func(t *testing.T) {
		r := New()
		go r.Run(t.Context())
		test(r, func() uint64 {
			before := collections()
			time.Sleep(time.Minute)
			return collections() - before
		})
	})
}

func TestALargeValueIsFreedOnceNoSnapshotHoldsIt(t *testing.T) {
	running(t, func(r *Reclaimer, collects func() uint64) {
		release := r.Hold()
		r.Discarded(2, 1<<30)
		if n := collects(); n != 0 || r.Stats() != (Stats{Pending: 2}) {
			t.Errorf("while held: %d collections, %+v", n, r.Stats())
		}
		release()
		if n := collects(); n != 1 || r.Stats() != (Stats{Freed: 2}) {
			t.Errorf("once released: %d collections, %+v", n, r.Stats())
		}
	})
}

func TestManySmallDeletionsCountOnceTheyAddUp(t *testing.T) {
	running(t, func(r *Reclaimer, collects func() uint64) {
		r.Resized(100 << 20)
		r.Resized(95 << 20)
		if n := collects(); n != 0 {
			t.Errorf("%d collections for a twentieth", n)
		}
		r.Resized(20 << 20)
		if n := collects(); n != 1 {
			t.Errorf("%d collections for four fifths", n)
		}
	})
}
