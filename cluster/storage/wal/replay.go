package wal

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

var errMissing = errors.New("it is missing")

// tail is the end of the log as a replay finds it, which the last run may not have synced.
type tail struct {
	// These describe the last whole batch: its header, its segment, its first sector and its bytes.
	header  header
	segment *segment
	begin   int64
	content []byte
	// sectors is the size of the active segment's file.
	sectors int64
	// preallocated are the segments after the active one, which were being made ahead of need.
	preallocated []uint64
}

// replay reads the folder, and changes nothing.
func (s *Store) replay() (end tail, _ error) {
	numbers, err := s.folder.list()
	if err != nil {
		return end, err
	}
	if len(numbers) == 0 {
		return end, s.missing(0)
	}
	for number := numbers[0]; len(s.segments) == 0 || s.used >= s.active().capacity; number++ {
		if _, found := slices.BinarySearch(numbers, number); !found {
			return end, s.missing(number)
		}
		if err := s.replaySegment(number, &end); err != nil {
			return end, err
		}
	}
	if end.header.first < s.table.first || (end.segment == nil && numbers[0] > 0) {
		return end, s.missing(max(numbers[0], 1) - 1)
	}
	end.preallocated = numbers[len(s.segments):]
	for _, number := range end.preallocated {
		if err := s.checkBlank(number); err != nil {
			return end, err
		}
	}
	return end, nil
}

// rewrite readies the end of the log for the next batch.
//
// A sync alone would not do. When one fails, Linux marks the pages clean: the next run
// reads them from the cache, and no sync ever sends them to the disk. Every batch is
// synced before the next is begun, so only two things can be in such pages: the last batch,
// and the zeros with which an earlier start covered a torn batch. Both are written again.
func (s *Store) rewrite(end tail) error {
	for _, number := range end.preallocated {
		if err := s.folder.remove(number); err != nil {
			return err
		}
	}
	if end.segment != nil {
		w := sectorWriter{segment: end.segment, batch: end.begin, next: end.begin}
		w.write(end.content)
		if err := w.finish(); err != nil {
			return err
		}
	}
	return errors.Join(s.active().blank(s.used, end.sectors, always), s.folder.sync())
}

func (s *Store) missing(number uint64) error {
	return &DamageError{s.folder.pathOf(number), errMissing}
}

// replaySegment makes a segment the active one, and applies its whole batches.
// Whatever is written after those is a torn batch.
func (s *Store) replaySegment(number uint64, end *tail) error {
	opened, err := s.folder.openSegment(number)
	if err != nil {
		return err
	}
	s.segments = append(s.segments, opened)
	sectors, written, err := opened.scan()
	if err != nil {
		return err
	}
	end.sectors = int64(len(sectors) / sectorBytes)
	if end.sectors < opened.capacity {
		return opened.damaged(errors.New("it has been cut short"))
	}
	for s.used = 0; s.used < written; {
		h, batch, err := nextBatch(sectors[s.used*sectorBytes:written*sectorBytes], s.used)
		if errors.Is(err, errTorn) {
			break
		}
		var places []place
		if err == nil {
			places, err = placesIn(batch, number, s.used)
		}
		if err != nil {
			return opened.damaged(fmt.Errorf("sector %d: %w", s.used, err))
		}
		s.table.apply(h, places)
		end.header, end.segment, end.begin, end.content = h, opened, s.used, batch
		s.used += sectorsFor(h.size)
	}
	return nil
}

// scan reads a segment, checks every sector, and finds where the blank ones at its end begin.
func (s *segment) scan() (sectors []byte, written int64, _ error) {
	size, err := s.Size()
	if err != nil {
		return nil, 0, err
	}
	sectors = make([]byte, size-size%sectorBytes)
	if _, err := io.ReadFull(io.NewSectionReader(s, 0, size), sectors); err != nil {
		return nil, 0, s.damaged(err)
	}
	for number := range size / sectorBytes {
		if one := sector(sectors[number*sectorBytes:]); !one.isBlank() {
			if err := one.check(s.number, number); err != nil {
				return nil, 0, s.damaged(err)
			}
			written = number + 1
		}
	}
	return sectors, written, nil
}

var errTorn = errors.New("the batch was never finished")

// nextBatch decodes the batch at the sector begin. It is given all the written sectors from there on.
func nextBatch(sectors []byte, begin int64) (h header, content []byte, err error) {
	var whole int64 // how many of its sectors are there without a gap
	for one := range slices.Chunk(sectors, sectorBytes) {
		if sector(one).isBlank() || sector(one).batch() != begin {
			break
		}
		whole++
	}
	if whole > 0 {
		if h, err = decodeHeader(sectors); err != nil {
			return h, nil, err
		}
		if sectorsFor(h.size) == whole {
			return h, contentOf(sectors[:whole*sectorBytes])[:h.size], nil
		}
	}
	for one := range slices.Chunk(sectors, sectorBytes) {
		if !sector(one).isBlank() && sector(one).batch() != begin {
			return h, nil, errors.New("part of a batch is lost, though a later one is there")
		}
	}
	return h, nil, errTorn
}

// checkBlank makes sure that a segment after the active one is blank.
func (s *Store) checkBlank(number uint64) error {
	next, err := s.folder.openSegment(number)
	if err != nil {
		return err
	}
	_, written, err := next.scan()
	if written > 0 {
		err = s.active().damaged(fmt.Errorf("its end is lost, though the log goes on in %s", nameOf(number)))
	}
	return errors.Join(err, next.Close())
}
