// Package reclaim gives the memory of deleted data back to the system.
//
// The state machine only unlinks. Go's collector does the freeing, but on a
// quiet node it would not run for minutes, and would keep the pages for longer.
// The Reclaimer has it run, off the apply path and at a bounded share of CPU. It
// never touches a value: a snapshot may still be reading it.
package reclaim

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

// Each gain is against the same code without that one constant. The p99 is that of other
// clients, in the benchmark's part "stalls".
const (
	// gather lets the deleting command be answered, and others like it arrive. It is also the
	// shortest time in which fallingBytes is looked for. It lowers a large DEL's p99 by a
	// fifth, which is near that figure's noise.
	gather = 100 * time.Millisecond
	// stagger is the most that is added to that. Every node sees the same deletion, and if
	// a majority collected in step, all clients would wait: the p99 is four times as high.
	stagger = time.Second
	// quiet is how long a node that has grown goes without a write before it gives
	// back the room that it needed to grow in. That is a sixth of its memory.
	quiet = 2 * time.Second

	// A collection costs in proportion to what is still live. One that frees a
	// worthwhile part of that may take a fifth of the time, and others a fiftieth.
	// Beside four million keys, and large values that come and go, worthwhileFraction
	// saves a quarter of the memory, shortRest 45% of the CPU, and longRest 78% of it.
	worthwhileFraction = 8
	shortRest          = 4
	longRest           = 49

	// shrinkBytes is the least that many small deletions must add up to before
	// they are treated like one large one, and the least that counts as growth. It
	// saves a quarter of the CPU of a node whose short queue keeps running empty.
	shrinkBytes = 4 << 20
	// fallingBytes is how much the data must have shrunk since the last look to be still
	// falling. Without it, the p99 of a mass expiry is five times as high.
	fallingBytes = 256 << 10
)

// Stats counts large values.
type Stats struct {
	// Pending have been unlinked, and Freed have also been collected.
	Pending, Freed int64
}

// Reclaimer is one node's background freeing. It is safe for concurrent use.
type Reclaimer struct {
	wake sched.Signal

	mu      sync.Mutex
	stats   Stats
	garbage int64 // bytes discarded since the last collection began
	size    int64
	peak    int64 // the largest size since then
	recent  int64 // the largest since a collection was last considered
	holds   int
	// base is the size when the last collection began. If the data has grown well
	// past that, writtenAt is when the last write was.
	base      int64
	writtenAt time.Time
}

// New returns a Reclaimer that does nothing until it is Run.
func New() *Reclaimer { return &Reclaimer{wake: sched.NewSignal()} }

// Discarded reports that large values have been unlinked.
func (r *Reclaimer) Discarded(values int, bytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stats.Pending += int64(values)
	r.garbage += max(bytes, 1)
	r.wake.Raise()
}

// Resized reports the size of the data, so that a mass expiry or a bulk load is noticed too.
func (r *Reclaimer) Resized(bytes int64) {
	heap.resized(bytes)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.size, r.peak, r.recent = bytes, max(r.peak, bytes), max(r.recent, bytes)
	if shrunk := r.peak - r.size; shrunk > max(shrinkBytes, r.size/2) {
		r.garbage, r.peak = max(r.garbage, shrunk), r.size
		r.wake.Raise()
	}
	if !r.writtenAt.IsZero() {
		r.writtenAt = time.Now()
	} else if r.size-r.base > max(shrinkBytes, r.base/worthwhileFraction) {
		r.writtenAt = time.Now()
		r.wake.Raise()
	}
}

// Hold puts collections off until release is called. It is for a snapshot, which
// keeps everything alive that was there when it began.
func (r *Reclaimer) Hold() (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holds++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.holds--
		r.wake.Raise()
	}
}

// Stats returns the counts so far.
func (r *Reclaimer) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stats
}

// Run collects whenever there is reason to, until ctx ends.
func (r *Reclaimer) Run(ctx context.Context) {
	var ended time.Time
	var took time.Duration
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
			if again == nil {
				again = time.After(gather + rand.N(stagger))
			}
		case <-again:
			again = nil
			values, due, wanted := r.begin(time.Since(ended), took)
			if due {
				start := time.Now()
				heap.collect()
				ended, took = time.Now(), time.Since(start)
				r.finish(values)
			} else if wanted {
				again = time.After(gather + rand.N(stagger))
			}
		}
	}
}

// begin reports whether a collection is wanted, and whether it is due: the last
// one must have been followed by enough rest.
func (r *Reclaimer) begin(rested, lastTook time.Duration) (values int64, due, wanted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	hasGrown := !r.writtenAt.IsZero()
	if r.garbage == 0 && !hasGrown || r.holds > 0 {
		return 0, false, false
	}
	// While keys go one by one, a collection would mostly mark what is about to go.
	isFalling := r.stats.Pending == 0 && r.recent-r.size > fallingBytes
	r.recent = r.size
	isQuiet := hasGrown && time.Since(r.writtenAt) > quiet
	rest := longRest * lastTook
	if isQuiet || r.garbage >= r.size/worthwhileFraction {
		rest = shortRest * lastTook
	}
	if isFalling || rested < rest || r.garbage == 0 && !isQuiet {
		return 0, false, true
	}
	r.garbage, r.peak, r.base, r.writtenAt = 0, r.size, r.size, time.Time{}
	return r.stats.Pending, true, true
}

func (r *Reclaimer) finish(values int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stats.Pending -= values
	r.stats.Freed += values
}
