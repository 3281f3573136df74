//go:build !linux

package vfs

import (
	"os"
	"syscall"
)

func (f systemFile) SyncData() error { return f.Sync() }

// WriteBack is not File.Sync, which on macOS also empties the disk's own cache.
func (f systemFile) WriteBack() error {
	return os.NewSyscallError("fsync", syscall.Fsync(int(f.Fd())))
}

func blockBytes(stat *syscall.Statfs_t) int64 { return int64(stat.Bsize) }
