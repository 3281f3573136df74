package storage

import (
	"github.com/latchkey-kv/latchkey/cluster/storage/wal"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// Disk is what a data directory lies on. The package reaches its files in no other way.
type Disk interface {
	vfs.FS
	// OpenBolt opens raft.db, or creates it. Bolt maps a real file into memory, so it cannot
	// go through an FS. For the log store Bolt, the result must be a raft.LogStore too.
	OpenBolt(path string, readOnly bool) (vfs.KeyValues, error)
	// FirstSegmentBytes is the size of the log's first segment, from which the sizes of the
	// others follow. It is part of the format, so only a simulated disk may have its own.
	FirstSegmentBytes() int64
}

// SystemDisk is the real Disk.
type SystemDisk struct{ vfs.System }

// FirstSegmentBytes implements Disk.
func (SystemDisk) FirstSegmentBytes() int64 { return wal.FirstSegmentBytes }
