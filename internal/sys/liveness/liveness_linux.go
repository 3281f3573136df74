package liveness

import (
	"time"

	"golang.org/x/sys/unix"
)

// hasEnded sees the end even behind bytes that have not been read.
func hasEnded(fd int) bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
	return err == nil && ready > 0
}

// unansweredFor returns how long the peer has been silent, if it has been asked
// repeatedly. The answer to a single packet may still be on its way.
func unansweredFor(fd int) time.Duration {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || max(info.Retransmits, info.Probes) < 3 {
		return 0
	}
	return time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond
}
