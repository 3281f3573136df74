package sim

import (
	"sync"
	"time"
)

// clocks are those of one machine. Its timers keep true time, as synctest has only one clock.
type clocks struct {
	mu         sync.Mutex
	wallOffset time.Duration
	// The monotonic clock showed reading at readAt, and has gained a fraction of the time since.
	reading time.Duration
	readAt  time.Time
	gain    float64
}

func (c *clocks) step(by time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wallOffset += by
}

// wall has no monotonic reading, so any duration that is measured by it shows the steps.
func (c *clocks) wall() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Round(0).Add(c.wallOffset)
}

// boot starts the monotonic clock anew. What it showed before a restart means nothing afterwards.
func (c *clocks) boot(reading time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading, c.readAt = reading, time.Now()
}

func (c *clocks) monotonic() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.read()
}

func (c *clocks) read() time.Duration {
	elapsed := time.Since(c.readAt)
	return c.reading + elapsed + time.Duration(c.gain*float64(elapsed))
}

func (c *clocks) setDrift(gain float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading, c.readAt, c.gain = c.read(), time.Now(), gain
}
