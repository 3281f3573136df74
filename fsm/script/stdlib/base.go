// Package stdlib is the part of Lua 5.1's standard library that Redis offers to
// scripts. Every function charges the run for its work and its memory.
package stdlib

import (
	"math"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// protectSteps is the cost of setting up a protected call.
const protectSteps = 10

var (
	keyErr       = lua.Key("err")
	keyToString  = lua.Key("__tostring")
	keyMetatable = lua.Key("__metatable")
)

// Base returns the global functions.
func Base(s *lua.State) []lua.Entry {
	nextPair, nextItem := s.NewGenerator(next, lua.NextPair), s.NewGenerator(nextItem, lua.NextItem)
	return []lua.Entry{
		{Name: "_VERSION", Value: lua.String("Lua 5.1")},
		{Name: "assert", Run: assert},
		{Name: "collectgarbage", Run: collectGarbage},
		{Name: "error", Run: raise},
		{Name: "gcinfo", Run: func(s *lua.State) { s.Push(lua.Number(math.Floor(usedKiB(s)))) }},
		{Name: "getmetatable", Run: getMetatable},
		{Name: "ipairs", Run: func(s *lua.State) { s.PushAll(nextItem, s.TableArg(1).Value(), lua.Int(0)) }},
		{Name: "load", Run: load},
		{Name: "loadstring", Run: func(s *lua.State) { pushChunk(s, s.TextArg(1), s.TextArgOr(2, s.TextArg(1))) }},
		{Name: "next", Run: next},
		{Name: "pairs", Run: func(s *lua.State) { s.PushAll(nextPair, s.TableArg(1).Value(), lua.Nil) }},
		{Name: "pcall", Run: pcall},
		{Name: "rawequal", Run: func(s *lua.State) { s.Push(lua.Bool(s.RawEqual(s.AnyArg(1), s.AnyArg(2)))) }},
		{Name: "rawget", Run: func(s *lua.State) { s.Push(s.RawGet(s.TableArg(1), s.AnyArg(2))) }},
		{Name: "rawset", Run: rawSet},
		{Name: "select", Run: selectArgs},
		{Name: "setmetatable", Run: setMetatable},
		{Name: "tonumber", Run: toNumber},
		{Name: "tostring", Run: toString},
		{Name: "type", Run: func(s *lua.State) { s.Push(lua.String(s.AnyArg(1).Kind().String())) }},
		{Name: "unpack", Run: unpack},
		{Name: "xpcall", Run: xpcall},
	}
}

func assert(s *lua.State) {
	if !s.AnyArg(1).IsTrue() {
		s.Errorf("%s", lua.CString(s.TextArgOr(2, "assertion failed!")))
	}
	s.PushAll(s.Args()...)
}

func raise(s *lua.State) { throwFrom(s, s.IntArgOr(2, 1), s.Arg(1)) }

// throwFrom throws a value. A message gets the position of a level of the calls.
func throwFrom(s *lua.State, level int, v lua.Value) {
	if text, ok := s.ToText(v); ok && level > 0 {
		s.Alloc(len(text))
		v = lua.String(s.Where(level) + text)
	}
	s.Throw(v)
}

// pcall is Redis's: an error of the form {err = text} is returned as its text.
func pcall(s *lua.State) {
	s.Step(protectSteps)
	callee := s.AnyArg(1)
	s.Push(lua.True)
	thrown := s.Protect(func() { s.CallAndPush(callee, s.Args()[1:]...) })
	if thrown == nil {
		return
	}
	v := thrown.Value
	if v.Kind() == lua.KindTable {
		if text := s.Index(v, keyErr); text.IsText() {
			v = text
		}
	}
	s.Pop()
	s.PushAll(lua.False, v)
}

// xpcall runs the handler once the calls have been unwound. With no debug
// library, a handler has no use for them.
func xpcall(s *lua.State) {
	s.Step(protectSteps)
	handler := s.AnyArg(2)
	s.Push(lua.True)
	thrown := s.Protect(func() { s.CallAndPush(s.Arg(1)) })
	if thrown == nil {
		return
	}
	s.Pop()
	s.Push(lua.False)
	if handler.Kind() != lua.KindFunction || s.Protect(func() { s.Push(s.Call(handler, thrown.Value)) }) != nil {
		s.Push(lua.String("error in error handling"))
	}
}

func usedKiB(s *lua.State) float64 { return float64(s.Used()) / limits.KiB }

// collectGarbage collects nothing. Its count is the memory that is charged to the run.
func collectGarbage(s *lua.State) {
	const defaultPace = 200
	switch s.OptionArg(1, "collect", "stop", "restart", "count", "step", "setpause", "setstepmul") {
	case "count":
		s.Push(lua.Number(usedKiB(s)))
	case "step":
		s.Push(lua.True)
	case "setpause", "setstepmul":
		s.Push(lua.Int(defaultPace))
	default:
		s.Push(lua.Int(0))
	}
}

func getMetatable(s *lua.State) {
	v := s.AnyArg(1)
	if shown := s.Metamethod(v, keyMetatable); !shown.IsNil() {
		s.Push(shown)
	} else if meta := s.Metatable(v); meta != nil {
		s.Push(meta.Value())
	} else {
		s.Push(lua.Nil)
	}
}

func setMetatable(s *lua.State) {
	t, meta := s.TableArg(1), s.Arg(2)
	s.CheckArg(len(s.Args()) > 1 && (meta.IsNil() || meta.Table() != nil), 2, "nil or table expected")
	if !s.Metamethod(t.Value(), keyMetatable).IsNil() {
		s.Errorf("cannot change a protected metatable")
	}
	s.CheckWritable(t)
	t.Meta = meta.Table()
	s.Push(t.Value())
}

func rawSet(s *lua.State) {
	s.RawSet(s.TableArg(1), s.AnyArg(2), s.AnyArg(3))
	s.Push(s.Arg(1))
}

func next(s *lua.State) {
	key, value := s.Next(s.TableArg(1), s.Arg(2))
	s.Push(key)
	if !key.IsNil() {
		s.Push(value)
	}
}

func nextItem(s *lua.State) {
	i := s.IntArg(2) + 1
	if item := s.Item(s.TableArg(1), i); !item.IsNil() {
		s.PushAll(lua.Int(i), item)
	}
}

func selectArgs(s *lua.State) {
	args := s.Args()
	if strings.HasPrefix(s.Arg(1).Text(), "#") {
		s.Push(lua.Int(len(args) - 1))
		return
	}
	i := s.IntArg(1)
	if i < 0 {
		i += len(args)
	}
	s.CheckArg(i >= 1, 1, "index out of range")
	s.PushAll(args[min(i, len(args)):]...)
}

func unpack(s *lua.State) {
	t := s.TableArg(1)
	first, last := s.IntArgOr(2, 1), s.IntArgOr(3, s.Length(t))
	if last-first+1+len(s.Args()) > lua.MaxResults {
		s.Errorf("too many results to unpack")
	}
	for i := first; i <= last; i++ {
		s.Step(2)
		s.Push(s.Item(t, i))
	}
}

func toString(s *lua.State) {
	v := s.AnyArg(1)
	if method := s.Metamethod(v, keyToString); !method.IsNil() {
		s.Push(s.Call(method, v))
	} else if text, ok := s.ToText(v); ok {
		s.Push(lua.String(text))
	} else {
		s.Step(formatSteps)
		s.Alloc(len("function: 0x000000000000"))
		s.Push(lua.String(v.String()))
	}
}

func toNumber(s *lua.State) {
	var f float64
	var ok bool
	if base := s.IntArgOr(2, 10); base == 10 {
		f, ok = s.ToNumber(s.AnyArg(1))
	} else {
		text := s.TextArg(1)
		s.CheckArg(2 <= base && base <= 36, 2, "base out of range")
		s.Step(formatSteps + 2*len(text))
		f, ok = parseUnsigned(text, base)
	}
	if ok {
		s.Push(lua.Number(f))
	} else {
		s.Push(lua.Nil)
	}
}

// parseUnsigned reads all of text as C's strtoul does.
func parseUnsigned(text string, base int) (float64, bool) {
	digits, negative := strings.CutPrefix(strings.ToLower(strings.Trim(lua.CString(text), lua.Spaces)), "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	if base == 16 {
		digits = strings.TrimPrefix(digits, "0x")
	}
	if digits == "" || strings.Trim(digits, "0123456789abcdefghijklmnopqrstuvwxyz"[:base]) != "" {
		return 0, false
	}
	n, err := strconv.ParseUint(digits, base, 64) // the largest, if it is out of range
	if negative && err == nil {
		n = -n
	}
	return float64(n), true
}

func load(s *lua.State) {
	name, reader, source := s.TextArgOr(2, "=(load)"), s.KindArg(1, lua.KindFunction), s.Buffer()
	thrown := s.Protect(func() {
		for piece := s.Call(reader); !piece.IsNil(); piece = s.Call(reader) {
			text, ok := s.ToText(piece)
			if !ok {
				s.Errorf("reader function must return a string")
			} else if text == "" {
				return
			}
			source.Add(text)
		}
	})
	if thrown != nil {
		s.PushAll(lua.Nil, thrown.Value)
		return
	}
	pushChunk(s, source.Value().Text(), name)
}

func pushChunk(s *lua.State, source, name string) {
	if chunk, err := s.Compile(source, name); err != nil {
		s.PushAll(lua.Nil, lua.String(err.Error()))
	} else {
		s.Push(s.Load(chunk))
	}
}
