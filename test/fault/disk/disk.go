// Package disk simulates the disk beneath a data directory: one that hangs, fails
// or fills, and that forgets what was not synced when the power goes.
//
// It sits below package syscall, so it sees what the storage code and its
// libraries really do, and they need no seam. The directory itself plays the page
// cache. What has been synced is copied to a folder beside it, the platter, which
// has a record for each file and folder: its bytes, or its list of names.
//
// The rules are POSIX's, and no kinder: bytes are safe once their file is synced,
// and a name once its folder is. A failed sync loses bytes as Linux does: they stay in
// the cache, and no later sync saves them. It needs Linux.
package disk

import (
	"sync/atomic"
)

// Fault is a way for a disk to misbehave.
type Fault int32

// The faults.
const (
	Healthy Fault = iota
	// Hung makes writes and syncs wait until the fault is over.
	Hung
	// Failing gives EIO for writes and syncs.
	Failing
	// FailingSyncs takes writes, and gives EIO for syncs.
	FailingSyncs
	// Full takes half of each write, and gives ENOSPC.
	Full
)

func (f Fault) String() string {
	return [...]string{"healthy", "hung", "failing", "failing its syncs", "full"}[f]
}

// Conditions is how a disk behaves now. It holds no pointers.
type Conditions struct {
	Fault atomic.Int32
	// SnapshotsOnly confines the fault to the folder of snapshots.
	SnapshotsOnly atomic.Bool
	// SyncDelay is added to each sync, as a time.Duration.
	SyncDelay atomic.Int64
	// Grace is how many more calls succeed before the fault strikes.
	Grace atomic.Int64
	// Struck counts the calls that have met a fault.
	Struck atomic.Int64
}
