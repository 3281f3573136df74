package script

import (
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

// replyValueSteps is the cost of finding, writing and reading one value of a reply.
const replyValueSteps = 25

// A reply that Lua has no type for is a table with one of these fields.
var (
	keyErr       = lua.Key("err")
	keyOK        = lua.Key("ok")
	keyDouble    = lua.Key("double")
	keyBigNumber = lua.Key("big_number")
	keyMap       = lua.Key("map")
	keySet       = lua.Key("set")
	keyVerbatim  = lua.Key("verbatim_string")
	keyFormat    = lua.Key("format")
	keyString    = lua.Key("string")
)

func tagged(s *lua.State, tag, v lua.Value) lua.Value {
	t := s.NewTable(0, 1)
	s.RawSet(t, tag, v)
	return t.Value()
}

// replyReader turns a reply that a command has written into Lua values, whose
// strings are slices of it. It charges as it goes, which resp.ReadValue could not.
type replyReader struct {
	s    *lua.State
	rest string
}

func (r *replyReader) value() lua.Value {
	s := r.s
	s.Step(replyValueSteps)
	line, rest, _ := strings.Cut(r.rest, "\r\n")
	kind, text := line[0], line[1:]
	r.rest = rest
	switch kind {
	case '+':
		return tagged(s, keyOK, lua.String(text))
	case '-':
		return errorTable(s, text)
	case '(':
		return tagged(s, keyBigNumber, lua.String(text))
	case ',':
		f, _ := s.ToNumber(lua.String(text))
		return tagged(s, keyDouble, lua.Number(f))
	case '#':
		return lua.Bool(text == "t")
	case '_':
		return lua.Nil
	}
	n, _ := strconv.ParseInt(text, 10, 64)
	switch {
	case kind == ':':
		return lua.Number(float64(n))
	case n < 0:
		return lua.False
	case kind == '$':
		return lua.String(r.take(int(n)))
	case kind == '=':
		format, content, _ := strings.Cut(r.take(int(n)), ":")
		verbatim := tagged(s, keyString, lua.String(content))
		s.RawSet(verbatim.Table(), keyFormat, lua.String(format))
		return tagged(s, keyVerbatim, verbatim)
	case kind == '%':
		return tagged(s, keyMap, r.pairs(int(n), r.value))
	case kind == '~':
		return tagged(s, keySet, r.pairs(int(n), func() lua.Value { return lua.True }))
	}
	list := s.NewTable(int(n), 0)
	for i := range int(n) {
		s.SetItem(list, i+1, r.value())
	}
	return list.Value()
}

func (r *replyReader) take(n int) string {
	text := r.rest[:n]
	r.rest = r.rest[n+len("\r\n"):]
	return text
}

func (r *replyReader) pairs(n int, value func() lua.Value) lua.Value {
	t := r.s.NewTable(0, 0)
	for range n {
		key := r.value()
		r.s.RawSet(t, key, value())
	}
	return t.Value()
}
