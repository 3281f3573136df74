package stdlib

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

// String returns the string library. Strings are bytes, and only ASCII letters
// have a case.
func String() []lua.Entry {
	return []lua.Entry{
		{Name: "byte", Run: byteCodes},
		{Name: "char", Run: fromCodes},
		{Name: "dump", Run: func(s *lua.State) { s.Errorf("unable to dump given function") }},
		{Name: "find", Run: find},
		{Name: "format", Run: format},
		{Name: "gfind", Run: gmatch},
		{Name: "gmatch", Run: gmatch},
		{Name: "gsub", Run: gsub},
		{Name: "len", Run: func(s *lua.State) { s.Push(lua.Int(len(s.TextArg(1)))) }},
		{Name: "lower", Run: rewrite(func(b []byte) { flipCase(b, 'A', 'Z') })},
		{Name: "match", Run: func(s *lua.State) { search(s, false) }},
		{Name: "rep", Run: repeat},
		{Name: "reverse", Run: rewrite(slices.Reverse)},
		{Name: "sub", Run: substring},
		{Name: "upper", Run: rewrite(func(b []byte) { flipCase(b, 'a', 'z') })},
	}
}

// position returns an argument as a position from 1 up in a string of a length.
// A negative one counts from the end, and one before the start is 0.
func position(s *lua.State, arg, fallback, length int) int {
	at := fallback
	if !s.Arg(arg).IsNil() {
		at = int(lua.ToInt64(s.NumberArg(arg)))
	}
	if at < 0 {
		at += length + 1
	}
	return max(at, 0)
}

// between returns the bytes from one position to another.
func between(text string, first, last int) string {
	first, last = max(first, 1), min(last, len(text))
	if first <= last {
		return text[first-1 : last]
	}
	return ""
}

func substring(s *lua.State) {
	text := s.TextArg(1)
	s.NumberArg(2)
	s.Push(lua.String(between(text, position(s, 2, 1, len(text)), position(s, 3, -1, len(text)))))
}

func byteCodes(s *lua.State) {
	text := s.TextArg(1)
	first := position(s, 2, 1, len(text))
	text = between(text, first, position(s, 3, first, len(text)))
	if len(text)+len(s.Args()) > lua.MaxResults {
		s.Errorf("stack overflow (string slice too long)")
	}
	s.Step(len(text))
	for i := range len(text) {
		s.Push(lua.Int(int(text[i])))
	}
}

func fromCodes(s *lua.State) {
	text := s.Buffer()
	for i := range s.Args() {
		s.Step(moveSteps)
		code := s.IntArg(i + 1)
		s.CheckArg(0 <= code && code <= 0xff, i+1, "invalid value")
		text.AddBytes(byte(code))
	}
	s.Push(text.Value())
}

func repeat(s *lua.State) {
	text, count := s.TextArg(1), max(s.IntArg(2), 0)
	s.Alloc(len(text) * count)
	s.Push(lua.String(strings.Repeat(text, count)))
}

// rewrite returns a function that changes a copy of a string in place.
func rewrite(change func([]byte)) lua.Native {
	return func(s *lua.State) {
		text := s.TextArg(1)
		s.Alloc(len(text))
		s.Step(len(text) / 2)
		bytes := []byte(text)
		change(bytes)
		s.Push(lua.String(unsafe.String(unsafe.SliceData(bytes), len(bytes))))
	}
}

func flipCase(bytes []byte, first, last byte) {
	for i, b := range bytes {
		if first <= b && b <= last {
			bytes[i] ^= 'a' ^ 'A'
		}
	}
}
