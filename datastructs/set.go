package datastructs

import (
	"iter"
	"slices"
	"strconv"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

const (
	// SortedIntegers is the size up to which a Set of integers stays sorted.
	SortedIntegers = 512

	integerBytes   = 8
	longestInteger = len("-9223372036854775808")
)

// Set holds distinct strings. While it has only ever held integers, and no more
// than SortedIntegers, it iterates in their order and is scanned in one page.
// From then on it behaves as the fields of a Hash do.
type Set struct {
	ChangeMark
	integers []int64 // never changed in place, so that clones can share it
	members  *Hash   // nil while integers has the contents
	seed     Seed
}

// NewSet returns an empty Set.
func NewSet(seed Seed) *Set { return &Set{seed: seed} }

// Clone returns an independent copy, in constant time.
func (s *Set) Clone() *Set {
	clone := &Set{integers: s.integers, seed: s.seed}
	if !s.IsIntegers() {
		clone.members = s.members.Clone()
	}
	return clone
}

// Record has later changes noted in a journal, or with nil in none.
func (s *Set) Record(j *Journal) {
	if !s.IsIntegers() {
		s.members.Record(j)
	} else if j != nil {
		integers := s.integers
		j.Add(len(integers)*integerBytes, func() { s.integers, s.members = integers, nil })
	}
}

// IsIntegers reports whether the set still has the form of sorted integers.
func (s *Set) IsIntegers() bool { return s.members == nil }

// IsPacked reports whether the set has either of its compact forms.
func (s *Set) IsPacked() bool { return s.IsIntegers() || s.members.IsPacked() }

// Len returns the number of members.
func (s *Set) Len() int {
	if s.IsIntegers() {
		return len(s.integers)
	}
	return s.members.Len()
}

// Bytes estimates the memory that the set takes, from its contents alone.
func (s *Set) Bytes() int64 {
	if s.IsIntegers() {
		return int64(len(s.integers)) * integerBytes
	}
	return s.members.Bytes()
}

// TextBytes returns the length of all the members together.
func (s *Set) TextBytes() (bytes int) {
	if !s.IsPacked() {
		return int(s.members.table.textBytes)
	}
	for member := range s.All() {
		bytes += len(member)
	}
	return bytes
}

// Has reports whether a string is a member.
func (s *Set) Has(member string) (found bool) {
	if s.IsIntegers() {
		_, found = s.findInteger(member)
	} else {
		_, found = s.members.Get(member)
	}
	return found
}

// Add makes a string a member, and reports whether it is new.
func (s *Set) Add(member string) (added bool) {
	if s.Has(member) {
		return false
	}
	s.MarkChanged()
	if s.IsIntegers() {
		if n, ok := plainInteger(member); ok && len(s.integers) < SortedIntegers {
			i, _ := slices.BinarySearch(s.integers, n)
			s.integers = slices.Concat(s.integers[:i], []int64{n}, s.integers[i:])
			return true
		}
		s.unpack()
	}
	return s.members.Set(member, "")
}

// Delete removes a member, and reports whether it was there.
func (s *Set) Delete(member string) (found bool) {
	if !s.IsIntegers() {
		found = s.members.Delete(member)
	} else if i, ok := s.findInteger(member); ok {
		s.integers, found = slices.Concat(s.integers[:i], s.integers[i+1:]), true
	}
	if found {
		s.MarkChanged()
	}
	return found
}

// DeleteAt removes the member that At returns for a rank, and returns it.
func (s *Set) DeleteAt(rank int) (member string) {
	if s.IsPacked() {
		member = s.At(rank)
		s.Delete(member)
		return member
	}
	s.MarkChanged()
	return s.members.table.deleteAt(rank)
}

// At returns the member that has a rank from 0 to Len()-1. Ranks are for drawing
// at random: they need not follow the order of All.
func (s *Set) At(rank int) string {
	if s.IsIntegers() {
		return strconv.FormatInt(s.integers[rank], 10)
	}
	member, _ := s.members.Whole().At(rank)
	return member
}

// All yields each member. The set must not change meanwhile.
func (s *Set) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		if s.IsIntegers() {
			for rank := 0; rank < s.Len() && yield(s.At(rank)); rank++ {
			}
			return
		}
		for member := range s.members.Whole().All() {
			if !yield(member) {
				return
			}
		}
	}
}

// Scan is Dict.Scan, but a small set is one page whatever the cursor.
func (s *Set) Scan(cursor uint64, count int, visit func(member string)) (next uint64) {
	if !s.IsIntegers() {
		return s.members.Whole().Scan(cursor, count, func(member, _ string) { visit(member) })
	}
	for member := range s.All() {
		visit(member)
	}
	return 0
}

// Encode writes the set.
func (s *Set) Encode(e *wire.Encoder) {
	e.Bool(s.IsIntegers())
	if !s.IsIntegers() {
		s.members.Encode(e)
		return
	}
	e.Count(len(s.integers))
	for _, n := range s.integers {
		e.Int(n)
	}
}

// DecodeSet reads what Encode wrote.
func DecodeSet(d *wire.Decoder, seed Seed) *Set {
	s := NewSet(seed)
	if !d.Bool() {
		s.members = DecodeHash(d, seed)
		return s
	}
	s.integers = make([]int64, d.Below(SortedIntegers+1))
	for i := range s.integers {
		if s.integers[i] = d.Int(); i > 0 && s.integers[i] <= s.integers[i-1] {
			d.Failf("the integers of a set are out of order")
		}
	}
	return s
}

func (s *Set) findInteger(member string) (rank int, found bool) {
	n, ok := plainInteger(member)
	if !ok {
		return 0, false
	}
	return slices.BinarySearch(s.integers, n)
}

func (s *Set) unpack() {
	members := NewHash(s.seed)
	for member := range s.All() {
		members.Set(member, "")
	}
	s.integers, s.members = nil, members
}

// plainInteger parses a string that formatting its value would give back.
func plainInteger(s string) (int64, bool) {
	if len(s) > longestInteger {
		return 0, false
	}
	var formatted [longestInteger]byte
	n, err := strconv.ParseInt(s, 10, 64)
	return n, err == nil && string(strconv.AppendInt(formatted[:0], n, 10)) == s
}
