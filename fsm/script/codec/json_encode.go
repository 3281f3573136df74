package codec

import (
	"math"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
)

// The bytes that JSON escapes with a letter, and those letters.
const (
	escapedBytes  = "\"\\/\b\f\n\r\t"
	escapeLetters = `"\/bfnrt`
)

type jsonEncoder struct {
	*JSON
	s   *lua.State
	out lua.Buffer
}

func (j *JSON) encode(s *lua.State) {
	s.CheckArg(len(s.Args()) == 1, 1, "expected 1 argument")
	e := jsonEncoder{j, s, s.Buffer()}
	e.value(s.Arg(1), 1)
	s.Push(e.out.Value())
}

func (e *jsonEncoder) refuse(v lua.Value, reason string) {
	e.s.Errorf("Cannot serialise %s: %s", v.Kind(), reason)
}

func (e *jsonEncoder) value(v lua.Value, depth int) {
	e.s.Step(valueSteps)
	switch v.Kind() {
	case lua.KindNil, lua.KindUserdata:
		e.out.Add("null")
	case lua.KindBool:
		e.out.Add(strconv.FormatBool(v.IsTrue()))
	case lua.KindNumber:
		e.out.Add(e.number(v))
	case lua.KindString:
		e.text(v.Text())
	case lua.KindTable:
		if depth > min(e.encodeDepth, maxDepth) {
			e.s.Errorf("Cannot serialise, excessive nesting (%d)", depth)
		}
		e.s.Descend()
		if t := v.Table(); e.MarksArrays && t.Meta != nil && e.s.RawGet(t.Meta, keyArrayMark).IsTrue() {
			e.array(t, e.s.Length(t), depth)
		} else if length := e.arrayLength(t); length > 0 {
			e.array(t, length, depth)
		} else {
			e.object(t, depth)
		}
		e.s.Ascend()
	default:
		e.refuse(v, "type not supported")
	}
}

func (e *jsonEncoder) number(v lua.Value) string {
	text, _ := e.s.ToText(v)
	switch f := v.Float(); {
	case !math.IsInf(f, 0) && !math.IsNaN(f):
		if e.precision < 14 {
			e.s.Step(3 * valueSteps)
			return strconv.FormatFloat(f, 'g', e.precision, 64)
		}
	case e.encodeInvalid == off:
		e.refuse(v, "must not be NaN or Inf")
	case e.encodeInvalid == asNull:
		return "null"
	case math.IsNaN(f):
		return "nan"
	}
	return text
}

func (e *jsonEncoder) text(text string) {
	const hex = "0123456789abcdef"
	e.s.Step(len(text) / 2)
	e.out.Add(`"`)
	plain := 0
	for i := range len(text) {
		b := text[i]
		if b >= ' ' && b != '"' && b != '\\' && b != '/' && b != 0x7f {
			continue
		}
		e.s.Step(4)
		e.out.Add(text[plain:i])
		plain = i + 1
		if letter := strings.IndexByte(escapedBytes, b); letter >= 0 {
			e.out.AddBytes('\\', escapeLetters[letter])
		} else {
			e.out.AddBytes('\\', 'u', '0', '0', hex[b>>4], hex[b&0xf])
		}
	}
	e.out.Add(text[plain:])
	e.out.Add(`"`)
}

// indexes counts a table's keys and returns the highest, if all are whole numbers
// from 1 up.
func indexes(s *lua.State, t *lua.Table) (count, highest int, ok bool) {
	for key := range s.Pairs(t) {
		s.Step(2)
		f := key.Float()
		if key.Kind() != lua.KindNumber || f < 1 || f != math.Floor(f) {
			return 0, 0, false
		}
		count, highest = count+1, max(highest, int(min(f, math.MaxInt32)))
	}
	return count, highest, true
}

// arrayLength returns 0 for a table that is to be an object.
func (e *jsonEncoder) arrayLength(t *lua.Table) int {
	count, highest, _ := indexes(e.s, t)
	if e.sparseRatio == 0 || highest <= count*e.sparseRatio || highest <= e.sparseSafe {
		return highest
	}
	if e.sparseAsObject == off {
		e.refuse(t.Value(), "excessively sparse array")
	}
	return 0
}

func (e *jsonEncoder) array(t *lua.Table, length, depth int) {
	separator := "["
	for i := range length {
		e.out.Add(separator)
		e.value(e.s.Item(t, i+1), depth+1)
		separator = ","
	}
	if length == 0 {
		e.out.Add(separator)
	}
	e.out.Add("]")
}

func (e *jsonEncoder) object(t *lua.Table, depth int) {
	e.out.Add("{")
	separator := ""
	for key, value := range e.s.Pairs(t) {
		e.out.Add(separator)
		switch key.Kind() {
		case lua.KindString:
			e.text(key.Text())
		case lua.KindNumber:
			e.text(e.number(key))
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.out.Add(":")
		e.value(value, depth+1)
		separator = ","
	}
	e.out.Add("}")
}
