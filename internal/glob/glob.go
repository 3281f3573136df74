// Package glob matches the patterns of KEYS, SCAN and PSUBSCRIBE: * for any
// run of bytes, ? for one, [a-z] and [^a-z] for one of a class, \ to escape.
package glob

// Match reports whether pattern matches all of text. It only ever goes back to
// the latest star, so no pattern takes exponential time.
func Match(pattern, text string) bool {
	p, t := 0, 0
	afterStar, starText := -1, 0
	for t < len(text) {
		if p < len(pattern) {
			if pattern[p] == '*' {
				if p++; p == len(pattern) {
					return true
				}
				afterStar, starText = p, t
				continue
			}
			if size, ok := matchByte(pattern[p:], text[t]); ok {
				p, t = p+size, t+1
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		starText++
		p, t = afterStar, starText
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// matchByte matches b against the first element of pattern, and returns the
// size of that element.
func matchByte(pattern string, b byte) (size int, ok bool) {
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, b)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == b
	}
	return 1, pattern[0] == b
}

// matchClass is matchByte for a class. One that is not closed ends with the pattern.
func matchClass(pattern string, b byte) (size int, ok bool) {
	i := 1
	negated := i < len(pattern) && pattern[i] == '^'
	if negated {
		i++
	}
	for i < len(pattern) && pattern[i] != ']' {
		low, high, width := pattern[i], pattern[i], 1
		if low == '\\' && i+1 < len(pattern) {
			low, high, width = pattern[i+1], pattern[i+1], 2
		} else if i+2 < len(pattern) && pattern[i+1] == '-' {
			high, width = pattern[i+2], 3
		}
		ok = ok || (min(low, high) <= b && b <= max(low, high))
		i += width
	}
	return min(i+1, len(pattern)), ok != negated
}
