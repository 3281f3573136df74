package lua

// blockSteps is the cost of a block, unless it has just one statement.
const blockSteps = 1

func (e blockStmt) compile(c *compiler) executor {
	if len(e) == 1 {
		return c.stmt(e[0])
	}
	statements := make([]executor, len(e))
	for i, statement := range e {
		statements[i] = c.stmt(statement)
	}
	return func(s *State) flow {
		s.Step(blockSteps)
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
		if !locals[0].shared {
			return c.assignSlot(locals[0].slot, e.values[0])
		}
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
		values.push(s)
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

func (e ifStmt) compile(c *compiler) executor {
	type branch struct {
		holds condition
		steps int
		block executor
	}
	branches := make([]branch, len(e.conditions))
	for i, condition := range e.conditions {
		branches[i] = branch{c.condition(condition), c.takeSteps(), c.stmt(e.blocks[i])}
	}
	otherwise := c.stmt(e.blocks[len(branches)])
	if len(branches) == 1 && len(e.blocks[1]) == 0 {
		b := &branches[0]
		return func(s *State) flow {
			s.Step(b.steps)
			if b.holds(s) {
				return b.block(s)
			}
			s.Step(blockSteps)
			return flowNext
		}
	}
	return func(s *State) flow {
		for i := range branches {
			b := &branches[i]
			s.Step(b.steps)
			if b.holds(s) {
				return b.block(s)
			}
		}
		return otherwise(s)
	}
}
