package disk

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// birthTick is the coarsest step of the clock that file systems stamp files by.
const birthTick = 10 * time.Millisecond

// identify goes by inode and time of birth. Inodes are used again, so it waits
// until a later file would have a later birth.
func identify(path string) (id, error) {
	var stat unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &stat); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if stat.Mask&unix.STATX_BTIME == 0 {
		return "", fmt.Errorf("the file system of %s keeps no birth times: set TMPDIR to another", path)
	}
	born := time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
	time.Sleep(min(birthTick, birthTick-time.Since(born)))
	return id(fmt.Sprintf("%d-%d", stat.Ino, born.UnixNano())), nil
}
