package storage

import "syscall"

// blockBytes is the unit of the counts. On Linux, Bsize is only the best size for a write.
func blockBytes(stat *syscall.Statfs_t) int64 { return stat.Frsize }
