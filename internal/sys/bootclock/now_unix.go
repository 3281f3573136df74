//go:build linux || darwin

package bootclock

import "golang.org/x/sys/unix"

// Now reads the clock.
func Now() Instant {
	var t unix.Timespec
	if err := unix.ClockGettime(clockID, &t); err != nil {
		panic(err) // only for a clock that does not exist
	}
	return Instant(t.Nano())
}
