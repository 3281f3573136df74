package lua

import "math/bits"

// itemsAtOnce is how many items of a constructor are stored together. It shows
// only if a constructor also gives one of their indexes as a key.
const itemsAtOnce = 50

func (e constantExpr) compile(*compiler) evaluator {
	return func(*State) Value { return e.value }
}

func (e parenExpr) compile(c *compiler) evaluator { return c.expr(e.inner) }

func (varargExpr) compile(*compiler) evaluator {
	return func(s *State) Value {
		if args := s.varargs(); len(args) > 0 {
			return args[0]
		}
		return Nil
	}
}

//go:noinline
func (e localExpr) compile(*compiler) evaluator {
	slot := e.slot
	if e.shared {
		return func(s *State) Value { return *s.stack[s.base+slot].cell() }
	}
	return func(s *State) Value { return s.stack[s.base+slot] }
}

//go:noinline
func (e upvalueExpr) compile(*compiler) evaluator {
	return func(s *State) Value { return *s.frame().function.upvalues[e.index] }
}

func (e unaryExpr) compile(c *compiler) evaluator {
	operand, from, line := new(c.operand(e.operand)), originOf(e.operand), e.line
	switch e.op {
	case "not":
		return func(s *State) Value { return Bool(!operand.value(s).IsTrue()) }
	case "-":
		return func(s *State) Value {
			v := operand.value(s)
			if v.kind == KindNumber {
				return Number(-v.Float())
			}
			s.frame().line = line
			return s.coerce(negation, v, v, from, from)
		}
	}
	return func(s *State) Value {
		v := operand.value(s)
		if v.kind == KindTable {
			return Int(s.Length(v.Table()))
		} else if v.kind != KindString {
			s.frame().line = line
			s.typeFault(v, "get length of", from)
		}
		return Int(len(v.Text()))
	}
}

func (e binaryExpr) compile(c *compiler) evaluator {
	switch {
	case e.op == "..":
		return e.compileConcat(c)
	case e.op == "and" || e.op == "or":
		left, right, decisive := new(c.operand(e.left)), new(c.operand(e.right)), e.op == "or"
		return func(s *State) Value {
			if v := left.value(s); v.IsTrue() == decisive {
				return v
			}
			return right.value(s)
		}
	case e.isComparison():
		holds := e.compileComparison(c)
		return func(s *State) Value { return Bool(holds(s)) }
	case c.hasFormula(e):
		return e.compileFormula(c)
	}
	return e.compileArithmetic(c)
}

// compileConcat joins all of a .. b .. c at once.
func (e binaryExpr) compileConcat(c *compiler) evaluator {
	var parts []operand
	var from []*origin
	for rest, more := expr(e), true; more; {
		part := rest
		link, isBinary := rest.(binaryExpr)
		more = isBinary && link.op == ".."
		if more {
			part, rest = link.left, link.right
		}
		parts, from = append(parts, c.operand(part)), append(from, originOf(part))
	}
	c.steps += 4 * len(parts)
	line := e.line
	return func(s *State) Value {
		at := s.top
		for i := range parts {
			s.Push(parts[i].value(s))
		}
		s.frame().line = line
		return s.concat(at, from)
	}
}

func (e tableExpr) compile(c *compiler) evaluator {
	type entry struct {
		key, value operand
		isItem     bool
		line       int
	}
	fields, items, rest := e.fields, 0, pusher(nil)
	if last := len(fields) - 1; last >= 0 && fields[last].key == nil {
		if rest = c.multiple(fields[last].value); rest != nil {
			fields = fields[:last]
		}
	}
	entries := make([]entry, len(fields))
	for i, f := range fields {
		entries[i] = entry{value: c.operand(f.value), isItem: f.key == nil, line: f.line}
		if f.key == nil {
			items++
		} else {
			entries[i].key = c.operand(f.key)
			c.steps += 4
		}
	}
	itemRoom, fieldRoom := roundSize(items), roundSize(len(fields)-items)
	return func(s *State) Value {
		t, at, stored := s.NewTable(itemRoom, fieldRoom), s.top, 0
		s.pin(t.Value())
		for i := range entries {
			e := &entries[i]
			if s.top-at == itemsAtOnce {
				stored = s.storeItems(t, stored, at)
			}
			if e.isItem {
				s.Push(e.value.value(s))
				continue
			}
			key := e.key.value(s)
			s.pin(key)
			value := e.value.value(s)
			s.unpin()
			s.frame().line = e.line
			s.RawSet(t, key, value)
		}
		if rest != nil {
			rest(s)
		}
		s.storeItems(t, stored, at)
		s.unpin()
		return t.Value()
	}
}

// storeItems moves the values from a position on into t, after those stored
// already, and returns how many that makes.
func (s *State) storeItems(t *Table, stored, at int) int {
	items := s.stack[at:s.top]
	s.top = at
	if len(items) == 0 {
		return stored
	}
	if stored+len(items) > len(t.array) {
		s.resize(t, stored+len(items), len(t.nodes))
	}
	return stored + copy(t.array[stored:], items)
}

// roundSize rounds up to four significant bits, as Lua sizes a constructor's table.
func roundSize(n int) int {
	shift := max(bits.Len(uint(n))-4, 0)
	return (n + 1<<shift - 1) >> shift << shift
}
