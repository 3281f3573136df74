package info

import (
	"context"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/process"
	"github.com/latchkey-kv/latchkey/internal/sys/sched"
)

const sampleInterval = time.Second

// counts is those of which INFO gives a rate, at one moment of the server's uptime.
type counts struct {
	at                      time.Duration
	commands, input, output int64
}

// samples is what INFO must remember, for its rates and its peak.
type samples struct {
	mu sync.Mutex
	// A rate is measured from the earlier sample to the present, and so over one to two intervals.
	earlier, later counts
	peakHeap       int64
}

// Sample keeps the samples up to date, until ctx ends.
func (s *Sources) Sample(ctx context.Context) {
	for sched.Sleep(ctx, sampleInterval) {
		s.samples.add(s.counts())
		s.samples.peakWith(process.HeapBytes())
	}
}

func (s *Sources) counts() counts {
	return counts{s.Stats.Uptime(), s.Stats.Calls(), s.Stats.InputBytes.Load(), s.Stats.OutputBytes.Load()}
}

func (s *samples) add(now counts) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.earlier, s.later = s.later, now
}

// restart follows a reset of the counts.
func (s *samples) restart(now counts) {
	s.add(now)
	s.add(now)
}

// rates returns by how much the counts have lately risen in a second.
func (s *samples) rates(now counts) (commands, input, output float64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seconds := max(now.at-s.earlier.at, sampleInterval).Seconds()
	rate := func(after, before int64) float64 { return float64(max(after-before, 0)) / seconds }
	return rate(now.commands, s.earlier.commands), rate(now.input, s.earlier.input), rate(now.output, s.earlier.output)
}

// peakWith takes in a size of the heap, and returns the largest so far.
func (s *samples) peakWith(heap int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peakHeap = max(s.peakHeap, heap)
	return s.peakHeap
}
