package reclaim

import (
	"runtime"
	"runtime/debug"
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
	heap.isManaged.Store(true)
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

func TestAProcessThatDoesNotManageItsHeapIsNotCollected(t *testing.T) {
	running(t, func(r *Reclaimer, collects func() uint64) {
		heap.isManaged.Store(false)
		r.Discarded(2, 1<<30)
		if n := collects(); n != 0 || r.Stats() != (Stats{Freed: 2}) {
			t.Errorf("%d collections, %+v", n, r.Stats())
		}
	})
}

func TestManySmallDeletionsCountOnceTheyAddUp(t *testing.T) {
	running(t, func(r *Reclaimer, collects func() uint64) {
		r.Resized(100 << 20)
		collects()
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

func TestAMassExpiryIsCollectedWhenItIsOver(t *testing.T) {
	running(t, func(r *Reclaimer, collects func() uint64) {
		r.Resized(1000 << 20)
		collects()
		before := collections()
		for size := int64(1000 << 20); size > 0; size -= 1 << 20 {
			r.Resized(size)
			time.Sleep(20 * time.Millisecond)
		}
		if during, after := collections()-before, collects(); during != 0 || after != 1 {
			t.Errorf("%d collections during it, and %d after", during, after)
		}
	})
}

func TestGrowthIsCollectedOnceAndOnlyWhenWritesPause(t *testing.T) {
	running(t, func(r *Reclaimer, collects func() uint64) {
		before := collections()
		for range 60 {
			r.Resized(100 << 20)
			time.Sleep(time.Second)
		}
		if n := collections() - before; n != 0 {
			t.Errorf("%d collections among the writes", n)
		}
		if n := collects(); n != 1 {
			t.Errorf("%d collections after them", n)
		}
		r.Resized(101 << 20)
		if n := collects(); n != 0 {
			t.Errorf("%d collections for a hundredth more", n)
		}
	})
}

func TestHeadroomShrinksToAQuarterAsTheHeapGrows(t *testing.T) {
	for live, want := range map[int64]int{0: 400, 4 << 20: 400, 32 << 20: 100, 64 << 20: 50, 128 << 20: 25, 1 << 40: 25} {
		if got := percentFor(live, 0); got != want {
			t.Errorf("%d%% for %d bytes, want %d%%", got, live, want)
		}
	}
}

func TestWhatTheDataLosesIsAddedToTheHeadroom(t *testing.T) {
	const ballastBytes = 200 << 20
	ballast := make([]byte, ballastBytes)
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	h := headroom{isLimited: true, isLoaded: true, size: ballastBytes, collectedSize: ballastBytes}
	h.isManaged.Store(true)
	for _, step := range []struct {
		do       func()
		from, to uint64
	}{
		{h.collect, 25, 25},
		{func() { h.resized(ballastBytes - shrinkBytes) }, 25, 25},
		{func() { h.resized(ballastBytes / 2) }, 70, 75},
		{func() { h.resized(0) }, 120, 125},
		{h.collect, mostPercent, mostPercent},
		{func() { h.isLimited = false; debug.SetGCPercent(33); h.collect() }, 33, 33},
	} {
		step.do()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(percent)
		if got := percent[0].Value.Uint64(); got < step.from || got > step.to {
			t.Errorf("at a size of %d it is %d%%, want %d to %d", h.size, got, step.from, step.to)
		}
	}
	runtime.KeepAlive(ballast)
}

func TestTheHeapHasMoreRoomOnlyWhileANodeStarts(t *testing.T) {
	const large = 1 << 30
	var h, blank headroom
	expect := func(when string, got, want int) {
		t.Helper()
		if got != want {
			t.Errorf("%s it is %d%%, want %d%%", when, got, want)
		}
	}
	for range 2 * replayCollections {
		h.noteCollection()
	}
	expect("in the load", h.percent(large), loadPercent)
	h.resized(large)
	for range replayCollections {
		expect("as the replay begins", h.percent(large), 200)
		expect("once the data has doubled", h.percent(2*large), 50)
		h.noteCollection()
	}
	expect("after the replay", h.percent(large), leastPercent)

	blank.resized(0)
	blank.resized(large)
	expect("in a node that started empty", blank.percent(large), leastPercent)
}
