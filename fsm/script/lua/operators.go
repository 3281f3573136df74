package lua

import (
	"math"

	"github.com/latchkey-kv/latchkey/internal/sys/portable"
)

const (
	// maxDelegations bounds a chain of __index or __newindex tables.
	maxDelegations = 100
	// extendBytes is the length from which a concatenation is worth extending.
	extendBytes = 128

	// PortableSteps is the cost of a function of package portable.
	PortableSteps = 200
)

var (
	eventIndex    = Key("__index")
	eventNewIndex = Key("__newindex")
	eventCall     = Key("__call")
	eventConcat   = Key("__concat")
	eventEqual    = Key("__eq")
	eventLess     = Key("__lt")
	eventAtMost   = Key("__le")
)

// Metatable returns the metatable of a value, or nil.
func (s *State) Metatable(v Value) *Table {
	switch v.kind {
	case KindTable:
		return v.Table().Meta
	case KindString:
		return s.StringMeta
	}
	return nil
}

// Metamethod returns a field of a value's metatable.
func (s *State) Metamethod(v, event Value) Value {
	if meta := s.Metatable(v); meta != nil {
		return s.RawGet(meta, event)
	}
	return Nil
}

func (s *State) eitherMetamethod(a, b, event Value) Value {
	if method := s.Metamethod(a, event); !method.IsNil() {
		return method
	}
	return s.Metamethod(b, event)
}

// Index returns object[key].
func (s *State) Index(object, key Value) Value { return s.index(object, key, nil) }

func (s *State) index(object, key Value, from *origin) Value {
	for range maxDelegations {
		t := object.Table()
		if t != nil {
			if v := s.RawGet(t, key); !v.IsNil() {
				return v
			}
		}
		switch method := s.Metamethod(object, eventIndex); {
		case method.kind == KindFunction:
			return s.Call(method, object, key)
		case !method.IsNil():
			object, from = method, nil
		case t == nil:
			s.typeFault(object, "index", from)
		default:
			return Nil
		}
	}
	s.Fault("loop in gettable")
	return Nil
}

func (s *State) setIndex(object, key, value Value, from *origin) {
	for range maxDelegations {
		method := s.Metamethod(object, eventNewIndex)
		if t := object.Table(); t != nil {
			s.CheckWritable(t)
			if slot := s.place(t, key); method.IsNil() || !slot.IsNil() {
				*slot = value
				return
			}
		}
		switch method.kind {
		case KindFunction:
			s.Call(method, object, key, value)
			return
		case KindNil:
			s.typeFault(object, "index", from)
		}
		object, from = method, nil
	}
	s.Fault("loop in settable")
}

// arithmetic is an operator on numbers. Negation ignores its second operand.
type arithmetic struct {
	event Value
	steps int
	apply func(a, b float64) float64
}

var (
	negation    = arithmetic{Key("__unm"), 0, func(a, _ float64) float64 { return -a }}
	arithmetics = map[string]arithmetic{
		"+": {Key("__add"), 0, func(a, b float64) float64 { return a + b }},
		"-": {Key("__sub"), 0, func(a, b float64) float64 { return a - b }},
		"*": {Key("__mul"), 0, func(a, b float64) float64 { return a * b }},
		"/": {Key("__div"), 1, func(a, b float64) float64 { return a / b }},
		"%": {Key("__mod"), 2, func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) }},
		"^": {Key("__pow"), PortableSteps, portable.Pow},
	}
)

// coerce applies an operator to operands that are not both numbers.
func (s *State) coerce(op arithmetic, a, b Value, fromA, fromB *origin) Value {
	x, isX := s.ToNumber(a)
	if y, isY := s.ToNumber(b); isX && isY {
		return Number(op.apply(x, y))
	}
	method := s.eitherMetamethod(a, b, op.event)
	if method.IsNil() {
		if isX {
			a, fromA = b, fromB
		}
		s.typeFault(a, "perform arithmetic on", fromA)
	}
	return s.Call(method, a, b)
}

func (s *State) equal(a, b Value) bool {
	if a.kind != KindTable || b.kind != KindTable || a.ptr == b.ptr {
		return s.RawEqual(a, b)
	}
	result, _ := s.compareBy(eventEqual, a, b)
	return result
}

// Less reports whether a < b.
func (s *State) Less(a, b Value) bool {
	switch {
	case a.kind != b.kind:
	case a.kind == KindNumber:
		return a.Float() < b.Float()
	case a.kind == KindString:
		s.Scan(int(min(a.bits, b.bits)))
		return a.Text() < b.Text()
	default:
		if result, ok := s.compareBy(eventLess, a, b); ok {
			return result
		}
	}
	return s.orderFault(a, b)
}

func (s *State) atMost(a, b Value) bool {
	switch {
	case a.kind != b.kind:
	case a.kind == KindNumber:
		return a.Float() <= b.Float()
	case a.kind == KindString:
		return !s.Less(b, a)
	default:
		if result, ok := s.compareBy(eventAtMost, a, b); ok {
			return result
		}
		if result, ok := s.compareBy(eventLess, b, a); ok {
			return !result
		}
	}
	return s.orderFault(a, b)
}

// compareBy calls a metamethod, if both operands have the same one.
func (s *State) compareBy(event, a, b Value) (result, ok bool) {
	method := s.Metamethod(a, event)
	if method.IsNil() || !s.RawEqual(method, s.Metamethod(b, event)) {
		return false, false
	}
	return s.Call(method, a, b).IsTrue(), true
}

func (s *State) orderFault(a, b Value) bool {
	// Lua tells types apart by their third letters, which "string" and "thread" share.
	if a.kind.String()[2] == b.kind.String()[2] {
		s.Fault("attempt to compare two %s values", a.kind)
	}
	s.Fault("attempt to compare %s with %s", a.kind, b.kind)
	return false
}

// concat takes the values from a position on off the stack and joins them, from
// the right. There is an origin for each.
func (s *State) concat(at int, from []*origin) Value {
	for s.top-at > 1 {
		start := s.top
		for start > at && s.stack[start-1].IsText() {
			start--
		}
		if s.top-start > 1 {
			joined := s.join(s.stack[start:s.top])
			s.top = start
			s.Push(joined)
			continue
		}
		b, a := s.Pop(), s.Pop()
		method := s.eitherMetamethod(a, b, eventConcat)
		if method.IsNil() && a.IsText() {
			s.typeFault(b, "concatenate", from[s.top-at+1])
		} else if method.IsNil() {
			s.typeFault(a, "concatenate", from[s.top-at])
		}
		s.Push(s.Call(method, a, b))
	}
	return s.Pop()
}

// join concatenates strings and numbers. If the first is the last long result it
// is extended in place, so that s = s .. x in a loop costs linear time and budget.
func (s *State) join(parts []Value) Value {
	size := 0
	for i, part := range parts {
		text, _ := s.ToText(part)
		parts[i], size = String(text), size+len(text)
	}
	buffer := s.Buffer()
	if last := s.joined.Value(); last.bits > 0 && last.ptr == parts[0].ptr && last.bits == parts[0].bits {
		buffer, parts = s.joined, parts[1:]
	}
	buffer.Grow(size - buffer.Len())
	for _, part := range parts {
		buffer.Add(part.Text())
	}
	if size >= extendBytes {
		s.joined = buffer
	}
	return buffer.Value()
}
