package slot

import (
	"fmt"
	"strconv"
	"strings"
)

// Set says of each slot whether it is in.
type Set [Count]bool

// SetOf returns the Set of some ranges.
func SetOf(ranges ...Range) *Set {
	s := new(Set)
	for _, r := range ranges {
		for which := r.First; which <= r.Last; which++ {
			s[which] = true
		}
	}
	return s
}

// Without returns the slots that another Set lacks.
func (s *Set) Without(other *Set) *Set {
	rest := new(Set)
	for which := range s {
		rest[which] = s[which] && !other[which]
	}
	return rest
}

// Within returns the slots that another Set has too.
func (s *Set) Within(other *Set) *Set { return s.Without(s.Without(other)) }

// IsEmpty reports whether no slot is in.
func (s *Set) IsEmpty() bool { return *s == Set{} }

// Ranges returns the slots in order, in as few ranges as can hold them.
func (s *Set) Ranges() (ranges []Range) {
	for which := range Slot(Count) {
		switch {
		case !s[which]:
		case which > 0 && s[which-1]:
			ranges[len(ranges)-1].Last = which
		default:
			ranges = append(ranges, Range{which, which})
		}
	}
	return ranges
}

// String returns the ranges, as in "0-99,512".
func (s *Set) String() string {
	var texts []string
	for _, r := range s.Ranges() {
		texts = append(texts, r.String())
	}
	return strings.Join(texts, ",")
}

// ParseSet reads what Set.String returns.
func ParseSet(text string) (*Set, error) {
	var ranges []Range
	next := 0
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || first < next || last < first || last >= Count {
			return nil, fmt.Errorf("slots must be given in rising order and within %v, as in 0-99,512", All)
		}
		ranges, next = append(ranges, Range{Slot(first), Slot(last)}), last+1
	}
	return SetOf(ranges...), nil
}
