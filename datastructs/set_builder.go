package datastructs

import "slices"

// SetBuilder fills an empty Set in bulk. The result is what Add would make of the same
// members in the same order.
type SetBuilder struct {
	set     *Set
	members *HashBuilder // nil while the set's integers have the contents
}

// Builder returns a SetBuilder for a set that is new. The set must not be used until Finish.
func (s *Set) Builder() *SetBuilder { return &SetBuilder{set: s} }

// Add makes a string a member, and reports whether it is new.
func (b *SetBuilder) Add(member string) (added bool) {
	if s := b.set; b.members == nil {
		if n, isInteger := plainInteger(member); isInteger {
			i, found := slices.BinarySearch(s.integers, n)
			if found {
				return false
			}
			if len(s.integers) < SortedIntegers {
				s.integers = slices.Insert(s.integers, i, n)
				return true
			}
		}
		b.members = NewHash(s.seed).Builder()
		for integer := range s.All() {
			b.members.Add(integer, "")
		}
	}
	return b.members.Add(member, "")
}

// Bytes returns what Set.Bytes would, if the set were finished now.
func (b *SetBuilder) Bytes() int64 {
	if b.members == nil {
		return b.set.Bytes()
	}
	return b.members.Bytes()
}

// Finish returns the set. It ends the builder's use.
func (b *SetBuilder) Finish() *Set {
	s := b.set
	if b.members == nil {
		s.integers = slices.Clone(s.integers) // frees the unused capacity
	} else {
		s.integers, s.members = nil, b.members.Finish()
	}
	s.changed = s.Len() > 0
	return s
}
