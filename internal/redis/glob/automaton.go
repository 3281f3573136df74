package glob

import "math/bits"

const wordBits = 64

// automaton follows every way of matching at once, with a bit for each. An
// element is a part of the pattern that takes one byte, and state i means that
// i elements have been matched.
type automaton struct {
	words    []stateWord
	elements int
}

// stateWord describes 64 states.
type stateWord struct {
	starred uint64      // a star follows, so the state lasts
	takes   [256]uint64 // by byte: the next element takes it
}

func newAutomaton(pattern string) *automaton {
	a := &automaton{words: make([]stateWord, 1)}
	for pattern != "" {
		word, bit := &a.words[len(a.words)-1], uint64(1)<<(a.elements%wordBits)
		if pattern[0] == '*' {
			word.starred |= bit
			pattern = pattern[1:]
			continue
		}
		var set byteSet
		set, pattern = cutElement(pattern)
		for i, members := range set {
			for ; members != 0; members &= members - 1 {
				word.takes[i*wordBits+bits.TrailingZeros64(members)] |= bit
			}
		}
		if a.elements++; a.elements%wordBits == 0 {
			a.words = append(a.words, stateWord{})
		}
	}
	return a
}

func (a *automaton) accepts(text string) bool {
	if len(text) < a.elements {
		return false
	}
	states := make([]uint64, len(a.words))
	states[0] = 1
	last, final := len(states)-1, uint64(1)<<(a.elements%wordBits)
	for i := 0; i < len(text) && states[last]&final&a.words[last].starred == 0; i++ {
		var carry, alive uint64
		for w, state := range states {
			advancing := state & a.words[w].takes[text[i]]
			states[w] = state&a.words[w].starred | advancing<<1 | carry
			carry = advancing >> (wordBits - 1)
			alive |= states[w]
		}
		if alive == 0 {
			return false
		}
	}
	return states[last]&final != 0
}

type byteSet [256 / wordBits]uint64

func (s *byteSet) add(low, high byte) {
	for b := int(low); b <= int(high); b++ {
		s[b/wordBits] |= 1 << (b % wordBits)
	}
}

func (s byteSet) complement() byteSet { return byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

// cutElement returns the bytes that the first element of a pattern takes.
func cutElement(pattern string) (set byteSet, rest string) {
	switch {
	case pattern[0] == '?':
		return set.complement(), pattern[1:]
	case pattern[0] == '[':
		return cutClass(pattern[1:])
	case pattern[0] == '\\' && len(pattern) > 1:
		pattern = pattern[1:]
	}
	set.add(pattern[0], pattern[0])
	return set, pattern[1:]
}

// cutClass reads what follows a [. A class that is not closed ends with the pattern.
func cutClass(s string) (set byteSet, rest string) {
	negated := s != "" && s[0] == '^'
	if negated {
		s = s[1:]
	}
	for s != "" && s[0] != ']' {
		low, high, width := s[0], s[0], 1
		if low == '\\' && len(s) > 1 {
			low, high, width = s[1], s[1], 2
		} else if len(s) > 2 && s[1] == '-' {
			high, width = s[2], 3
		}
		set.add(min(low, high), max(low, high))
		s = s[width:]
	}
	if negated {
		set = set.complement()
	}
	return set, s[min(1, len(s)):]
}
