package trickle

import (
	"os"

	"golang.org/x/sys/unix"
)

// writeBack spares each piece the journal and the flush that a sync would cost it.
func writeBack(file *os.File) error {
	return os.NewSyscallError("sync_file_range", unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT))
}
