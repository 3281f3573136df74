package rawio

import (
	"syscall"
	"unsafe"
)

func read(fd int, p []byte) (int, error) { return call(syscall.SYS_READ, fd, p) }

func write(fd int, p []byte) (int, error) { return call(syscall.SYS_WRITE, fd, p) }

// call never sleeps, so no signal interrupts it.
func call(number uintptr, fd int, p []byte) (int, error) {
	count, _, errno := syscall.RawSyscall(number, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)))
	if errno != 0 {
		return 0, errno
	}
	return int(count), nil
}
