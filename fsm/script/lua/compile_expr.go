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

func (e localExpr) compile(*compiler) evaluator {
	slot := e.slot
	if e.shared {
		return func(s *State) Value { return *s.stack[s.base+slot].cell() }
	}
	return func(s *State) Value { return s.stack[s.base+slot] }
}

func (e upvalueExpr) compile(*compiler) evaluator {
	return func(s *State) Value { return *s.frame().function.upvalues[e.index] }
}

func (e globalExpr) compile(c *compiler) evaluator {
	c.steps += 2
	return func(s *State) Value {
		s.frame().line = e.line
		return s.index(s.Globals.Value(), e.name, nil)
	}
}

func (e indexExpr) compile(c *compiler) evaluator {
	c.steps += 2
	object, key := c.operands(e.object, e.key)
	from, line := originOf(e.object), e.line
	return func(s *State) Value {
		o, k := object(s), key(s)
		s.frame().line = line
		return s.index(o, k, from)
	}
}

func (e unaryExpr) compile(c *compiler) evaluator {
	operand, from, line := c.expr(e.operand), originOf(e.operand), e.line
	switch e.op {
	case "not":
		return func(s *State) Value { return Bool(!operand(s).IsTrue()) }
	case "-":
		return func(s *State) Value {
			v := operand(s)
			if v.kind == KindNumber {
				return Number(-v.Float())
			}
			s.frame().line = line
			return s.coerce(negation, v, v, from, from)
		}
	}
	return func(s *State) Value {
		v := operand(s)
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
	if e.op == ".." {
		return e.compileConcat(c)
	}
	if e.op == "and" || e.op == "or" {
		left, right, decisive := c.expr(e.left), c.expr(e.right), e.op == "or"
		return func(s *State) Value {
			if v := left(s); v.IsTrue() == decisive {
				return v
			}
			return right(s)
		}
	}
	left, right := c.operands(e.left, e.right)
	line := e.line
	if compare := comparison(e.op); compare != nil {
		c.steps++
		return func(s *State) Value {
			a, b := left(s), right(s)
			s.frame().line = line
			return Bool(compare(s, a, b))
		}
	}
	op, fromLeft, fromRight := arithmetics[e.op], originOf(e.left), originOf(e.right)
	c.steps += op.steps
	return func(s *State) Value {
		a, b := left(s), right(s)
		if a.kind == KindNumber && b.kind == KindNumber {
			return Number(op.apply(a.Float(), b.Float()))
		}
		s.frame().line = line
		return s.coerce(op, a, b, fromLeft, fromRight)
	}
}

func comparison(op string) func(s *State, a, b Value) bool {
	switch op {
	case "==":
		return (*State).equal
	case "~=":
		return func(s *State, a, b Value) bool { return !s.equal(a, b) }
	case "<":
		return (*State).Less
	case ">":
		return func(s *State, a, b Value) bool { return s.Less(b, a) }
	case "<=":
		return (*State).atMost
	case ">=":
		return func(s *State, a, b Value) bool { return s.atMost(b, a) }
	}
	return nil
}

// compileConcat joins all of a .. b .. c at once.
func (e binaryExpr) compileConcat(c *compiler) evaluator {
	var parts []evaluator
	var from []*origin
	for rest, more := expr(e), true; more; {
		part := rest
		link, isBinary := rest.(binaryExpr)
		more = isBinary && link.op == ".."
		if more {
			part, rest = link.left, link.right
		}
		parts, from = append(parts, c.expr(part)), append(from, originOf(part))
	}
	c.steps += 4 * len(parts)
	line := e.line
	return func(s *State) Value {
		at := s.top
		for _, part := range parts {
			s.Push(part(s))
		}
		s.frame().line = line
		return s.concat(at, from)
	}
}

func (e tableExpr) compile(c *compiler) evaluator {
	type entry struct {
		key, value evaluator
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
		entries[i] = (entry{value: c.expr(f.value), line: f.line})
		if f.key == nil {
			items++
		} else {
			entries[i].key = c.expr(f.key)
			c.steps += 4
		}
	}
	itemRoom, fieldRoom := roundSize(items), roundSize(len(fields)-items)
	return func(s *State) Value {
		t, at, stored := s.NewTable(itemRoom, fieldRoom), s.top, 0
		s.pin(t.Value())
		for _, e := range entries {
			if s.top-at == itemsAtOnce {
				stored = s.storeItems(t, stored, at)
			}
			if e.key == nil {
				s.Push(e.value(s))
				continue
			}
			key := e.key(s)
			s.pin(key)
			value := e.value(s)
			s.unpin(1)
			s.frame().line = e.line
			s.RawSet(t, key, value)
		}
		if rest != nil {
			rest(s)
		}
		s.storeItems(t, stored, at)
		s.unpin(1)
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
