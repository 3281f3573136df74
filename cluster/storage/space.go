package storage

import (
	"fmt"
	"syscall"

	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// A snapshot leaves free a share of its own size, up to what two segments of the log
// take. A fixed amount would forbid the small snapshot that lets a large log be deleted.
const (
	reserveFraction = 4
	maxReserveBytes = 32 * limits.MiB
)

// Space measures the file system that holds the directory.
func (d *Dir) Space() (vfs.Space, error) { return d.disk.Space(d.path) }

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
	if space, err := s.fs.Space(s.dir); err == nil && space.FreeBytes < needed { // else the writes will tell
		return fmt.Errorf("%w: a snapshot of at least %d bytes does not fit in %s, which has %d free",
			syscall.ENOSPC, size, s.dir, space.FreeBytes+written)
	}
	return nil
}
