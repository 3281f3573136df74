package wal

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

var errMissing = errors.New("it is missing")

// replay reads the folder, and readies the end of the log for the next batch.
func (s *Store) replay() error {
	names, err := s.shelf.list()
	if err != nil {
		return err
	}
	var numbers []uint64
	for _, name := range names {
		if number, ok := numberOf(name); ok {
			numbers = append(numbers, number)
		}
	}
	if len(numbers) == 0 {
		return s.missing(0)
	}
	var latest header
	var written int64
	for number := numbers[0]; len(s.segments) == 0 || s.used >= s.active().capacity; number++ {
		if _, found := slices.BinarySearch(numbers, number); !found {
			return s.missing(number)
		}
		if written, err = s.replaySegment(number, &latest); err != nil {
			return err
		}
	}
	if latest.first < s.directory.first || (latest == header{} && numbers[0] > 0) {
		return s.missing(max(numbers[0], 1) - 1)
	}
	for _, spare := range numbers[len(s.segments):] {
		if err := s.discardSpare(spare); err != nil {
			return err
		}
	}
	return errors.Join(s.active().blank(s.used, written, always), s.shelf.sync())
}

func (s *Store) missing(number uint64) error {
	return &DamageError{s.shelf.path(nameOf(number)), errMissing}
}

// replaySegment makes a segment the active one, and follows its whole batches. What
// is written after those is a torn one.
func (s *Store) replaySegment(number uint64, latest *header) (written int64, _ error) {
	opened, size, err := s.shelf.openSegment(number)
	if err != nil {
		return 0, err
	}
	s.segments = append(s.segments, opened)
	if size < opened.capacity*sectorBytes {
		return 0, opened.damaged(errors.New("it has been cut short"))
	}
	sectors, written, err := opened.survey(size)
	if err != nil {
		return 0, err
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
			return 0, opened.damaged(fmt.Errorf("sector %d: %w", s.used, err))
		}
		s.directory.apply(h, places)
		*latest, s.used = h, s.used+sectorsFor(h.size)
	}
	// A run that was killed may have written more than it synced.
	return written, opened.syncData()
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

// discardSpare removes a segment that was being made ahead of need.
func (s *Store) discardSpare(number uint64) error {
	spare, size, err := s.shelf.openSegment(number)
	if err != nil {
		return err
	}
	_, written, err := spare.survey(size)
	if written > 0 {
		err = s.active().damaged(fmt.Errorf("its end is lost, though the log goes on in %s", nameOf(number)))
	}
	if err != nil {
		return errors.Join(err, spare.Close())
	}
	return s.shelf.removeSegments([]*segment{spare})
}
