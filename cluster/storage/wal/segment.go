package wal

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

// Segments double in size from the first to the seventh, so a small log is a small file.
const (
	FirstSegmentBytes   = 256 << 10
	firstSegmentSectors = FirstSegmentBytes / sectorBytes
	doublings           = 6
)

const suffix = ".wal"

// segment is one file of the log.
type segment struct {
	file
	number uint64
	path   string
	// capacity is how many sectors it is made with. The batch that reaches the
	// last of them may run past it, and is followed in the next segment.
	capacity int64
	// reading counts the reads that its removal must wait for.
	reading sync.WaitGroup
}

func nameOf(number uint64) string { return fmt.Sprintf("%012d%s", number, suffix) }

func numberOf(name string) (uint64, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 10, 64)
	return number, err == nil && name == nameOf(number)
}

// shelf makes, opens and removes the segments of a folder.
type shelf struct {
	folder
	firstCapacity int64
}

func (s shelf) openSegment(number uint64) (_ *segment, size int64, _ error) {
	name := nameOf(number)
	file, size, err := s.open(name)
	return &segment{file: file, number: number, path: s.path(name), capacity: s.firstCapacity << min(number, doublings)}, size, err
}

// makeSegment returns a blank segment that will outlive a power cut.
func (s shelf) makeSegment(number uint64, isAwaited func() bool) (*segment, error) {
	made, _, err := s.openSegment(number)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(made.blank(0, made.capacity, isAwaited), s.sync()); err != nil {
		return nil, errors.Join(err, made.Close(), s.remove(nameOf(number))) // a snapshot may need the room
	}
	return made, nil
}

// removeSegments goes one by one, so that a power cut leaves no gap.
func (s shelf) removeSegments(segments []*segment) (err error) {
	for _, old := range segments {
		old.reading.Wait()
		if err == nil {
			err = errors.Join(s.remove(nameOf(old.number)), s.sync())
		}
		if err == nil {
			old.discard()
		} else {
			err = errors.Join(err, old.Close())
		}
	}
	return err
}

var zeros [writeBytes]byte

func always() bool { return true }

// blank syncs each piece, so that appends to another segment never wait behind more
// than one. Once something is waiting for this segment, the rest is one piece.
func (s *segment) blank(from, to int64, isAwaited func() bool) error {
	for at, end := from*sectorBytes, to*sectorBytes; at < end; at += writeBytes {
		if _, err := s.WriteAt(zeros[:min(writeBytes, end-at)], at); err != nil {
			return err
		}
		if at+writeBytes < end && isAwaited() {
			continue
		}
		if err := s.syncData(); err != nil {
			return err
		}
	}
	return nil
}

// read returns the content at a place.
func (s *segment) read(p place) ([]byte, error) {
	begin := p.from / contentBytes
	sectors := make([]byte, (sectorsFor(p.to)-begin)*sectorBytes)
	if _, err := s.ReadAt(sectors, begin*sectorBytes); err != nil {
		return nil, s.damaged(err)
	}
	for i := range int64(len(sectors) / sectorBytes) {
		if err := sector(sectors[i*sectorBytes:]).check(s.number, begin+i); err != nil {
			return nil, s.damaged(err)
		}
	}
	return contentOf(sectors)[p.from-begin*contentBytes : p.to-begin*contentBytes], nil
}

func (s *segment) damaged(cause error) error { return &DamageError{s.path, cause} }
