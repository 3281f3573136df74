package client

import (
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
)

var suspended atomic.Int64

func init() {
	now = func() bootclock.Instant { return bootclock.Now().Add(time.Duration(suspended.Load())) }
}

// Suspend does what a suspension of the machine does: the boot clock moves on, while
// Go's monotonic clock and its timers stay where they are.
func Suspend(d time.Duration) { suspended.Add(int64(d)) }
