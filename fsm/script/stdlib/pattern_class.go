package stdlib

import "strings"

// cutClass splits off the start of a pattern that matches one byte: x, %x or [set].
func (m *matcher) cutClass(pattern string) (class, rest string) {
	end := 1
	switch pattern[0] {
	case '%':
		end++
		if len(pattern) < end {
			m.s.Errorf("malformed pattern (ends with '%%')")
		}
	case '[':
		if strings.HasPrefix(pattern, "[^") {
			end++
		}
		// The first byte of a set stands for itself, even if it is a bracket.
		for first := end; end < len(pattern) && (end == first || pattern[end] != ']'); end++ {
			if pattern[end] == '%' {
				end++
			}
		}
		m.s.Step(2 * end)
		end++
		if end > len(pattern) {
			m.s.Errorf("malformed pattern (missing ']')")
		}
	}
	return pattern[:end], pattern[end:]
}

// has reports whether the text has a byte of a class at an offset.
func (m *matcher) has(at int, class string) bool {
	m.s.Step(len(class))
	if at >= len(m.text) {
		return false
	}
	switch b := m.text[at]; class[0] {
	case '.':
		return true
	case '%':
		return namedClasses[class[1]].has(b)
	case '[':
		return inSet(b, class)
	default:
		return b == class[0]
	}
}

// span returns the first offset from one on that does not have a byte of a class.
func (m *matcher) span(at int, class string) int {
	if class[0] != '%' {
		for m.has(at, class) {
			at++
		}
		return at
	}
	start, members := at, &namedClasses[class[1]]
	for at < len(m.text) && members.has(m.text[at]) {
		at++
	}
	m.s.Step((at - start + 1) * len(class))
	return at
}

func inSet(b byte, bracketed string) bool {
	set, negated := strings.CutPrefix(bracketed[1:], "^")
	for len(set) > len("]") {
		found, size := set[0] == b, 1
		if set[0] == '%' {
			found, size = namedClasses[set[1]].has(b), 2
		} else if set[1] == '-' && len(set) > len("a-]") {
			found, size = set[0] <= b && b <= set[2], 3
		}
		if found {
			return !negated
		}
		set = set[size:]
	}
	return negated
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isLower(b byte) bool  { return 'a' <= b && b <= 'z' }
func isUpper(b byte) bool  { return 'A' <= b && b <= 'Z' }
func isLetter(b byte) bool { return isLower(b) || isUpper(b) }

// byteSet has a bit for each byte.
type byteSet [4]uint64

func (s *byteSet) has(b byte) bool { return s[b/64]>>(b%64)&1 != 0 }

// namedClasses has what % matches with each byte after it.
var namedClasses = func() (classes [256]byteSet) {
	for name := range classes {
		for b := range 256 {
			if inNamedClass(byte(b), byte(name)) {
				classes[name][b/64] |= 1 << (b % 64)
			}
		}
	}
	return classes
}()

// inNamedClass matches %a and the other named classes. A capital names the opposite, and any other
// byte stands for itself.
func inNamedClass(b, name byte) bool {
	const lowerBit = 'a' ^ 'A'
	var in bool
	switch name | lowerBit {
	case 'a':
		in = isLetter(b)
	case 'c':
		in = b < ' ' || b == 0x7f
	case 'd':
		in = isDigit(b)
	case 'l':
		in = isLower(b)
	case 'p':
		in = '!' <= b && b <= '~' && !isLetter(b) && !isDigit(b)
	case 's':
		in = b == ' ' || ('\t' <= b && b <= '\r')
	case 'u':
		in = isUpper(b)
	case 'w':
		in = isLetter(b) || isDigit(b)
	case 'x':
		in = isDigit(b) || ('a' <= b|lowerBit && b|lowerBit <= 'f')
	case 'z':
		in = b == 0
	default:
		return b == name
	}
	return in == isLower(name)
}
