package lua

import "slices"

var forGenerator = &origin{"local", "(for generator)"}

func (e blockStmt) compile(c *compiler) executor {
	if len(e) == 1 {
		return c.stmt(e[0])
	}
	statements := make([]executor, len(e))
	for i, statement := range e {
		statements[i] = c.stmt(statement)
	}
	return func(s *State) flow {
		s.Step(1)
		for _, statement := range statements {
			if flow := statement(s); flow != flowNext {
				return flow
			}
		}
		return flowNext
	}
}

func (breakStmt) compile(*compiler) executor {
	return func(*State) flow { return flowBreak }
}

func (e localStmt) compile(c *compiler) executor {
	locals := localsOf(e.variables)
	if len(locals) == 1 && len(e.values) == 1 {
		value, steps := c.expr(e.values[0]), c.takeSteps()
		return func(s *State) flow {
			s.Step(steps)
			s.declare(locals[0], value(s))
			return flowNext
		}
	}
	values, steps := c.list(e.values), c.takeSteps()+len(locals)
	return func(s *State) flow {
		s.Step(steps)
		at := s.top
		values(s)
		s.declareAll(locals, at)
		return flowNext
	}
}

// declareAll gives new variables the values from a position on, and drops those.
func (s *State) declareAll(locals []local, at int) {
	s.settle(at, len(locals))
	for i, l := range locals {
		s.declare(l, s.stack[at+i])
	}
	s.top = at
}

// target is the left side of an assignment. Only a field has an object and a key.
type target struct {
	object, key evaluator
	store       func(s *State, object, key, value Value)
}

func (c *compiler) target(e expr, line int) target {
	switch e := e.(type) {
	case localExpr:
		slot := e.slot
		if e.shared {
			return target{store: func(s *State, _, _, v Value) { *s.stack[s.base+slot].cell() = v }}
		}
		return target{store: func(s *State, _, _, v Value) { s.stack[s.base+slot] = v }}
	case upvalueExpr:
		return target{store: func(s *State, _, _, v Value) { *s.frame().function.upvalues[e.index] = v }}
	case globalExpr:
		return target{store: func(s *State, _, _, v Value) {
			s.frame().line = line
			s.setIndex(s.Globals.Value(), e.name, v, nil)
		}}
	}
	index := e.(indexExpr)
	from := originOf(index.object)
	c.steps += 4
	object, key := c.operands(index.object, index.key)
	return target{object, key, func(s *State, object, key, v Value) {
		s.frame().line = line
		s.setIndex(object, key, v, from)
	}}
}

func (t *target) locate(s *State) (object, key Value) {
	if t.object == nil {
		return Nil, Nil
	}
	return t.object(s), t.key(s)
}

func (e assignStmt) compile(c *compiler) executor {
	targets := make([]target, len(e.targets))
	for i := range targets {
		targets[i] = c.target(e.targets[i], e.line)
	}
	if len(targets) == 1 && len(e.values) == 1 {
		target, value, steps := &targets[0], c.expr(e.values[0]), c.takeSteps()
		field, isField := e.targets[0].(indexExpr)
		pins := isField && !isVariable(e.values[0]) && (!isSteady(field.object) || !isSteady(field.key))
		return func(s *State) flow {
			s.Step(steps)
			object, key := target.locate(s)
			if pins {
				s.pin(object)
				s.pin(key)
				target.store(s, object, key, value(s))
				s.unpin(2)
			} else {
				target.store(s, object, key, value(s))
			}
			return flowNext
		}
	}
	// Everything on both sides is evaluated before anything is stored.
	values, steps := c.list(e.values), c.takeSteps()+4*len(targets)
	return func(s *State) flow {
		s.Step(steps)
		for i := range targets {
			s.PushAll(targets[i].locate(s))
		}
		at := s.top - 2*len(targets)
		values(s)
		s.settle(at, 3*len(targets))
		for i, target := range slices.Backward(targets) {
			target.store(s, s.stack[at+2*i], s.stack[at+2*i+1], s.Pop())
		}
		s.top = at
		return flowNext
	}
}

func (e ifStmt) compile(c *compiler) executor {
	type branch struct {
		condition evaluator
		steps     int
		block     executor
	}
	branches := make([]branch, len(e.conditions))
	for i, condition := range e.conditions {
		branches[i] = branch{c.expr(condition), c.takeSteps(), c.stmt(e.blocks[i])}
	}
	otherwise := c.stmt(e.blocks[len(branches)])
	return func(s *State) flow {
		for _, b := range branches {
			s.Step(b.steps)
			if b.condition(s).IsTrue() {
				return b.block(s)
			}
		}
		return otherwise(s)
	}
}

// leaving returns how a loop ends, given how its body did.
func leaving(f flow) flow {
	if f == flowBreak {
		return flowNext
	}
	return f
}

func (e whileStmt) compile(c *compiler) executor {
	condition, steps, body := c.expr(e.condition), c.takeSteps(), c.stmt(e.body)
	return func(s *State) flow {
		for s.Step(steps); condition(s).IsTrue(); s.Step(steps) {
			if flow := body(s); flow != flowNext {
				return leaving(flow)
			}
		}
		return flowNext
	}
}

func (e repeatStmt) compile(c *compiler) executor {
	body, until, steps := c.stmt(e.body), c.expr(e.until), c.takeSteps()
	return func(s *State) flow {
		for {
			s.Step(steps)
			if flow := body(s); flow != flowNext || until(s).IsTrue() {
				return leaving(flow)
			}
		}
	}
}

func (e countStmt) compile(c *compiler) executor {
	first, last, by := c.expr(e.start), c.expr(e.limit), c.expr(e.step)
	steps, body, counter, line := c.takeSteps()+3, c.stmt(e.body), localOf(e.variable), e.line
	bound := func(s *State, v Value, what string) float64 {
		f, ok := s.ToNumber(v)
		if !ok {
			s.frame().line = line
			s.Fault("'for' %s must be a number", what)
		}
		return f
	}
	return func(s *State) flow {
		s.Step(steps)
		a, b, c := first(s), last(s), by(s)
		start, limit, step := bound(s, a, "initial value"), bound(s, b, "limit"), bound(s, c, "step")
		// Lua steps back before it steps forward, which can round.
		for i := start - step + step; (step > 0 && i <= limit) || (!(step > 0) && i >= limit); i += step {
			s.Step(2)
			s.declare(counter, Number(i))
			if flow := body(s); flow != flowNext {
				return leaving(flow)
			}
		}
		return flowNext
	}
}

func (e forInStmt) compile(c *compiler) executor {
	values, steps, body, locals, line := c.list(e.values), c.takeSteps(), c.stmt(e.body), localsOf(e.variables), e.line
	return func(s *State) flow {
		s.Step(steps)
		at := s.top
		values(s)
		s.settle(at, 3)
		control, subject, generator := s.Pop(), s.Pop(), s.Pop()
		s.pin(generator)
		s.pin(subject)
		for {
			s.Step(len(locals))
			s.PushAll(subject, control)
			s.frame().line = line
			if generator.kind == KindFunction {
				s.callNested(generator, at, forGenerator)
			} else {
				s.callNested(generator, at, nil)
			}
			s.settle(at, len(locals))
			control = s.stack[at]
			if control.IsNil() {
				s.top = at
				s.unpin(2)
				return flowNext
			}
			s.declareAll(locals, at)
			if flow := body(s); flow != flowNext {
				s.unpin(2)
				return leaving(flow)
			}
		}
	}
}
