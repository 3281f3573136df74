package lua

// maxDelegations bounds a chain of __index or __newindex tables.
const maxDelegations = 100

var (
	eventIndex    = Key("__index")
	eventNewIndex = Key("__newindex")
	eventCall     = Key("__call")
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

// Metamethod returns the field of a value's metatable that a string names.
func (s *State) Metamethod(v, event Value) Value {
	if meta := s.Metatable(v); meta != nil {
		return meta.valueAt(s.find(meta, event))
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
	if t := object.Table(); t != nil {
		if v := s.RawGet(t, key); !v.IsNil() {
			return v
		}
	}
	return s.delegate(object, key, from)
}

// delegate is index for an object that does not have the key itself.
func (s *State) delegate(object, key Value, from *origin) Value {
	for delegations := 1; ; delegations++ {
		switch method := s.Metamethod(object, eventIndex); {
		case method.kind == KindFunction:
			return s.Call(method, object, key)
		case !method.IsNil():
			object, from = method, nil
		case object.kind != KindTable:
			s.typeFault(object, "index", from)
		default:
			return Nil
		}
		if delegations == maxDelegations {
			s.Fault("loop in gettable")
		}
		if t := object.Table(); t != nil {
			if v := s.RawGet(t, key); !v.IsNil() {
				return v
			}
		}
	}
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
