package lua

import "unsafe"

// extendBytes is the length from which a concatenation is worth extending.
const extendBytes = 128

var eventConcat = Key("__concat")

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
			s.stack[start], s.top = joined, start+1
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
	for i := range parts {
		if part := &parts[i]; part.kind == KindNumber {
			*part = String(s.numberText(part.Float()))
		}
		size += int(parts[i].bits)
	}
	if 0 < size && size < extendBytes {
		return s.joinShort(parts, size)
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

// joinShort charges what a Buffer would, and gains a third over one.
func (s *State) joinShort(parts []Value, size int) Value {
	s.Alloc(max(size, leastBufferBytes))
	bytes := make([]byte, 0, size)
	for i := range parts {
		bytes = append(bytes, parts[i].Text()...)
	}
	return String(unsafe.String(&bytes[0], size))
}
