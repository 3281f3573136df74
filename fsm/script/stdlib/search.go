package stdlib

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

func find(s *lua.State) {
	text, pattern := s.TextArg(1), s.TextArg(2)
	s.Step(len(pattern))
	if !s.Arg(4).IsTrue() && strings.ContainsAny(lua.CString(pattern), "^$*+?.([%-") {
		search(s, true)
	} else if at := indexFrom(s, text, pattern, startArg(s, text)); at >= 0 {
		s.PushAll(lua.Int(at+1), lua.Int(at+len(pattern)))
	} else {
		s.Push(lua.Nil)
	}
}

// startArg returns the offset at which find or match is to start.
func startArg(s *lua.State, text string) int {
	return min(max(position(s, 3, 1, len(text))-1, 0), len(text))
}

// indexFrom is strings.Index from an offset, but pays for each comparison.
func indexFrom(s *lua.State, text, needle string, at int) int {
	for ; !strings.HasPrefix(text[at:], needle); at++ {
		s.Step(moveSteps)
		s.Scan(len(needle))
		if at == len(text) {
			return -1
		}
		skip := strings.IndexByte(text[at+1:], needle[0])
		if skip < 0 {
			s.Scan(len(text) - at)
			return -1
		}
		s.Scan(skip)
		at += skip
	}
	return at
}

// search pushes the captures of the first match, after its bounds if asked.
func search(s *lua.State, withBounds bool) {
	var m matcher
	m.start(s)
	anchored := m.cutAnchor()
	for at := startArg(s, m.text); at <= len(m.text); at++ {
		if end := m.matchAt(at); end >= 0 {
			if withBounds {
				s.PushAll(lua.Int(at+1), lua.Int(end))
			}
			if !withBounds || m.count > 0 {
				s.PushAll(m.captured(new(fewCaptures), at, end)...)
			}
			return
		} else if anchored {
			break
		}
	}
	s.Push(lua.Nil)
}

func gmatch(s *lua.State) {
	s.Alloc(matcherBytes)
	m, from := new(matcher), 0
	m.start(s)
	s.Push(s.NewFunction(func(s *lua.State) {
		for at := from; at <= len(m.text); at++ {
			if end := m.matchAt(at); end >= 0 {
				from = max(end, at+1)
				s.PushAll(m.captured(new(fewCaptures), at, end)...)
				return
			}
		}
	}, s.Arg(1), s.Arg(2)))
}

func gsub(s *lua.State) {
	var m matcher
	m.start(s)
	with := s.Arg(3)
	most, anchored := s.IntArgOr(4, len(m.text)+1), m.cutAnchor()
	template, isTemplate := s.ToText(with)
	s.CheckArg(isTemplate || with.Table() != nil || with.Function() != nil, 3, "string/function/table expected")
	result, at, copied, count := s.Buffer(), 0, 0, 0
	for count < most && at <= len(m.text) {
		end := m.matchAt(at)
		if end >= 0 {
			result.Add(m.text[copied:at])
			if isTemplate {
				m.expand(&result, template, at, end)
			} else {
				result.Add(m.replacement(with, at, end))
			}
			copied, count = end, count+1
		}
		at = max(end, at+1)
		if anchored {
			break
		}
	}
	result.Add(m.text[copied:])
	s.PushAll(result.Value(), lua.Int(count))
}

// expand adds a template, with captures in place of %0 to %9.
func (m *matcher) expand(result *lua.Buffer, template string, start, end int) {
	m.s.Step(moveSteps + 2*len(template))
	for {
		plain, rest, escaped := strings.Cut(template, "%")
		result.Add(plain)
		if !escaped {
			return
		}
		switch {
		case rest == "":
			result.AddBytes(0) // Lua reads the string's terminator
			return
		case rest[0] == '0':
			result.Add(m.text[start:end])
		case isDigit(rest[0]):
			text, _ := m.s.ToText(m.capture(int(rest[0]-'1'), start, end))
			result.Add(text)
		default:
			result.Add(rest[:1])
		}
		template = rest[1:]
	}
}

// replacement returns what a function or a table gives for a match.
func (m *matcher) replacement(with lua.Value, start, end int) string {
	var v lua.Value
	if with.Kind() == lua.KindFunction {
		v = m.s.Call(with, m.captured(new(fewCaptures), start, end)...)
	} else {
		v = m.s.Index(with, m.capture(0, start, end))
	}
	if !v.IsTrue() {
		return m.text[start:end]
	}
	text, ok := m.s.ToText(v)
	if !ok {
		m.s.Errorf("invalid replacement value (a %s)", v.Kind())
	}
	return text
}
