package client

import (
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
)

// now reads the clock that leases are timed on. It is a variable because no test
// can suspend its machine.
var now = bootclock.Now

// nextLook returns a channel that fires at an instant, or sooner. Go's timers do
// not count a suspension, so the caller must look at the clock and wait again.
func nextLook(at bootclock.Instant) <-chan time.Time {
	return time.After(min(at.Sub(now()), bootclock.PollEvery))
}
