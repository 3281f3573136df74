package harness

import (
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
)

// Ports come from below the range that the system gives to outgoing connections,
// one of which could otherwise take a port while its node is down.
const (
	lowestPort  = 10_000
	highestPort = 32_767
)

var loopback = [4]byte{127, 0, 0, 1}

// Address returns the loopback address with a port.
func Address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// FreePort returns a TCP port that is the test's until it ends.
func FreePort(t T) int {
	t.Helper()
	return FreePorts(t, 0)
}

// FreePorts returns a base such that the port at each offset from it is the
// test's until it ends. The offsets rise.
func FreePorts(t T, offsets ...int) int {
	t.Helper()
	var err error
	for range 1000 {
		base := lowestPort + rand.IntN(highestPort-lowestPort-offsets[len(offsets)-1])
		var claims []io.Closer
		release := func() {
			for _, claim := range claims {
				_ = claim.Close()
			}
		}
		for _, offset := range offsets {
			var claim io.Closer
			if claim, err = claimPort(base + offset); err != nil {
				break
			}
			claims = append(claims, claim)
		}
		if err == nil {
			t.Cleanup(release)
			return base
		}
		release()
	}
	t.Fatalf("finding a free port: %v", err)
	return 0
}

// claimPort holds the UDP port of the same number. That keeps other test
// processes away, leaves the TCP port free, and ends with this process.
func claimPort(port int) (io.Closer, error) {
	claim, err := net.ListenPacket("udp4", Address(port))
	if err != nil {
		return nil, err
	}
	if err := probeTCP(port); err != nil {
		_ = claim.Close()
		return nil, err
	}
	return claim, nil
}

// probeTCP binds but does not listen: a child forked at this moment keeps a copy
// of the socket for a while, and a listening copy would lock the node out.
func probeTCP(port int) error {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	syscall.CloseOnExec(socket)
	if err := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return err
	}
	return syscall.Bind(socket, &syscall.SockaddrInet4{Port: port, Addr: loopback})
}
