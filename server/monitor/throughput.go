package monitor

import (
	"context"
	"math"
	"sync"
	"time"
)

// keptSamples, at one a second, make five minutes.
const keptSamples = 300

// throughput is the recent rate of commands, so that the graph on the status page has a history when it opens.
type throughput struct {
	mu    sync.Mutex
	rates []float64 // oldest first
}

// follow samples a count each second, until ctx ends.
func (t *throughput) follow(ctx context.Context, count func() int64) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for before, since := count(), time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		after, now := count(), time.Now()
		// CONFIG RESETSTAT takes the count back.
		rate := math.Round(float64(max(after-before, 0)) / max(now.Sub(since), time.Millisecond).Seconds())
		before, since = after, now
		t.mu.Lock()
		t.rates = append(t.rates[max(0, len(t.rates)+1-keptSamples):], rate)
		t.mu.Unlock()
	}
}

func (t *throughput) recent() []float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return append([]float64{}, t.rates...)
}
