//go:build !linux

package rawio

import "net"

// Queued returns 0: only Linux is asked how many bytes the other end has yet to take.
func Queued(net.Conn) int { return 0 }
