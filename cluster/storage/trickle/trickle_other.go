//go:build !linux

package trickle

import (
	"os"
	"syscall"
)

// writeBack is not File.Sync, which on macOS also empties the disk's own cache.
func writeBack(file *os.File) error {
	return os.NewSyscallError("fsync", syscall.Fsync(int(file.Fd())))
}
