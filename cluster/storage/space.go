package storage

import (
	"fmt"
	"io/fs"
	"syscall"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

// A snapshot leaves free a share of its own size, up to what two segments of the log
// take. A fixed amount would forbid the small snapshot that lets a large log be deleted.
const (
	reserveFraction = 4
	maxReserveBytes = 32 * limits.MiB
)

// Space is the size of a file system, and how much of it an ordinary user may still fill.
type Space struct{ FreeBytes, TotalBytes int64 }

// Space measures the file system that holds the directory.
func (d *Dir) Space() (Space, error) { return spaceAt(d.path) }

func spaceAt(path string) (Space, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return Space{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	if stat.Blocks == 0 {
		return Space{}, fmt.Errorf("the file system of %s does not report its size", path)
	}
	return Space{FreeBytes: int64(stat.Bavail) * blockBytes(&stat), TotalBytes: int64(stat.Blocks) * blockBytes(&stat)}, nil
}

// Admit fails a snapshot of a known size before any of it is written, if it would not fit.
func (s *Snapshots) Admit(size int64) error {
	if err := s.checkRoom(size, 0); err != nil {
		return s.failed(err)
	}
	return nil
}

// checkRoom returns an error if a snapshot of some size, of which a part is already
// written, would leave too little room for the log.
func (s *Snapshots) checkRoom(size, written int64) error {
	needed := size - written + min(size/reserveFraction, maxReserveBytes)
	if space, err := spaceAt(s.dir); err == nil && space.FreeBytes < needed { // else the writes will tell
		return fmt.Errorf("%w: a snapshot of at least %d bytes does not fit in %s, which has %d free",
			syscall.ENOSPC, size, s.dir, space.FreeBytes+written)
	}
	return nil
}
