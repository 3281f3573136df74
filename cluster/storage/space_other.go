//go:build !linux

package storage

import "syscall"

func blockBytes(stat *syscall.Statfs_t) int64 { return int64(stat.Bsize) }
