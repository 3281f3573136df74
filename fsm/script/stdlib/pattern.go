package stdlib

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

const (
	maxCaptures = 32
	// maxChoices bounds the recursion, of which each repeated item takes a level.
	maxChoices = 5000

	matcherBytes = 640
	matcherSteps = 20
	itemSteps    = 3

	noMatch = -1
	// What a capture has for an end if it is not closed yet, or is a position.
	endOpen     = -1
	endPosition = -2
)

// matcher matches a Lua pattern by backtracking. That can take exponential time,
// so every move is charged. A faulty pattern is an error only where it is reached.
type matcher struct {
	s             *lua.State
	text, pattern string

	captures [maxCaptures]struct{ start, end int }
	count    int
	depth    int
}

// start prepares a matcher for a Native's first two arguments: the text, and the pattern.
func (m *matcher) start(s *lua.State) {
	text, pattern := s.TextArg(1), s.TextArg(2)
	s.Step(matcherSteps)
	s.Scan(len(pattern))
	m.s, m.text, m.pattern = s, text, lua.CString(pattern)
}

func (m *matcher) cutAnchor() (anchored bool) {
	m.pattern, anchored = strings.CutPrefix(m.pattern, "^")
	return anchored
}

// matchAt returns the end of a match that starts at an offset, or noMatch.
func (m *matcher) matchAt(at int) int {
	m.count, m.depth = 0, 0
	return m.match(at, m.pattern)
}

// try is match, for a choice that may have to be undone.
func (m *matcher) try(at int, pattern string) int {
	m.depth++
	if m.depth > maxChoices {
		const tooComplex = "pattern too complex"
		m.s.Exceeded(tooComplex)
		m.s.Errorf(tooComplex)
	}
	m.s.Descend()
	end := m.match(at, pattern)
	m.s.Ascend()
	m.depth--
	return end
}

func (m *matcher) match(at int, pattern string) int {
	for at != noMatch {
		m.s.Step(itemSteps)
		switch escaped := escapedByte(pattern); {
		case pattern == "", pattern == "$" && at == len(m.text):
			return at
		case pattern == "$":
			return noMatch
		case pattern[0] == '(':
			return m.open(at, pattern[1:])
		case pattern[0] == ')':
			return m.close(at, pattern[1:])
		case escaped == 'b':
			at, pattern = m.balanced(at, pattern[2:])
		case escaped == 'f':
			at, pattern = m.frontier(at, pattern[2:])
		case isDigit(escaped):
			at, pattern = m.again(at, int(escaped)-'1'), pattern[2:]
		default:
			var class string
			if class, pattern = m.cutClass(pattern); pattern != "" && isRepeat(pattern[0]) {
				return m.repeat(at, class, pattern[0], pattern[1:])
			} else if !m.has(at, class) {
				return noMatch
			}
			at++
		}
	}
	return noMatch
}

// escapedByte returns the byte after a leading %, or 0.
func escapedByte(pattern string) byte {
	if len(pattern) < 2 || pattern[0] != '%' {
		return 0
	}
	return pattern[1]
}

func isRepeat(b byte) bool { return b == '*' || b == '+' || b == '-' || b == '?' }

// repeat matches a class some number of times, and then the rest.
func (m *matcher) repeat(at int, class string, how byte, rest string) int {
	if how == '-' {
		for ; ; at++ {
			if end := m.try(at, rest); end != noMatch || !m.has(at, class) {
				return end
			}
		}
	}
	last := at
	if how != '?' {
		last = m.span(at, class)
	} else if m.has(at, class) {
		last++
	}
	if how == '+' {
		at++
	}
	for ; last >= at; last-- {
		if end := m.try(last, rest); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (m *matcher) open(at int, rest string) int {
	if m.count == maxCaptures {
		m.s.Errorf("too many captures")
	}
	capture := &m.captures[m.count]
	capture.start, capture.end = at, endOpen
	if strings.HasPrefix(rest, ")") {
		capture.end, rest = endPosition, rest[1:]
	}
	m.count++
	end := m.try(at, rest)
	if end == noMatch {
		m.count--
	}
	return end
}

func (m *matcher) close(at int, rest string) int {
	i := m.count - 1
	for i >= 0 && m.captures[i].end != endOpen {
		i--
	}
	if i < 0 {
		m.s.Errorf("invalid pattern capture")
	}
	m.captures[i].end = at
	end := m.try(at, rest)
	if end == noMatch {
		m.captures[i].end = endOpen
	}
	return end
}

// again matches the text of an earlier capture.
func (m *matcher) again(at, i int) int {
	if i < 0 || i >= m.count || m.captures[i].end == endOpen {
		m.s.Errorf("invalid capture index")
	}
	if m.captures[i].end == endPosition {
		return noMatch
	}
	text := m.text[m.captures[i].start:m.captures[i].end]
	m.s.Scan(len(text))
	if !strings.HasPrefix(m.text[at:], text) {
		return noMatch
	}
	return at + len(text)
}

// balanced matches %bxy, whose x and y start the pattern.
func (m *matcher) balanced(at int, pattern string) (end int, rest string) {
	if len(pattern) < 2 {
		m.s.Errorf("unbalanced pattern")
	}
	if at == len(m.text) || m.text[at] != pattern[0] {
		return noMatch, ""
	}
	for depth, i := 1, at+1; i < len(m.text); i++ {
		m.s.Step(1)
		switch m.text[i] {
		case pattern[1]:
			depth--
			if depth == 0 {
				return i + 1, pattern[2:]
			}
		case pattern[0]:
			depth++
		}
	}
	return noMatch, ""
}

// frontier matches %f[set], whose set starts the pattern.
func (m *matcher) frontier(at int, pattern string) (end int, rest string) {
	if !strings.HasPrefix(pattern, "[") {
		m.s.Errorf("missing '[' after '%%f' in pattern")
	}
	set, rest := m.cutClass(pattern)
	var before, after byte
	if at > 0 {
		before = m.text[at-1]
	}
	if at < len(m.text) {
		after = m.text[at]
	}
	if inSet(before, set) || !inSet(after, set) {
		return noMatch, ""
	}
	return at, rest
}

// capture returns one capture. If there are none, the first is the whole match.
func (m *matcher) capture(i, start, end int) lua.Value {
	if i < m.count {
		start, end = m.captures[i].start, m.captures[i].end
	} else if i > 0 {
		m.s.Errorf("invalid capture index")
	}
	switch end {
	case endOpen:
		m.s.Errorf("unfinished capture")
	case endPosition:
		return lua.Int(start + 1)
	}
	return lua.String(m.text[start:end])
}

// fewCaptures is room on Go's stack for the captures of most patterns.
type fewCaptures [4]lua.Value

// captured returns all the captures.
func (m *matcher) captured(room *fewCaptures, start, end int) []lua.Value {
	values, count := room[:0], max(m.count, 1)
	m.s.Step(matcherSteps + moveSteps*count)
	for i := range count {
		values = append(values, m.capture(i, start, end))
	}
	return values
}
