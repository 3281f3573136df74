package lua

import (
	"math"
	"slices"
)

// target is the left side of an assignment: a field, or else a variable.
type target struct {
	field    *indexSite
	variable func(*State, Value)
}

func (c *compiler) target(e expr, line int) target {
	switch e := e.(type) {
	case localExpr:
		slot := e.slot
		if e.shared {
			return target{variable: func(s *State, v Value) { *s.stack[s.base+slot].cell() = v }}
		}
		return target{variable: func(s *State, v Value) { s.stack[s.base+slot] = v }}
	case upvalueExpr:
		return target{variable: func(s *State, v Value) { *s.frame().function.upvalues[e.index] = v }}
	case globalExpr:
		return target{variable: func(s *State, v Value) {
			s.frame().line = line
			s.setIndex(s.Globals.Value(), e.name, v, nil)
		}}
	}
	c.steps += 4
	return target{field: c.indexSite(e.(indexExpr), line)}
}

func (t target) locate(s *State) (object, key Value) {
	if t.field == nil {
		return Nil, Nil
	}
	return t.field.values(s)
}

func (t target) store(s *State, object, key, value Value) {
	if t.field == nil {
		t.variable(s, value)
	} else {
		t.field.store(s, object, key, value)
	}
}

func (e assignStmt) compile(c *compiler) executor {
	targets := make([]target, len(e.targets))
	for i := range targets {
		targets[i] = c.target(e.targets[i], e.line)
	}
	if len(targets) == 1 && len(e.values) == 1 {
		return c.assignOne(e.targets[0], targets[0], e.values[0])
	}
	// Everything on both sides is evaluated before anything is stored.
	values, steps := c.list(e.values), c.takeSteps()+4*len(targets)
	return func(s *State) flow {
		s.Step(steps)
		for _, target := range targets {
			s.PushAll(target.locate(s))
		}
		at := s.top - 2*len(targets)
		values.push(s)
		s.settle(at, 3*len(targets))
		for i, target := range slices.Backward(targets) {
			target.store(s, s.stack[at+2*i], s.stack[at+2*i+1], s.Pop())
		}
		s.top = at
		return flowNext
	}
}

func (c *compiler) assignOne(left expr, to target, right expr) executor {
	if field, isField := left.(indexExpr); isField {
		return c.assignField(field, to.field, right)
	}
	if variable, isLocal := left.(localExpr); isLocal && !variable.shared {
		return c.assignSlot(variable.slot, right)
	}
	value, steps := c.expr(right), c.takeSteps()
	return func(s *State) flow {
		s.Step(steps)
		to.variable(s, value(s))
		return flowNext
	}
}

// assignSlot compiles an assignment to a local that no closure shares.
func (c *compiler) assignSlot(slot int, right expr) executor {
	c.inFormula = c.hasFormula(right)
	value, steps := c.expr(right), c.takeSteps()
	plain := func(s *State) flow {
		s.Step(steps)
		v := value(s)
		s.stack[s.base+slot] = v
		return flowNext
	}
	if !c.inFormula {
		return plain
	}
	c.inFormula = false
	compute := formulaOf(right)
	return func(s *State) flow {
		f := compute(s)
		if math.IsNaN(f) {
			return plain(s)
		}
		s.Step(steps)
		s.stack[s.base+slot].setNumber(f)
		return flowNext
	}
}

func (c *compiler) assignField(left indexExpr, site *indexSite, right expr) executor {
	value, steps := new(c.operand(right)), c.takeSteps()
	pins := !isVariable(right) && (!isSteady(left.object) || !isSteady(left.key))
	return func(s *State) flow {
		s.Step(steps)
		object := site.left.value(s)
		site.hold(s, object)
		key := site.right.value(s)
		site.release(s)
		if pins {
			s.pin(object)
			s.pin(key)
		}
		v := value.value(s)
		// Items and names of a plain table are stored here, which gains a fifth over leaving them to store.
		if t := object.Table(); t == nil || t.Meta != nil || t.Frozen {
			site.store(s, object, key, v)
		} else if item := t.item(key); item != nil {
			*item = v
		} else if key.hash == 0 {
			site.store(s, object, key, v)
		} else if i := s.find(t, key); i >= 0 {
			t.nodes[i].value = v
		} else {
			*s.insert(t, key) = v
		}
		if pins {
			s.unpin()
			s.unpin()
		}
		return flowNext
	}
}
