//go:build !linux && !darwin

package bootclock

import "time"

var started = time.Now()

// Now falls back on Go's monotonic clock, which is this process's own.
func Now() Instant { return Instant(time.Since(started)) }
