package trickle

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// writeBack spares each piece the journal and the flush that a sync would cost it.
func writeBack(file *os.File) error {
	err := unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // as in some sandboxes
		return file.Sync()
	}
	return os.NewSyscallError("sync_file_range", err)
}
