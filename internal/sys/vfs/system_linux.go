package vfs

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func (f systemFile) SyncData() error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); err != syscall.EINTR {
			return err
		}
	}
}

// WriteBack avoids the journal and the flush of the disk's cache that a sync would cost.
func (f systemFile) WriteBack() error {
	err := unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // as in some sandboxes
		return f.Sync()
	}
	return os.NewSyscallError("sync_file_range", err)
}

// blockBytes is the unit of the counts. On Linux, Bsize is only the best size for a write.
func blockBytes(stat *syscall.Statfs_t) int64 { return stat.Frsize }
