package rawio

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// Queued returns how many written bytes the other end has yet to take, or 0 if that is not known.
func Queued(conn net.Conn) (bytes int) {
	if bare, ok := Bare(conn).(syscall.Conn); ok {
		if raw, err := bare.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { bytes, _ = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) })
		}
	}
	return bytes
}
