package usage

import "hash/maphash"

// stamps maps the hashes of keys to their stamps, by linear probing. Every read and write of a key
// looks here, and most find what they need in one cache line, where Go's map takes several.
// The zero value is empty.
type stamps struct {
	cells []cell
	count int
}

// A cell with a hash of zero is free.
type cell struct {
	hash  uint32
	stamp stamp
}

// seed keeps a client from choosing keys that crowd together.
var seed = maphash.MakeSeed()

func (s *stamps) get(hash uint32) (_ stamp, found bool) {
	if s.count == 0 {
		return 0, false
	}
	c := s.cells[s.find(hash)]
	return c.stamp, c.hash != 0
}

func (s *stamps) put(hash uint32, value stamp) (isNew bool) {
	if s.count >= len(s.cells)*4/5 {
		s.grow()
	}
	c := &s.cells[s.find(hash)]
	if isNew = c.hash == 0; isNew {
		s.count++
	}
	*c = cell{hash, value}
	return isNew
}

func (s *stamps) remove(hash uint32) (found bool) {
	if s.count == 0 {
		return false
	}
	gap := s.find(hash)
	if s.cells[gap].hash == 0 {
		return false
	}
	// A search ends at a free cell, so each later cell whose search passes the gap moves back into it.
	for i := s.next(gap); s.cells[i].hash != 0; i = s.next(i) {
		if s.distance(s.home(s.cells[i].hash), i) >= s.distance(gap, i) {
			s.cells[gap], gap = s.cells[i], i
		}
	}
	s.cells[gap] = cell{}
	s.count--
	return true
}

// find returns the cell that has a hash, or else the free one that would take it.
func (s *stamps) find(hash uint32) int {
	i := s.home(hash)
	for s.cells[i].hash != hash && s.cells[i].hash != 0 {
		i = s.next(i)
	}
	return i
}

func (s *stamps) grow() {
	const fewestCells = 8
	old := s.cells
	s.cells = make([]cell, max(len(old)*3/2, fewestCells))
	for _, c := range old {
		if c.hash != 0 {
			s.cells[s.find(c.hash)] = c
		}
	}
}

func (s *stamps) home(hash uint32) int {
	return int(maphash.Comparable(seed, hash) >> 32 * uint64(len(s.cells)) >> 32)
}

func (s *stamps) next(i int) int {
	if i++; i == len(s.cells) {
		return 0
	}
	return i
}

func (s *stamps) distance(from, to int) int {
	if to < from {
		to += len(s.cells)
	}
	return to - from
}
