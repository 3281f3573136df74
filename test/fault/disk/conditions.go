package disk

import (
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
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
	// Frozen is Hung, and on a Memory it makes reads and every other call wait as well.
	Frozen
)

func (f Fault) String() string {
	return [...]string{"healthy", "hung", "failing", "failing its syncs", "full", "frozen"}[f]
}

// accepts returns the part of a write that a disk with the fault takes, and the error that it gives.
func (f Fault) accepts(path string, p []byte) ([]byte, error) {
	switch f {
	case Failing:
		return nil, &fs.PathError{Op: "write", Path: path, Err: syscall.EIO}
	case Full:
		return p[:len(p)/2], &fs.PathError{Op: "write", Path: path, Err: syscall.ENOSPC}
	}
	return p, nil
}

// syncError returns the error that a disk with the fault gives for a sync.
func (f Fault) syncError(path string) error {
	if f == Failing || f == FailingSyncs {
		return &fs.PathError{Op: "sync", Path: path, Err: syscall.EIO}
	}
	return nil
}

// pollInterval is how often a call that hangs checks whether the fault is over.
const pollInterval = 5 * time.Millisecond

// Conditions is how a disk behaves now. It holds no pointers, so processes can share it.
type Conditions struct {
	Fault atomic.Int32
	// SnapshotsOnly confines the fault to the folder of snapshots.
	SnapshotsOnly atomic.Bool
	// SyncDelay is added to each sync, as a time.Duration.
	SyncDelay atomic.Int64
	// Grace is how many more writes and syncs succeed before the fault strikes.
	Grace atomic.Int64
	// Struck counts the writes and syncs that have met a fault.
	Struck atomic.Int64
}

// Set gives the disk a fault, or with Healthy ends it.
func (c *Conditions) Set(fault Fault) { c.Fault.Store(int32(fault)) }

func (c *Conditions) faultOf(files Files) Fault {
	if c.SnapshotsOnly.Load() && files != Snapshots {
		return Healthy
	}
	return Fault(c.Fault.Load())
}

// meet returns the fault that a write or a sync meets, once the disk does not hang.
func (c *Conditions) meet(current func() Fault) Fault {
	fault := current()
	if fault == Healthy || c.Grace.Add(-1) >= 0 {
		return Healthy
	}
	c.Struck.Add(1)
	for ; fault == Hung || fault == Frozen; fault = current() {
		time.Sleep(pollInterval)
	}
	return fault
}

// Files is a part of a data directory.
type Files int

// The parts.
const (
	// AnyFile is all of it. It is also the part of what belongs to no other, such as the directory itself.
	AnyFile Files = iota
	// Identity is identity.json.
	Identity
	// Generations is generations.json.
	Generations
	// Stable is raft.db, with the term and the vote.
	Stable
	// Log is the folder of segments.
	Log
	// Snapshots is the folder of snapshots.
	Snapshots
)

var fileNames = [...]string{
	AnyFile: "any file", Identity: "identity.json", Generations: "generations.json", Stable: "raft.db", Log: "wal", Snapshots: "snapshots",
}

func (f Files) String() string { return fileNames[f] }

// filesAt returns the part that a path belongs to.
func filesAt(path string) Files {
	for name := range strings.SplitSeq(strings.TrimSuffix(path, ".new"), string(filepath.Separator)) {
		for files := Identity; files <= Snapshots; files++ {
			if name == fileNames[files] {
				return files
			}
		}
	}
	return AnyFile
}
