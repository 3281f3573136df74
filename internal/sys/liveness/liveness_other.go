//go:build !linux

package liveness

import (
	"errors"
	"syscall"
	"time"
)

// hasEnded sees the end only once all before it has been read.
func hasEnded(fd int) bool {
	count, _, err := syscall.Recvfrom(fd, make([]byte, 1), syscall.MSG_PEEK)
	return (err == nil && count == 0) || errors.Is(err, syscall.ECONNRESET)
}

// Only Linux is asked about data that is not acknowledged.
func unansweredFor(int) time.Duration { return 0 }
