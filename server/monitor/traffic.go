package monitor

import (
	"context"
	"math"
	"sync"
	"time"
)

const (
	sampleInterval = time.Second
	// keptSamples make five minutes.
	keptSamples = 300
)

// sample is about a second of this node's work.
type sample struct {
	at time.Time
	// AgeMillis is set when it is reported. A node that is paused takes no samples.
	AgeMillis int64   `json:"ageMillis"`
	PerSecond float64 `json:"perSecond"`
	// Write and Read are the waits for the cluster, and are nil if there were none.
	Write *latency `json:"write"`
	Read  *latency `json:"read"`
}

// traffic keeps recent samples, so that the plots on the status page have a past when it opens.
type traffic struct {
	mu      sync.Mutex
	samples []sample // oldest first
}

// follow samples a count of commands and a meter, until ctx ends.
func (t *traffic) follow(ctx context.Context, count func() int64, meter *Meter) {
	ticker := time.NewTicker(sampleInterval)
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
		t.add(sample{at: now, PerSecond: rate, Write: meter.writes.take(), Read: meter.reads.take()})
	}
}

func (t *traffic) add(s sample) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.samples = append(t.samples[max(0, len(t.samples)+1-keptSamples):], s)
}

func (t *traffic) recent() []sample {
	t.mu.Lock()
	defer t.mu.Unlock()
	recent, now := append([]sample{}, t.samples...), time.Now()
	for i := range recent {
		recent[i].AgeMillis = now.Sub(recent[i].at).Milliseconds()
	}
	return recent
}

// latency sums up some waits.
type latency struct {
	MeanMicros    int64 `json:"meanMicros"`
	SlowestMicros int64 `json:"slowestMicros"`
}

// waits gathers durations between two samples.
type waits struct {
	mu           sync.Mutex
	count        int64
	sum, slowest time.Duration
}

func (w *waits) add(took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count++
	w.sum += took
	w.slowest = max(w.slowest, took)
}

// take sums up the waits since the last call. It returns nil if there were none.
func (w *waits) take() *latency {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.count == 0 {
		return nil
	}
	taken := &latency{w.sum.Microseconds() / w.count, w.slowest.Microseconds()}
	w.count, w.sum, w.slowest = 0, 0, 0
	return taken
}
