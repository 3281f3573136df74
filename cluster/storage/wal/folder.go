package wal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
)

// Segments double in size from the first to the seventh, so a small log is a small file.
const (
	// FirstSegmentBytes is the size of the first segment on a real disk.
	FirstSegmentBytes = 256 << 10
	doublings         = 6
)

const suffix = ".wal"

// Folder is where a log keeps its segments.
type Folder struct {
	FS   vfs.FS
	Path string
	// FirstSegmentBytes must be the same each time that a log is opened.
	FirstSegmentBytes int64
	// Discard closes a segment whose removal is synced. It must not wait for the disk.
	Discard func(vfs.File)
}

func (f Folder) pathOf(number uint64) string { return filepath.Join(f.Path, nameOf(number)) }

func nameOf(number uint64) string { return fmt.Sprintf("%012d%s", number, suffix) }

// list returns the numbers of the segments, in order.
func (f Folder) list() (numbers []uint64, _ error) {
	names, err := f.FS.List(f.Path)
	for _, name := range names {
		if number, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 10, 64); err == nil && name == nameOf(number) {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func (f Folder) sync() error { return f.FS.SyncDir(f.Path) }

func (f Folder) remove(number uint64) error { return f.FS.RemoveAll(f.pathOf(number)) }

// openSegment creates the file if it is not there.
func (f Folder) openSegment(number uint64) (*segment, error) {
	path := f.pathOf(number)
	file, err := f.FS.OpenFile(path, os.O_CREATE|os.O_RDWR)
	if err != nil {
		return nil, err
	}
	return &segment{File: file, number: number, path: path, capacity: f.FirstSegmentBytes / sectorBytes << min(number, doublings)}, nil
}

// makeSegment returns a blank segment that will outlive a power cut.
func (f Folder) makeSegment(number uint64, isAwaited func() bool) (*segment, error) {
	made, err := f.openSegment(number)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(made.blank(0, made.capacity, isAwaited), f.sync()); err != nil {
		return nil, errors.Join(err, made.Close(), f.remove(number)) // a snapshot may need the room
	}
	return made, nil
}

// removeSegments syncs each removal before the next, so that a power cut leaves no gap.
func (f Folder) removeSegments(segments []*segment) (err error) {
	for _, old := range segments {
		old.reading.Wait()
		if err == nil {
			err = errors.Join(f.remove(old.number), f.sync())
		}
		if err == nil {
			f.Discard(old.File)
		} else {
			err = errors.Join(err, old.Close())
		}
	}
	return err
}
