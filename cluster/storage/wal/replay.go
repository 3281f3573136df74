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
	// The last whole batch has a header, lies in a segment from a sector on, and has content.
	header  header
	segment *segment
	begin   int64
	content []byte
	// sectors is the size of the active segment's file.
	sectors int64
	// spares are the segments that were being made ahead of need.
	spares []uint64
}

// replay reads the folder, and changes nothing.
func (s *Store) replay() (end tail, _ error) {
	names, err := s.shelf.list()
	if err != nil {
		return end, err
	}
	var numbers []uint64
	for _, name := range names {
		if number, ok := numberOf(name); ok {
			numbers = append(numbers, number)
		}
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
	if end.header.first < s.directory.first || (end.segment == nil && numbers[0] > 0) {
		return end, s.missing(max(numbers[0], 1) - 1)
	}
	end.spares = numbers[len(s.segments):]
	for _, spare := range end.spares {
		if err := s.checkSpare(spare); err != nil {
			return end, err
		}
	}
	return end, nil
}

// rewrite readies the end of the log for the next batch.
//
// A sync alone would not do. When one fails, Linux marks the pages clean: the next run
// reads them from the cache, and no sync ever sends them to the disk. Every batch is
// synced before the next is begun, so only the last can be such pages, and the zeros
// with which an earlier start covered a torn one. Both are written again.
func (s *Store) rewrite(end tail) error {
	for _, spare := range end.spares {
		if err := s.shelf.remove(nameOf(spare)); err != nil {
			return err
		}
	}
	if end.segment != nil {
		w := sectorWriter{segment: end.segment, batch: end.begin, next: end.begin, buffer: s.buffer}
		w.write(end.content)
		if err := w.finish(); err != nil {
			return err
		}
	}
	return errors.Join(s.active().blank(s.used, end.sectors, always), s.shelf.sync())
}

func (s *Store) missing(number uint64) error {
	return &DamageError{s.shelf.path(nameOf(number)), errMissing}
}

// replaySegment makes a segment the active one, and follows its whole batches. What
// is written after those is a torn one.
func (s *Store) replaySegment(number uint64, end *tail) error {
	opened, size, err := s.shelf.openSegment(number)
	if err != nil {
		return err
	}
	s.segments, end.sectors = append(s.segments, opened), size/sectorBytes
	if end.sectors < opened.capacity {
		return opened.damaged(errors.New("it has been cut short"))
	}
	sectors, written, err := opened.survey(size)
	if err != nil {
		return err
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
		s.directory.apply(h, places)
		end.header, end.segment, end.begin, end.content = h, opened, s.used, batch
		s.used += sectorsFor(h.size)
	}
	return nil
}

// survey reads a segment, checks every sector, and finds where the blank ones at its end begin.
func (s *segment) survey(size int64) (sectors []byte, written int64, _ error) {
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

// nextBatch takes the batch that begins at a sector from all that is written from there on.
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
		} else if sectorsFor(h.size) == whole {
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

// checkSpare makes sure that a segment after the active one is blank.
func (s *Store) checkSpare(number uint64) error {
	spare, size, err := s.shelf.openSegment(number)
	if err != nil {
		return err
	}
	_, written, err := spare.survey(size)
	if written > 0 {
		err = s.active().damaged(fmt.Errorf("its end is lost, though the log goes on in %s", nameOf(number)))
	}
	return errors.Join(err, spare.Close())
}
